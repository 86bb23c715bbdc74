"""What support is told on a buyer's call, and passes on, is held against the gateway's books."""

import re
from datetime import timedelta
from urllib.parse import unquote

import pytest

from tests.console import scenes
from tests.console.desks import Desk
from tests.console.pairs import hidden_fields
from tests.support.api import moment
from tests.support.money import paid_after_close
from tests.support.waiting import eventually

LINES = """(element) => {
  const range = document.createRange();
  range.selectNodeContents(element);
  return new Set([...range.getClientRects()].map((box) => Math.round(box.bottom))).size;
}"""


@pytest.fixture
def shop(open_shop):
    return open_shop()


@pytest.fixture
def ada(shop):
    return Desk(shop)


def summary(desk, number):
    copied = re.search(r'data-copy="(\s*Order [^"]+)"', desk.read(f"/orders/{number}"))[1]
    return re.sub(r"\w+ \d+, \d{4}, [^U]+UTC", "DAY", copied).strip().splitlines()[1:]


def timed_out(shop):
    number = shop.place_with_attempt(timeout_seconds=0.01)
    shop.until(number, status="closed")
    return number


def test_a_refund_that_was_refused_because_it_had_been_made_is_not_owed_again(shop, ada):
    number = paid_after_close(shop)
    shop.act(number, "requery")
    shop.gateway.refund_in_dashboard(number, 100)

    assert "refused the refund" in ada.press(f"/orders/{number}", "Refund")["message"]

    shop.until(number, refunded=100, stuck=[])
    assert "Returned another way" not in ada.buttons(f"/orders/{number}")


def test_a_refused_refund_is_explained_in_chinese(shop, ada):
    number = paid_after_close(shop)
    shop.gateway.refund_outcome, ada.client.cookies["language"] = "failed", "zh_Hans"

    assert "网关拒绝了退款" in ada.press(f"/orders/{number}", "退款")["message"]
    assert not any("refused the refund" in ada.read(path) for path in ("/stuck", f"/orders/{number}"))


def test_a_bulk_refund_says_what_the_provider_did_with_each(shop, ada):
    back, refused, silent, changed = (paid_after_close(shop, amount=each) for each in (100, 200, 400, 800))
    short = scenes.paid(shop, 1600, amount=2000)
    url, gateway = f"{shop.url}/cases/refund", shop.gateway
    dialog = ada.client.post(url, {"number": [back, refused, silent, changed, short]}).json()["html"]
    assert "$31.00" in dialog and f"will have to pay again: {short}<" in dialog
    shop.act(changed, "reopen")
    gateway.unanswered.add(silent)
    gateway.before = lambda _, reference: setattr(
        gateway, "refund_outcome", "failed" if reference == refused else "succeeded"
    )

    answer = ada.client.post(url, hidden_fields(dialog)).json()

    assert sum(payment.refunded for payment in gateway.payments.values()) == 1700
    assert (answer["tone"], answer["message"]) == (
        "warn",
        f"Gone back: $17.00. On its way back: $4.00. The provider refused to refund: {refused}. "
        f"Not refunded, so look at them again: {changed}",
    )


def test_requery_says_what_money_it_found(shop, ada):
    number = timed_out(shop)
    shop.gateway.set_state(number, "paid")
    found = ada.press(f"/orders/{number}", "Re-query")
    assert "Received: $1.00. To give back: $1.00. Case opened: Paid after closing." in found["message"]
    assert found["tone"] == "warn"

    assert ada.press(f"/orders/{number}", "Re-query")["message"].endswith("gw says: Paid.")
    shop.gateway.refund_in_dashboard(number, 100)
    assert ada.press(f"/orders/{number}", "Re-query")["message"].endswith("Gone back: $1.00.")


def test_the_buyers_summary_accounts_for_all_of_their_money(shop, ada):
    short, over, late = scenes.paid(shop, 60), scenes.paid(shop, 150), timed_out(shop)
    assert summary(ada, short)[-1] == "$0.40 is to be paid by DAY."
    assert summary(ada, over)[-1] == "We still hold $0.50 of yours that is not being used for this order."

    shop.gateway.set_state(late, "paid")
    shop.gateway.payments[late].paid_at -= timedelta(minutes=5)
    shop.notify(late)
    assert summary(ada, late)[1].endswith("as word of your payment had not reached us.")

    moving = f"/order-actions/move?order={over}&number={short}&amount=0.40"
    assert ada.client.post(shop.url + moving, hidden_fields(ada.read(moving))).json()["ok"]
    assert not shop.gateway.refunds
    assert summary(ada, over)[1] == "$0.40 was moved to another order on DAY."


def test_the_first_preview_of_the_rest_is_what_then_happens(shop, ada):
    number = scenes.paid(shop, 60)
    button = ada.buttons(f"/orders/{number}")["The rest came another way"]

    assert "One payment or two?" not in ada.read(button[1])
    assert ada.use(button, reference="bank", amount="0.40")["ok"]
    shop.until(number, status="paid", received=100, stuck=[])


def test_a_deadline_that_has_passed_is_not_offered_to_the_buyer(shop, ada):
    assert ada.use(("dialog", "/admin/pause/begin"), minutes=60)["ok"]
    number = shop.place(timeout_seconds=0.01)

    eventually(
        lambda: summary(ada, number) == ["$1.00 was due by DAY. The order has not been cancelled yet."]
    )


def test_an_order_is_found_by_a_line_from_its_receipt(shop, ada):
    number, with_a_colon = shop.place(), shop.place(number=f"web:{shop.place()}")

    def opened(text):
        return unquote(ada.client.get(f"{shop.url}/orders", params={"q": text}).url.removeprefix(shop.url))

    for label in ("订单号：", "订单编号 ", "Order no. ", "Order #", "Your order number: "):
        assert opened(label + number) == f"/orders/{number}", label
    assert opened(with_a_colon) == f"/orders/{with_a_colon}"
    assert opened("Order no. 77777") == "/orders?q=77777"


def test_minutes_may_be_typed_with_their_unit(shop, ada):
    number = shop.place()
    before = moment(shop.order(number)["deadline"])

    taken = [
        ada.press(f"/orders/{number}", "Extend", other_minutes=typed)["ok"]
        for typed in ("10分钟", "10 Minutes", "10min", "10 hours", "min")
    ]

    assert taken == [True, True, True, False, False]
    assert moment(shop.order(number)["deadline"]) - before == timedelta(minutes=30)


def test_an_outage_is_not_shown_as_over_while_an_order_waits(shop, ada):
    (number,) = scenes.provider_outage(shop, 1)
    eventually(lambda: "Orders still wait" in ada.read("/stuck/resolved"), 60)

    assert ada.press(f"/orders/{number}", "Force close")["ok"]

    page = ada.read("/stuck/resolved")
    assert "Cases opened from" in page and "Orders still wait" not in page


def test_sums_and_ordinary_order_numbers_are_not_broken_across_lines(visit, shop):
    number = scenes.paid(shop, 60, number="SO20270102004217", amount=123_456_789, currency="CNY")
    page = visit(shop, "/stuck", viewport={"width": 1366, "height": 768})
    assert page.locator("tbody .number").evaluate(LINES) == 1

    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(f"{shop.url}/orders/{number}")
    assert page.locator(".figure").first.evaluate(LINES) == 1
    scenes.press(page, "Mark paid")
    assert page.locator("[data-figure=due] td").first.evaluate(LINES) == 1
    assert page.evaluate("[document.documentElement, dialog].every((it) => it.scrollWidth <= it.clientWidth)")
