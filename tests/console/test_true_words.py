"""Screens say what really happened, and no state is without a way out."""

import ast
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.bulk.test_jobs import ADA, finished, job_of, preview, run
from tests.console import scenes
from tests.console.desks import Desk
from tests.console.scenes import button, press
from tests.support.api import moment
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.actions import pausing
from webapp.bulk import starting
from webapp.clock import HOUR, rfc3339
from webapp.console.words.causes import in_own_language
from webapp.payments import ledger
from webapp.providers.stripe_objects import RELEASED

ENGLISH = re.compile(r"[A-Za-z']+ [a-z']+ [a-z']+")
FAILURES = ("NoAnswer", "Unavailable", "NotSent", "RefundAnswer")
IN_PARTS = ("the provider's message 7", "The shop's answer was 7.")


@pytest.fixture
def ada(open_shop):
    shop = open_shop()
    desk = Desk(shop, "Ada")
    desk.shop = shop
    return desk


def test_a_close_that_short_money_refused_does_not_follow_a_refund(ada):
    shop, number = ada.shop, ada.shop.place_with_attempt()
    page = f"/orders/{number}"
    shop.gateway.pay(number, 60)

    assert "does not match its amount" in ada.press(page, "Close")["message"]
    assert "waits for the provider" not in ada.read(page)
    assert "lapsed, because provider gw reported money" in ada.read(page)
    assert ada.press(page, "Refund")["ok"]

    assert (shop.act(number, "requery")["status"], shop.gateway.payments[number].refunded) == ("pending", 60)


def test_every_hold_shows_with_its_name_and_a_newer_one_is_not_released(ada):
    shop, bo, number = ada.shop, Desk(ada.shop, "Bo"), scenes.paid(ada.shop)
    page, hold = f"/orders/{number}", ("dialog", f"/order-actions/hold?order={number}")
    ada.use(hold, reason="Address")
    seen = shop.order(number)["version"]
    ada.use(hold, reason="Address")
    assert shop.order(number)["version"] == seen
    bo.use(hold, reason="Fraud")

    for path in (page, f"/order-actions/release?order={number}"):
        assert re.findall(r"Put on hold by (\w+)\. <q[^>]*>(\w+)", ada.read(path)) == [
            ("Ada", "Address"),
            ("Bo", "Fraud"),
        ]
    seen = shop.order(number)["version"]
    bo.press(page, "Release")
    bo.use(hold, reason="Again")
    refused = ada.use(("post", f"/order-actions/release?order={number}"), version=seen)
    assert not refused["ok"] and "put on hold by Bo" in refused["message"]
    assert re.findall(r"<q[^>]*>(\w+)", ada.read(page)) == ["Again"]


def test_the_timeline_says_who_began_a_close_and_who_put_it_off(ada):
    shop, number = ada.shop, ada.shop.place_with_attempt()
    shop.gateway.before = lambda path, _: path == "/close" and shop.gateway.set_state(number, "processing")

    ada.press(f"/orders/{number}", "Close")

    page = ada.read(f"/orders/{number}")
    assert "Closing begun by Ada." in page and "because provider gw says that a payment is under way" in page


def test_an_overdue_order_gives_the_real_cause(ada):
    shop = ada.shop

    def cause(number):
        row = re.search(
            rf'data-order="{number}".*?class="timing">(.*?)<small', ada.read("/orders"), re.DOTALL
        )
        return re.sub(r'<span.*data-zero="|"></span>', "", row[1])

    alone, paying, short = shop.place(), shop.place_with_attempt(), scenes.paid(shop, 60)
    shop.ok("PATCH", f"/orders/{short}", {"deadline": rfc3339(shop.services.now())})
    silent = shop.place_with_attempt()
    shop.gateway.unanswered.add(silent)
    shop.act(silent, "close", 202)

    assert [cause(each) for each in (alone, paying, short, silent)] == [
        *("about to close", "checking payment", "waiting for a person", "provider not answering")
    ]
    pausing.pause(shop.services, TESTER, shop.services.now() + HOUR)
    assert [cause(alone), cause(paying)] == ["closing is paused"] * 2


def test_changing_the_end_of_a_pause_keeps_its_reason(ada):
    begin = ("dialog", "/admin/pause/begin")
    ada.use(begin, minutes=15, reason="Bank works")

    assert ">Bank works</textarea>" in ada.read(begin[1])
    assert ada.use(begin, minutes=60)["ok"] and "<q>Bank works</q>" in ada.read("/orders")
    assert "not both" in ada.use(begin, minutes=60, until="2030-01-01T00:00")["message"]


def test_a_count_that_has_gone_negative_can_be_edited(ada):
    shop = ada.shop

    def oversell():
        shop.set_stock("tea", 5)
        number = shop.place(items=[{"sku": "tea", "quantity": 5}])
        shop.set_stock("tea", 2)
        shop.act(number, "confirm", unpaid=True)
        assert shop.stock("tea") == (-3, 0)

    oversell()
    assert ada.press("/stock", "Edit count", on_hand="7")["ok"] and shop.stock("tea") == (7, 0)
    oversell()
    assert shop.ok("PUT", "/stock/tea", {"on_hand": 4, "expected": -3})["on_hand"] == 4


