"""What support sees of the shop's answers, and of its silence."""

import re

import pytest
from playwright.sync_api import expect

from tests.console import scenes
from tests.console.desks import Desk
from tests.console.scenes import do, press, row
from tests.support.browser import axe_violations, is_live
from tests.support.time_limits import shipped_time_limits
from tests.support.waiting import eventually
from webapp.clock import HOUR, SECOND, rfc3339
from webapp.console.formats import when
from webapp.runtime import presence
from webapp.store.tables.operations import instances
from webapp.store.tables.orders import questions
from webapp.webhooks import endpoints

ORDER_BUTTONS = {"Close", "Extend", "Re-query", "Force close", "Release", "Confirm", "Confirm unpaid"}


@pytest.fixture
def shop(open_shop):
    return open_shop()


@pytest.fixture
def answers(shop, receiver):
    return scenes.ask_at(shop, receiver)


@pytest.fixture
def desk(shop):
    return Desk(shop)


def offered(desk, path):
    return desk.buttons(path).keys() & ORDER_BUTTONS


def test_close_says_what_the_shop_answered_and_so_does_the_timeline(shop, answers, desk):
    gone, paid, kept, silent = (shop.place() for _ in range(4))
    later = shop.services.now() + 5 * HOUR
    answers |= {gone: {"state": "closed"}, paid: {"state": "paid"}}
    answers[kept] = {"state": "open", "deadline": rfc3339(later)}
    with shop.app.test_request_context():
        until = when(later)

    def close(number):
        return desk.press(f"/orders/{number}", "Close")["message"], desk.read(f"/orders/{number}")

    said, page = close(gone)
    assert said == f"Order {gone} is closed."
    assert "Closed by Ada. The shop answered that it has cancelled the order" in page
    said, page = close(paid)
    assert said.startswith(
        "The order has been paid, so it was not closed. Meanwhile money was received by the shop"
    )
    assert "The shop answered that it has the money." in page and "$1.00 counted on the shop's word" in page
    said, page = close(kept)
    assert f"not closed. It stays open until {until}. Meanwhile it was extended by the shop" in said
    assert f"to {until}. The shop answered that the order is still open." in page
    said, page = close(silent)
    assert said == f"Order {silent} will close once the shop agrees."
    assert "requested by Ada, and waits for the shop." in page and "waiting for the shop" in page
    assert not re.search("checking payment|provider reported|withdraws it", page)

    shop.act(paid, "pay", reference="bank-7")
    page = desk.read(f"/orders/{paid}")
    assert "bank-7 of $1.00 takes the place of the money counted on the shop's word" in page
    assert "On the shop's word" not in page


def test_a_shop_that_is_down_has_one_banner_which_goes_when_it_answers(
    shop, answers, receiver, visit, monkeypatch
):
    monkeypatch.setattr(endpoints, "FAILING_AFTER", 1)
    receiver.stop()
    page = visit(shop, "/")
    shop.place()
    expect(page.locator("#verdict")).to_contain_text("Nothing has been delivered")

    number = scenes.stuck_on_the_shop(shop)

    banner = page.locator("main .banner")
    expect(banner).to_have_text([re.compile("No answer from the shop.*1 order is kept open", re.DOTALL)])
    assert axe_violations(page) == {}
    page.get_by_role("link", name="See the endpoint").click()
    expect(page.locator("#endpoint")).to_contain_text("Nothing has been delivered")
    expect(banner).to_have_count(1)
    page.get_by_role("link", name="See the orders").click()
    is_live(page)
    press(row(page, number), "Re-query")
    expect(page.get_by_role("status")).to_contain_text("The shop gave no usable answer")

    answers[number] = {"state": "closed"}
    receiver.start()
    eventually(lambda: shop.call("POST", f"/orders/{number}/requery", {}).status == 200)
    page.mouse.move(0, 0)
    expect(page.locator("#banners")).to_be_hidden()


def test_a_shop_that_fails_on_one_order_and_answers_about_others_has_no_banner(shop, answers, desk):
    scenes.stuck_on_the_shop(shop)
    assert "No answer from the shop" in desk.read("/orders")
    answers["fine"] = {"state": "closed"}

    shop.until(shop.place(number="fine", timeout_seconds=0.01), status="closed")

    assert "No answer from the shop" not in desk.read("/orders")
    assert "Shop not answering" in desk.read("/stuck")


def test_an_order_whose_question_never_arrived_can_be_extended(shop, answers, receiver, desk):
    receiver.stop()
    number = scenes.stuck_on_the_shop(shop)

    assert "or you can extend it" in desk.read("/stuck") and "Bulk extend them" in desk.buttons("/")
    assert "waiting for the shop" in desk.read("/orders")
    assert offered(desk, f"/orders/{number}") == {"Extend", "Re-query", "Force close"}
    assert desk.press("/stuck", "Extend", minutes=15)["ok"]
    shop.until(number, status="pending", stuck=[])


