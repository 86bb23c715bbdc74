"""The tasks of a day in support, in a browser."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.console import scenes
from tests.console.scenes import button, do, press, row
from tests.support.api import moment
from tests.support.money import paid_after_close
from tests.support.shops import TESTER
from webapp.actions import pausing
from webapp.clock import HOUR, MINUTE, rfc3339
from webapp.orders import cases

TEA = [{"sku": "TEA", "quantity": 2}]


@pytest.fixture
def shop(open_shop):
    shop = open_shop()
    shop.set_stock("TEA", 2)
    return shop


def test_the_overview_says_what_needs_a_person_and_an_outage_shows_and_clears(visit, shop, monkeypatch):
    scenes.as_if_set_up(monkeypatch)
    shop.place()
    page = visit(shop, "/", "agent")
    expect(page.locator("#verdict")).to_contain_text("Everything is running")
    assert "Working" in page.request.get(f"{shop.url}/health").text()
    scenes.paid(shop, 60, currency="EUR")

    numbers = scenes.provider_outage(shop)

    expect(page.locator("#figures")).to_contain_text(re.compile(r"for a person\s*€0.60\s*1 case"))
    expect(page.locator("#verdict")).to_contain_text("An outage is holding up 4 orders.")
    expect(page.locator("main .banner")).to_have_count(1)
    expect(page.locator("#banners")).to_contain_text(
        re.compile(r"4 orders are kept open.*Next try", re.DOTALL)
    )
    page.get_by_role("link", name="See the orders").click()
    press(row(page, numbers[0]), "Re-query")
    expect(page.get_by_role("status")).to_contain_text("gw gave no usable answer")

    shop.gateway.fault = None
    for number in numbers:
        shop.call("POST", f"/orders/{number}/requery", {})
    page.mouse.move(0, 0)
    expect(page.locator("[data-order]")).to_have_count(0)
    expect(page.locator("#banners")).to_be_hidden()


def test_a_pasted_transaction_id_opens_its_order_whose_summary_suits_its_buyer(visit, shop):
    number = scenes.paid(shop, number="INV/2027/0001 #1?", customer="O'Neil & <Co>")
    shop.act(number, "confirm", reason='Said "yes" & <left>')
    page = visit(shop, "/stock", "viewer", permissions=["clipboard-read"])

    page.keyboard.press("/")
    page.keyboard.insert_text(f" {shop.gateway.payments[number].transaction_id.upper()}\xa0")
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", level=1)).to_have_text(number)
    expect(page.locator("#connection")).to_have_attribute("data-state", "live")
    expect(button(page, "Re-query")).to_have_count(0)
    press(page, "Copy summary")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert re.sub(r"on \w+ \d+, [^U]+UTC", "on DAY", copied).splitlines() == [
        f"Order {number}, for $1.00, was placed on DAY.",
        "We received $1.00 on DAY.",
        "The order is paid and confirmed.",
    ]


def test_requery_states_its_result_and_close_is_refused_if_the_buyer_has_paid(visit, shop):
    number = shop.place_with_attempt(items=TEA)
    page = visit(shop, f"/orders/{number}", "agent")

    press(page, "Re-query")
    expect(page.get_by_role("status")).to_contain_text(f"Order {number}: Pending. gw says: Not paid.")
    expect(page.locator("#order-records")).to_contain_text(re.compile(r"Not paid\s*(now|\d+ sec\. ago)"))

    shop.gateway.pay(number)
    do(page, page, "Close", reason="The buyer asked")
    expect(page.get_by_role("dialog")).to_contain_text("2 × TEA")
    expect(page.get_by_role("dialog")).to_contain_text("The order has been paid, so it was not closed.")
    expect(page.get_by_role("dialog").locator("[type=submit]")).to_be_disabled()
    expect(row(page, number)).to_have_attribute("data-status", "paid")


def test_more_time_shows_both_deadlines_in_the_viewers_zone_and_a_double_click_extends_once(visit, shop):
    start = shop.services.now()
    number = shop.place(deadline=rfc3339(start + 10 * MINUTE))
    shop.gateway.open(number, 100, "USD")
    shop.act(number, "payments", 201, provider="gw", expires_at=rfc3339(start + 30 * MINUTE))
    before = moment(shop.order(number)["deadline"])
    page = visit(shop, "/orders", "agent", timezone_id="Asia/Kolkata")
    expect(page.locator("#zone")).to_contain_text(re.compile("Asia/(Kolkata|Calcutta)"))

    press(row(page, number), "Extend")
    dialog = page.get_by_role("dialog")
    for minutes in (0, 15):
        expect(dialog).to_contain_text(f"{before + timedelta(hours=5.5, minutes=minutes):%H:%M:%S} UTC+5:30")
    expect(dialog.get_by_text("Payment expires first")).to_have_count(3)
    button(dialog, "Extend").dblclick()

    expect(dialog).to_be_hidden()
    assert moment(shop.order(number)["deadline"]) - before == timedelta(minutes=15)


def test_the_second_of_two_agents_is_told_who_did_what_and_keeps_the_note(visit, shop):
    number = shop.place()
    ada, bo = (visit(shop, f"/orders/{number}", "agent", name) for name in ("Ada", "Bo"))
    press(bo, "Close")
    dialog = bo.get_by_role("dialog")
    dialog.get_by_label("Reason").fill("The buyer rang")

    do(ada, ada, "Extend", other_minutes="45")
    expect(bo.locator("#order-timeline")).to_contain_text("Deadline moved")
    press(dialog, "Close")

    expect(dialog.get_by_role("alert")).to_contain_text("it was extended by Ada")
    expect(dialog.get_by_label("Reason")).to_have_value("The buyer rang")
    assert shop.order(number)["status"] == "pending"
    press(dialog, "Close")
    expect(ada.locator("#order-timeline")).to_contain_text("Closed by Bo. “The buyer rang”")


def test_late_money_whose_stock_is_sold_cannot_reopen_and_is_refunded(visit, shop):
    number = paid_after_close(shop, items=TEA, customer="Ines Duarte")
    page = visit(shop, f"/orders/{number}")
    press(page, "Reopen")
    expect(page.get_by_role("dialog")).to_contain_text("In stock")
    newer = shop.place(items=TEA, customer="ines duarte")
    expect(page.locator(".case")).to_contain_text(re.compile(r"Closed .+; paid .+ordered again", re.DOTALL))
    expect(page.get_by_role("link", name=newer)).to_be_visible()

    press(page.get_by_role("dialog"), "Reopen")
    expect(page.get_by_role("dialog")).to_contain_text("TEA: 2 needed, 0 available.")
    page.keyboard.press("Escape")
    expect(button(page, "Reopen")).to_have_count(0)
    do(page, page, "Refund")

    expect(page.get_by_role("status")).to_contain_text(re.compile(r"Gone back: \$1.00.*reference is ow\w+"))
    expect(page.locator("#order-sums")).to_contain_text(re.compile(r"Gone back\s*\$1.00"))
    expect(page.locator(".case")).to_have_count(0)


def test_late_money_is_claimed_handed_over_with_its_next_step_and_reopened(visit, shop):
    number = paid_after_close(shop, items=TEA)
    ada, bo = visit(shop, "/stuck", "agent", "Ada"), visit(shop, "/stuck?owner=Bo", "agent", "Bo")
    press(row(ada, number), "Claim")
    expect(row(ada, number).locator(".owner")).to_contain_text("Ada")

    press(row(ada, number), "Hand over")
    ada.get_by_label("New owner").select_option("Bo")
    ada.get_by_label("Next step").fill("She still wants the tea")
    press(ada.get_by_role("dialog"), "Hand over")

    expect(row(bo, number)).to_contain_text("Ada: She still wants the tea")
    with bo.expect_download() as export:
        bo.get_by_role("link", name="Export CSV").click()
    assert "She still wants the tea" in export.value.path().read_text("utf-8")
    do(bo, row(bo, number), "Reopen")
    shop.until(number, status="paid", stuck=[])
    expect(row(ada, number)).to_have_count(0)
    assert shop.stock("TEA") == (2, 2)


def test_a_payment_that_never_settles_keeps_its_stock_until_an_admin_decides(visit, shop, monkeypatch):
    monkeypatch.setattr(cases, "UNSETTLED_AFTER", 0)
    number = shop.place_with_attempt(items=TEA)
    shop.gateway.set_state(number, "processing")
    page = visit(shop, f"/orders/{number}", name="Ada")

    do(page, page, "Close")
    expect(page.locator(".case")).to_contain_text("Payment not settled")
    expect(page.locator("#order-head")).to_contain_text("A close was requested by Ada")
    expect(page.locator("#order-sums")).to_contain_text("payment processing")
    assert shop.stock("TEA") == (2, 2)
    press(page, "Extend")
    expect(page.get_by_role("dialog")).to_contain_text("Extending the order withdraws it.")
    page.keyboard.press("Escape")
    do(page, page, "Force close", reason="The bank declined it")

    expect(row(page, number)).to_have_attribute("data-status", "closed")
    expect(page.locator("#order-title")).to_contain_text("Still payable")
    assert shop.stock("TEA") == (2, 0)


def test_a_closed_order_is_reopened_by_keyboard_alone(visit, shop):
    number = shop.act(shop.place(items=TEA), "close")["number"]
    page = visit(shop, f"/orders/{number}", "agent")

    for key in ("Tab", "Enter", "Tab", "Tab"):  # past the navigation, and the link back to the list
        page.keyboard.press(key)
    expect(button(page, "Reopen")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("In stock")
    page.keyboard.press("Enter")

    expect(row(page, number)).to_have_attribute("data-status", "pending")
    assert shop.stock("TEA") == (2, 2)


def test_a_skus_page_shows_who_holds_it_and_holds_a_confirmation(visit, shop):
    number = scenes.paid(shop, items=TEA)
    page = visit(shop, "/stock", "agent")

    page.get_by_role("link", name="TEA").click()
    expect(row(page, number)).to_contain_text(re.compile(r"Paid\s*(2\d|30)m\s\d+s"))
    do(page, row(page, number), "Hold", reason="Disputed")

    expect(row(page, number)).to_contain_text("On hold")
    assert shop.order(number)["stuck"] == ["on_hold"]


def test_a_pause_shows_on_the_page_and_a_countdown_at_zero_says_so(visit, shop):
    page = visit(shop, "/orders", "viewer")

    pausing.pause(shop.services, TESTER, shop.services.now() + HOUR, "Bank maintenance")
    number = shop.place(timeout_seconds=0.5)

    expect(page.locator("#banners")).to_contain_text(
        re.compile("is paused until.*Bank maintenance", re.DOTALL)
    )
    expect(row(page, number)).to_contain_text("closing is paused")
