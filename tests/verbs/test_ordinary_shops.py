"""Cancelling a paid order, changing one that is being paid, orders of 0, and cash on delivery."""

import pytest

from tests.support.money import hear, pay
from webapp.clock import MINUTE, host_now, rfc3339
from webapp.providers.protocol import Answer, Money, RefundNotice, RefundState, State

MUG = [{"sku": "MUG", "quantity": 2}]


def amend(shop, number, expect=200, **body):
    return shop.ok("PATCH", f"/orders/{number}", body, expect)


@pytest.mark.parametrize("confirmed", [False, True])
@pytest.mark.parametrize(
    ("refunded", "gone", "stuck"),
    [(True, 100, []), (100, 100, []), (30, 30, ["paid_after_close"]), (False, 0, ["paid_after_close"])],
)
def test_the_shop_cancels_a_paid_order(shop, confirmed, refunded, gone, stuck):
    shop.set_stock("MUG", 5)
    number = shop.place_with_attempt(items=MUG)
    pay(shop, number)
    if confirmed:
        shop.act(number, "confirm")

    for _ in range(2):
        order = shop.act(number, "cancel", refunded=refunded)

        assert (order["status"], order["refunded"], order["stuck"]) == ("closed", gone, stuck)
        assert shop.stock("MUG") == (5, 0)


@pytest.mark.parametrize("as_total", [False, True])
@pytest.mark.parametrize(("said", "really"), [(100, 100), (30, 30), (30, 100)])
def test_the_shops_refund_counts_once_when_the_provider_tells_of_it_too(shop, as_total, said, really):
    number = shop.place_with_attempt()
    pay(shop, number)
    transaction = shop.act(number, "cancel", refunded=said)["transactions"][0]["transaction_id"]

    total = Answer(number, State.PAID, Money(transaction, 100, "USD"), refunded_total=really)
    hear(shop, total if as_total else RefundNotice(transaction, "R1", RefundState.SUCCEEDED, really))

    assert shop.order(number)["refunded"] == really


def test_a_repeated_cancel_does_not_call_newer_money_refunded(open_shop):
    shop = open_shop()
    shop.act(number := shop.place(), "pay", reference="first")
    shop.act(number, "cancel", refunded=True)
    shop.act(number, "pay", 202, reference="second", amount=100, separate=True)

    assert shop.act(number, "cancel", refunded=True)["stuck"] == ["paid_after_close"]
    assert shop.act(number, "cancel", refunded=200)["stuck"] == []


def test_cancelling_an_unpaid_order_closes_its_payment_and_late_money_is_a_case(shop):
    unpaid, late = shop.place_with_attempt(), shop.place_with_attempt()
    shop.gateway.pay(late)

    for number in (unpaid, late):
        assert shop.act(number, "cancel")["status"] == "closed"

    shop.until(unpaid, still_payable=False)
    assert not shop.gateway.pay(unpaid)
    shop.until(late, stuck=["paid_after_close"])


def test_a_new_price_kills_the_old_code(shop):
    number = shop.place_with_attempt()
    assert amend(shop, number, 409, amount=80)["code"] == "live_attempt"

    order = amend(shop, number, amount=80, replace_payments=True)

    assert (order["status"], order["amount"]) == ("pending", 80) and not shop.gateway.pay(number)
    assert shop.act(number, "payments", 409, provider="gw")["code"] == "attempt_closed"
    shop.gateway.open("second", 80, "USD")
    shop.act(number, "payments", 201, provider="gw", reference="second")
    pay(shop, "second")
    assert shop.order(number)["status"] == "paid"


def test_a_code_that_was_never_scanned_does_not_block_a_new_price_and_is_still_watched(shop):
    shop.act(shop.place_with_attempt(), "requery")  # the account has found a payment
    number = shop.place(payment={"provider": "gw"})

    assert amend(shop, number, amount=80, replace_payments=True)["amount"] == 80

    shop.gateway.open(number, 100, "USD")
    shop.gateway.pay(number)
    assert shop.act(number, "requery")["stuck"] == ["overpaid"]


def test_a_price_does_not_change_under_a_payment(shop):
    paid, processing = shop.place_with_attempt(), shop.place_with_attempt()
    shop.gateway.pay(paid)
    shop.gateway.set_state(processing, "processing")

    assert amend(shop, paid, 409, amount=80, replace_payments=True)["code"] == "already_paid"
    assert amend(shop, processing, 409, amount=80, replace_payments=True)["code"] == "live_attempt"
    assert [shop.order(number)["amount"] for number in (paid, processing)] == [100, 100]


def test_a_price_does_not_change_while_the_provider_is_silent(shop):
    number = shop.place_with_attempt()
    shop.gateway.stop()

    assert amend(shop, number, 502, amount=80, replace_payments=True)["code"] == "provider_unreachable"
    assert shop.order(number)["amount"] == 100


def test_a_change_that_is_refused_closes_no_payment(shop):
    shop.set_stock("MUG", 1)
    number = shop.place_with_attempt()

    assert amend(shop, number, 409, items=MUG, replace_payments=True)["code"] == "out_of_stock"

    shop.act(number, "requery")
    assert shop.gateway.pay(number)


def test_a_deadline_can_come_forward(shop):
    number, sooner = shop.place_with_attempt(), rfc3339(host_now() + 5 * MINUTE)

    assert amend(shop, number, deadline=sooner)["deadline"] == sooner
    amend(shop, number, deadline=rfc3339(host_now()))

    shop.until(number, status="closed")


def test_a_closed_reference_is_not_taken_again_after_reopening(shop):
    number = shop.place_with_attempt()
    shop.act(number, "close")
    shop.act(number, "reopen")

    assert shop.act(number, "payments", 409, provider="gw")["code"] == "attempt_closed"


def test_an_order_of_nothing_is_paid_at_once(shop):
    created = shop.ok("POST", "/orders", shop.new_order(amount=0, confirm_after_seconds=0), 201)
    after_coupon = amend(shop, shop.place(), amount=0)

    assert created["status"] == after_coupon["status"] == "paid"
    shop.until(created["number"], status="confirmed", stuck=[])


def test_cash_on_delivery_sells_the_stock_and_counts_the_money_later(shop):
    shop.set_stock("MUG", 5)
    number = shop.place_with_attempt(items=MUG)
    assert shop.act(number, "confirm", 409)["code"] == "not_paid"

    order = shop.act(number, "confirm", unpaid=True)

    assert (order["status"], order["balance"], order["paid_at"], order["stuck"]) == (
        "confirmed",
        100,
        None,
        [],
    )
    assert shop.stock("MUG") == (3, 0)
    shop.until(number, still_payable=False)
    assert shop.act(number, "pay", 202, reference="courier", amount=60)["stuck"] == ["amount_mismatch"]
    order = shop.act(number, "pay", reference="the rest")
    assert (order["status"], order["balance"], order["stuck"]) == ("confirmed", 0, []) and order["paid_at"]
    assert len(shop.events(number, "order.paid")) == 1 and shop.stock("MUG") == (3, 0)


def test_a_deposit_before_cash_on_delivery_is_no_case(shop):
    number = shop.place()
    shop.act(number, "pay", 202, reference="deposit", amount=30)

    order = shop.act(number, "confirm", unpaid=True)

    assert (order["balance"], order["stuck"]) == (70, [])