def test_an_order_whose_question_may_have_arrived_can_only_be_asked_about_or_forced(shop, answers, desk):
    asked, forced = scenes.stuck_on_the_shop(shop), scenes.stuck_on_the_shop(shop)

    assert "so it cannot be extended" in desk.read("/stuck") and "Bulk extend them" not in desk.buttons("/")
    assert offered(desk, "/stuck") == {"Re-query", "Force close"}
    assert "the shop is not asked at all" in desk.read(desk.buttons("/stuck")["Force close"][1])
    assert desk.press(f"/orders/{forced}", "Force close")["message"] == f"Order {forced}: Closed."
    # So that no retry of ours gets the answer before the click does.
    shop.database.write(lambda tx: tx.execute(questions.update().values(failures=20, due_at=None)))
    answers[asked] = {"state": "closed"}
    assert (
        desk.press(f"/orders/{asked}", "Re-query")["message"]
        == f"Order {asked}: Closed. The shop has answered."
    )


def test_an_order_that_was_paid_while_the_answer_was_missing_is_released_by_a_person(shop, answers, desk):
    number = scenes.stuck_on_the_shop(shop)
    assert desk.press(f"/orders/{number}", "Mark paid", reference="bank", amount="1")["tone"] == "warn"
    shop.until(number, status="paid", stuck=["shop_unreachable"])

    assert "release it if it stands" in desk.read("/stuck")
    assert offered(desk, f"/orders/{number}") == {"Release", "Force close"}
    assert desk.press("/stuck", "Release")["ok"]
    shop.until(number, stuck=[])


def test_orders_left_waiting_for_a_removed_endpoint_say_so(shop, answers, desk):
    scenes.stuck_on_the_shop(shop)

    assert desk.press("/webhooks/1", "Remove endpoint")["ok"]

    assert "Orders wait for the shop, but no endpoint is asked any more." in desk.read("/orders")


@shipped_time_limits
@pytest.mark.parametrize("outage_seconds", [20, 120])
def test_the_grace_banner_says_which_orders_wait(shop, desk, receiver, outage_seconds):
    def come_back(tx):
        tx.execute(instances.update().values(seen_at=tx.now - outage_seconds * SECOND))
        presence.beat(tx, shop.services.instance_id)

    shop.database.write(come_back)

    assert "No timer closes an order that has no provider to ask" in desk.read("/orders")
    assert ("fell due during the outage" in desk.read("/orders")) is (outage_seconds > 60)
    scenes.ask_at(shop, receiver)
    assert "no provider to ask" not in desk.read("/orders")
    assert ("fell due during the outage" in desk.read("/orders")) is (outage_seconds > 60)


def test_cash_on_delivery_is_confirmed_unpaid_and_marked_paid_later(shop, visit):
    shop.set_stock("TEA", 5)
    number = shop.place(amount=4990, items=[{"sku": "TEA", "quantity": 2}])
    page, listed = visit(shop, f"/orders/{number}"), visit(shop, "/orders?status=all", "viewer")
    head = page.locator("#order-head")

    do(page, head, "Confirm unpaid")
    expect(head).to_contain_text("$49.90 is still due")
    expect(row(listed, number)).to_contain_text("Payment due")
    expect(page.locator("#order-timeline")).to_contain_text("Confirmed unpaid by admin")
    assert shop.stock("TEA") == (3, 0)

    do(page, head, "Mark paid", reference="courier-1", amount="40")
    expect(head).to_contain_text("$9.90 is still due")
    do(page, head, "The rest came another way", reference="courier-2")
    expect(row(listed, number)).not_to_contain_text("Payment due")
    expect(head).not_to_contain_text(re.compile("still due|Mark paid"))
    order = shop.order(number)
    assert (order["status"], order["received"], order["stuck"]) == ("confirmed", 4990, [])


@pytest.mark.parametrize("way", ["Keep as full payment", "The rest came another way"])
def test_short_cash_on_delivery_has_only_ways_out_that_work(shop, desk, way):
    number = shop.place()
    shop.act(number, "confirm", unpaid=True)
    shop.act(number, "pay", 202, reference="courier", amount=60)

    assert "Refund" not in desk.buttons("/stuck")
    assert desk.press("/stuck", way, reference="discount", amount="0.40")["ok"]

    assert shop.order(number)["stuck"] == [] and "Payment due" not in desk.read(f"/orders/{number}")


def test_the_timeline_words_what_ordinary_shops_do(shop, desk):
    free, cancelled, changed = shop.place(amount=0), scenes.paid(shop), shop.place_with_attempt()
    shop.act(cancelled, "cancel", refunded=True, reason="Out of tea")
    deadline = rfc3339(shop.services.now() + HOUR)
    shop.ok("PATCH", f"/orders/{changed}", {"amount": 250, "deadline": deadline, "replace_payments": True})

    assert "there is nothing to pay" in desk.read(f"/orders/{free}")
    page = desk.read(f"/orders/{cancelled}")
    assert "Cancelled in the shop, as reported by API key “admin”. “Out of tea”" in page
    assert "$1.00 refunded by the shop." in page and "Refunded by the shop" in page
    page = desk.read(f"/orders/{changed}")
    assert f"Payment {changed} withdrawn by" in page and "The amount is now $2.50, and the deadline" in page