def test_open_orders_hold_a_sku_from_when_it_is_tracked(shop):
    sku = '茶 "50%"'
    basket = [{"sku": sku, "quantity": 2}]
    pending, paid, closed = (shop.place(items=basket) for _ in range(3))
    shop.place(items=[{"sku": f"{sku} large", "quantity": 9}])
    shop.act(paid, "pay", reference="cash")
    shop.act(closed, "close")

    said = Desk(shop).use(("dialog", "/stock-count"), name=sku, on_hand="3")

    assert said["tone"] == "warn" and "Orders hold 4. That is 1 too few." in said["message"]
    assert shop.ok("POST", "/orders", shop.new_order(items=basket), 409)["code"] == "out_of_stock"
    shop.act(paid, "confirm")
    shop.act(pending, "close")
    assert shop.stock(sku) == (1, 0)


def test_undoing_a_bulk_close_withdraws_what_waits_and_the_job_learns_each_end(shop):
    undone, left = numbers = [shop.place_with_attempt() for _ in range(2)]
    shop.gateway.unanswered.update(numbers)
    job = run(shop, "close", numbers)
    assert job.counts == {"waiting": 2}

    undo = preview(shop.services, "reopen", [undone])
    starting.start(shop.services, ADA, undo, HOUR)
    assert finished(shop.services, undo).counts == {"done": 1}
    late = Desk(shop, "Bo").use(("post", f"/bulk/{undo}/start"), minutes=15)
    assert not late["ok"] and "ada has started this job" in late["message"]
    shop.gateway.unanswered.clear()

    assert shop.act(undone, "requery")["status"] == "pending"
    assert shop.gateway.payments[undone].state == "open"
    shop.until(left, status="closed")
    eventually(lambda: job_of(shop.services, job.id).counts == {"done": 1, "failed": 1})


def failures_in_the_source():
    root = Path(__file__).parents[2] / "webapp"
    for package in ("providers", "shop", "calls", "runtime", "statements"):
        for path in (root / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Call) and ast.unparse(node.func) in FAILURES and node.args:
                    yield from texts(node.args[1:] if node.func.id == "RefundAnswer" else node.args[:1])
    attempts = ast.walk(ast.parse((root / "payments" / "attempts.py").read_text("utf-8")))
    yield from texts(node.value for node in attempts if isinstance(node, ast.Return))
    yield from (RELEASED, *ledger._DETAILS.values())


def texts(nodes):
    for node in nodes:
        if isinstance(node, ast.IfExp):
            yield from texts([node.body, node.orelse])
        elif isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "7" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value:
            yield node.value


def test_chinese_pages_have_none_of_our_english_while_a_provider_fails(ada):
    number = scenes.provider_outage(ada.shop)[0]
    ada.client.cookies["language"] = "zh_Hans"

    for path in ("/", "/health", "/stuck", "/orders", f"/orders/{number}"):
        assert ENGLISH.findall(re.sub(r"<code.*?</code>|<[^>]*>", "\n", ada.read(path))) == [], path
    said = ada.use(("post", f"/order-actions/requery?order={number}"))["message"]
    assert "支付渠道返回 HTTP 503" in said

    with ada.shop.app.test_request_context(headers={"Cookie": "language=zh_Hans"}):
        written = set(failures_in_the_source()) - set(IN_PARTS)
        assert len(written) > 40 and [it for it in written if in_own_language(it) == it] == []
        assert in_own_language("gw: could not reach the provider: Connection refused").endswith("连接被拒绝")


def test_on_a_phone_the_last_choice_of_a_time_counts_and_events_show_whole(visit, open_shop):
    shop = open_shop()
    number = shop.place()
    page = visit(shop, f"/orders/{number}", viewport={"width": 375, "height": 800})

    def minutes_gained(*choices, submit):
        before = shop.order(number)["deadline"]
        for choice in choices:
            if choice.isdigit():
                page.get_by_label("Or a number of minutes").fill(choice)
            else:
                page.get_by_role("radio", name=choice).click()
        button(page, submit).click()
        eventually(lambda: shop.order(number)["deadline"] != before)
        return (moment(shop.order(number)["deadline"]) - moment(before)).total_seconds() / 60

    press(page, "Extend")
    assert minutes_gained("5", "24 hours", submit="Extend deadline") == 1440
    page.goto(f"{shop.url}/bulk/{preview(shop.services, 'extend', [number])}")
    assert minutes_gained("5", "24 hours", "7", submit="Extend 1 order") == 7

    page.goto(f"{shop.url}/admin/pause")
    press(page, "Pause closing")
    page.get_by_label("Or until").fill(rfc3339(shop.services.now() + 72 * HOUR)[:16])
    page.get_by_role("radio", name="15 minutes").click()
    page.get_by_role("dialog").locator("[type=submit]").click()
    expect(page.locator("#banners")).to_contain_text("is paused until")
    assert shop.stats()["paused_until"] < rfc3339(shop.services.now() + HOUR)

    page.goto(shop.url)
    cut_off = "all => all.filter(it => it.scrollWidth > it.clientWidth).length"
    expect(page.locator("#feed-rows p")).to_have_count(4)
    assert page.locator("#feed-rows p").evaluate_all(cut_off) == 0
