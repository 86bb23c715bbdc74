"""What visitors can do to a running demo, and what they cannot."""

from datetime import UTC, datetime, timedelta

import pytest
import requests
from playwright.sync_api import expect

from tests.support.browser import axe_violations, is_live
from tests.support.waiting import eventually
from webapp.demo.staff import SCRIPTED
from webapp.orders.reasons import Reason

WAYS_OUT = {
    "provider_unreachable": ("close", {"force": True}),
    "unsettled": ("close", {"force": True}),
    "paid_after_close": ("reopen", {}),
    "amount_mismatch": ("refund", {}),
    "overpaid": ("refund", {}),
    "refund_failed": ("refund", {}),
    "on_hold": ("release", {}),
    "processing_error": ("requery", {}),
}
OPEN_CASES = """
    SELECT reason, number, cases.id FROM cases LEFT JOIN orders ON orders.id = order_id WHERE ended_at IS NULL
"""


def test_a_buyer_can_pay_or_walk_away(demo, visit):
    page = demo.enter(visit, "agent")
    page.get_by_role("link", name="Storefront").click()
    assert axe_violations(page) == {}

    page.get_by_role("button", name="Buy Clay teapot").click()
    page.get_by_role("button", name="Pay now").click()
    expect(page.locator("#seen [data-order]")).to_have_attribute("data-status", "paid")
    assert axe_violations(page) == {}
    page.get_by_role("link", name="Back to the shop").click()
    page.get_by_role("button", name="Buy Reading lamp").click()
    page.get_by_role("link", name="Walk away").click()
    expect(page.locator("[data-order=SHOP-1002]")).to_be_visible()
    demo.api.ok("POST", "/orders/SHOP-1002/close", {})

    assert (
        demo.client("viewer").post(f"{demo.url}/demo/shop/pay/1002").json()["message"].startswith("Too late")
    )
    assert demo.rows("SELECT reference, amount FROM payments WHERE reference LIKE 'SHOP-%'") == [
        ("SHOP-1001", 268_00)
    ]


def test_a_buyer_whose_callback_is_lost_sees_who_found_the_money(demo, visit):
    page = demo.enter(visit, "viewer")
    page.get_by_role("link", name="Storefront").click()
    page.get_by_role("button", name="Buy Canvas bag").click()
    page.get_by_role("button", name="Pay, but lose").click()
    expect(page.locator("#unheard")).to_contain_text("still looks unpaid")

    number = page.locator("#seen [data-order]").get_attribute("data-order")
    demo.api.call("POST", f"/orders/{number}/requery", {})

    expect(page.locator("#seen")).to_contain_text("$24.00 found by asking demopay")
    expect(page.locator("#unheard")).to_contain_text("rescued $24.00")


def test_the_way_in_and_the_tour_work_in_chinese_on_a_dark_phone(demo, visit):
    page = visit.signed_out(locale="zh-CN", color_scheme="dark", viewport={"width": 390, "height": 800})
    page.goto(demo.url)
    assert axe_violations(page) == {}

    page.get_by_role("button", name="以管理员身份进入").click()
    page.get_by_role("link", name="观看导览").click()

    expect(page.get_by_role("button", name="开始导览")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert axe_violations(page) == {}


@pytest.mark.parametrize("path", ["/demo/scenes/1", "/demo/reset", "/demo/shop/buy/MUG", "/demo/shop/pay/1"])
def test_a_switch_needs_sign_in_and_the_csrf_token(demo, path):
    forged = demo.client("admin")
    forged.headers["X-CSRFToken"] = "guessed"

    assert demo.client().post(demo.url + path).status_code == 401
    assert forged.post(demo.url + path).status_code == 400


def test_one_click_needs_the_token_and_a_persons_role_and_stays_on_this_site(demo):
    url, stranger = f"{demo.url}/demo/sign-in", requests.Session()
    stranger.trust_env = False
    assert stranger.post(url, {"role": "admin"}).status_code == 400
    assert demo.client().post(url, {"role": "shop"}).status_code == 400

    client = demo.client()
    onward = client.post(url, {"role": "agent", "next": "//elsewhere.invalid"}, allow_redirects=False)

    assert client.get(demo.url + onward.headers["Location"], allow_redirects=False).headers["Location"] == "/"


def test_the_sign_in_page_takes_one_click_or_a_password(demo, visit):
    person = {"name": "Ada", "role": "viewer", "password": "a long enough password"}
    assert demo.client("admin").post(f"{demo.url}/admin/people/add", person).json()["ok"]
    page = visit.signed_out()
    page.goto(f"{demo.url}/login")

    for password in ("a wrong guess", person["password"]):
        expect(page.get_by_role("button", name="Enter as admin")).to_be_visible()
        page.locator("[name=username]").fill("Ada")
        page.locator("[name=password]").fill(password)
        with page.expect_navigation():
            page.get_by_role("button", name="Sign in").click()

    expect(page.get_by_role("button", name="Account: Ada")).to_be_visible()


def test_no_webhook_can_be_added(demo):
    answer = demo.client("admin").post(f"{demo.url}/webhooks/add", {"url": f"{demo.url}/hook"})

    assert "switched off" in answer.json()["message"]
    assert demo.rows("SELECT name, asks FROM webhook_endpoints") == [("Paper Lantern", 1)]


def test_the_shop_refuses_a_question_that_is_not_signed(demo):
    [(url,)] = demo.rows("SELECT url FROM webhook_endpoints")
    [(number,)] = demo.shop_rows("SELECT max(number) FROM orders WHERE status = 'unpaid'")
    question = {"type": "order.close_proposed", "data": {"number": number}}

    assert demo.client().post(url, json=question).status_code == 401
    assert demo.shop_rows("SELECT answer FROM orders WHERE number = ?", number) == [(None,)]


def test_each_past_day_has_statements_and_one_finds_money_that_nobody_announced(demo):
    checked = "SELECT count(*), sum(only_theirs), sum(booked), sum(only_ours + different) FROM statements"

    eventually(lambda: demo.rows(f"{checked} WHERE done_at") == [(4, 1, 1, 0)])


def test_each_resolved_case_of_the_history_says_who_ended_it_and_how(demo):
    ended = demo.rows("SELECT outcome, ended_by FROM cases WHERE ended_at AND reason = 'paid_after_close'")

    assert ("order.reopened", str(SCRIPTED)) in ended
    assert all(outcome and who for outcome, who in ended)


def test_the_first_overview_is_of_a_healthy_shop_with_orders_coming_and_cases_to_resolve(demo):
    viewer = demo.client("viewer")

    admin = demo.client("admin")
    for overview in (viewer.get(demo.url).text, admin.get(demo.url).text):
        assert "cases are waiting for a person" in overview and '<rect class="is-paid"' in overview
        assert not any(text in overview for text in ("Tell engineering", "An outage", "Setting up is not"))
    eventually(lambda: '<rect class="is-due"' in viewer.get(demo.url).text)
    assert "without asking the shop" not in admin.get(f"{demo.url}/webhooks").text
    eventually(lambda: '<rect class="bar' in viewer.get(f"{demo.url}/health").text)


def test_every_kind_of_case_waits_and_each_can_be_resolved(demo):
    possible = {*WAYS_OUT, Reason.UNMATCHED_PAYMENT}
    eventually(lambda: {reason for reason, *_ in demo.rows(OPEN_CASES)} == possible)
    eventually(lambda: demo.rows("SELECT 1 FROM statements WHERE booked"))  # which opens one more

    for reason, number, case in demo.rows(OPEN_CASES):
        if number:
            action, body = WAYS_OUT[reason]
            demo.api.ok("POST", f"/orders/{number}/{action}", body)
        else:
            [(reference,)] = demo.rows(
                "SELECT reference FROM payments JOIN cases ON payment_id = payments.id WHERE cases.id = ?",
                case,
            )
            demo.api.ok("POST", f"/cases/{case}/attach", {"number": reference.removesuffix("-TRANSFER")})

    eventually(lambda: demo.rows(OPEN_CASES) == [])


def test_the_shop_and_one_click_outlast_an_admin(demo):
    admin = demo.client("admin")
    [(key,)] = demo.rows("SELECT id FROM api_keys WHERE role = 'shop'")
    assert admin.post(f"{demo.url}/admin/keys/{key}/revoke").json()["ok"]
    [(agent,)] = demo.rows("SELECT id FROM users WHERE role = 'agent'")
    assert admin.post(f"{demo.url}/admin/people/{agent}/remove").json()["ok"]
    [(endpoint,)] = demo.rows("SELECT id FROM webhook_endpoints")
    assert admin.post(f"{demo.url}/webhooks/{endpoint}/remove").json()["ok"]
    [(before,)] = demo.rows("SELECT max(id) FROM orders")

    assert demo.client("agent").post(f"{demo.url}/demo/shop/buy/MUG").json()["ok"]
    eventually(lambda: demo.rows("SELECT 1 FROM orders WHERE id > ? AND number LIKE 'WEB-%'", before))
    eventually(lambda: demo.rows("SELECT 1 FROM webhook_endpoints WHERE asks"))
    [(number,)] = demo.shop_rows("SELECT max(number) FROM orders WHERE number LIKE 'SHOP-%'")
    demo.api.call("POST", f"/orders/{number}/close", {})
    eventually(lambda: demo.shop_rows("SELECT answer FROM orders WHERE number = ?", number) == [("closed",)])


def test_one_scene_plays_at_a_time_and_says_what_is_in_its_way(demo):
    first, second = demo.client("admin"), demo.client("viewer")
    assert first.post(f"{demo.url}/demo/scenes/2").json()["ok"]
    assert second.post(f"{demo.url}/demo/scenes/7").json()["message"].startswith("A scene is playing")

    demo.api.ok("PUT", "/pause", {"until": (datetime.now(UTC) + timedelta(hours=1)).isoformat()})

    eventually(lambda: "and the scenes need it" in second.get(f"{demo.url}/demo").text)
    assert (
        second.post(f"{demo.url}/demo/scenes/1").json()["message"].startswith("Automatic closing is paused")
    )


def test_reset_repairs_everything_and_keeps_visitors_signed_in(demo, visit):
    demo.api.ok("PUT", "/pause", {"until": (datetime.now(UTC) + timedelta(hours=1)).isoformat()})
    demo.api.ok("POST", "/orders", {"number": "MINE", "amount": 1, "currency": "USD"}, 201)
    page, bystander = demo.enter(visit), demo.enter(visit, "agent")
    bystander.goto(f"{demo.url}/orders/MINE")
    is_live(bystander)
    buyer = demo.client("viewer")
    pay_page = demo.url + buyer.post(f"{demo.url}/demo/shop/buy/MUG").json()["go"]

    page.get_by_role("button", name="Reset").click()
    page.get_by_role("dialog").get_by_role("button", name="Reset").click()

    expect(bystander.get_by_text("The demo was reset")).to_be_visible()
    expect(bystander.locator("#runway")).to_be_visible()
    # One tab presses Pay. Another, with the token that it had, loads that page and then buys again.
    assert buyer.post(pay_page).json()["message"] == "The demo was reset."
    again = buyer.get(pay_page, headers={"X-CSRFToken": None})
    assert (again.url, "The demo was reset" in again.text) == (f"{demo.url}/demo/shop", True)
    assert demo.url + buyer.post(f"{demo.url}/demo/shop/buy/MUG").json()["go"] != pay_page
    for each, name in ((bystander, "Demo agent"), (page, "Demo admin")):
        expect(each.get_by_text("Automatic closing is paused until")).to_have_count(0)
        expect(each.get_by_role("button", name=f"Account: {name}")).to_be_visible()
        is_live(each)
    eventually(lambda: len(list(demo.temp.glob("*/*/"))) == 1)
    assert demo.rows("SELECT * FROM orders WHERE number = 'MINE'") == []
    assert demo.api.ok("GET", "/stats")["stuck"] > 0
    assert "Traceback" not in demo.log.read_text()
