"""Money is counted once and shown, in whatever order its news arrives."""

import pytest
from sqlalchemy import update

from tests.providers.fakes import running
from tests.support.money import hear, open_cases_after_five_minutes, pay
from tests.support.shops import TESTER
from webapp.actions.orders import OrderActions
from webapp.providers.protocol import Answer, Money, RefundNotice, RefundState, State
from webapp.store.tables.orders import refunds
from webapp.verbs import lifecycle


@pytest.mark.parametrize("way_out", ["accept", "settle"])
def test_a_checkout_completed_for_nothing_is_not_closed_but_put_before_a_person(shop, way_out):
    shop.gateway.before = lambda path, reference: shop.gateway.pay(reference, 0)
    number = shop.place_with_attempt(timeout_seconds=0.1)

    assert shop.until(number, stuck=["amount_mismatch"])["status"] == "pending"
    assert shop.act(number, "close", 409)["code"] == "amount_mismatch"
    order = shop.act(number, way_out, **({"reference": "coupon"} if way_out == "settle" else {}))
    assert (order["status"], order["stuck"]) == ("paid", [])


def test_the_attempt_that_paid_an_order_is_not_too_late_to_register(shop):
    number = shop.place()
    shop.gateway.open(number, 100, "USD")
    pay(shop, number)

    for status in (201, 200):
        order = shop.act(number, "payments", status, provider="gw")

    assert (order["status"], order["received"], order["payments"][0]["state"]) == ("paid", 100, "paid")


def test_an_attempt_that_came_too_late_is_a_repeat_once_the_order_is_reopened(shop):
    number = shop.place()
    shop.act(number, "close")
    shop.act(number, "payments", 409, provider="gw")
    shop.act(number, "reopen")

    assert shop.act(number, "payments", provider="gw")["status"] == "pending"


def test_a_report_that_is_repeated_before_the_first_was_counted_counts_once(shop):
    number = shop.place_with_attempt()
    shop.gateway.pay(number)
    cut_short = OrderActions(shop.services, TESTER, {number: None})
    cut_short.apply(lambda book, order: lifecycle.ask_before_counting(book, order))
    shop.until(number, status="paid")

    assert shop.act(number, "pay", reference="the shop's own id", provider="gw")["received"] == 100
    assert shop.act(number, "pay", 202, reference="a transfer")["received"] == 200


def test_a_report_that_has_been_counted_holds_up_no_close(shop):
    number = shop.place_with_attempt()
    shop.act(number, "pay", 202, reference="deposit", amount=60)
    shop.act(number, "settle", reference="given back", outcome="returned")

    assert shop.act(number, "close")["status"] == "closed"


def test_a_refund_that_is_heard_of_ahead_of_a_reported_payment_is_entered(shop):
    number = shop.place()
    shop.act(number, "pay", reference="t1")
    refund = RefundNotice("t1", "r1", RefundState.SUCCEEDED, 30)

    for news in (refund, Answer(number, State.PAID, Money("t1", 100, "USD")), refund):
        hear(shop, news)

    order = shop.order(number)
    assert (order["received"], order["refunded"], order["stuck"]) == (100, 30, ["amount_mismatch"])


def test_a_refund_that_was_stored_blind_to_its_payment_is_entered_with_the_next_news(shop):
    number = shop.place()
    refund = RefundNotice("t1", "r1", RefundState.SUCCEEDED, 30)
    hear(shop, refund)
    # As if it had not been committed yet when the payment was stored.
    shop.database.write(lambda tx: tx.execute(update(refunds).values(payment_id="unseen")))
    hear(shop, Answer(number, State.PAID, Money("t1", 100, "USD")))
    shop.database.write(lambda tx: tx.execute(update(refunds).values(payment_id="gw:t1")))

    hear(shop, refund)

    order = shop.order(number)
    assert (order["refunded"], order["stuck"]) == (30, ["amount_mismatch"])


def test_unmatched_money_that_was_settled_elsewhere_pays_no_later_order(shop):
    shop.gateway.open("stray", 100, "USD")
    pay(shop, "stray")
    (case,) = open_cases_after_five_minutes(shop)
    shop.ok("POST", f"/cases/{case['id']}/settle", {"reference": "given back"})

    order = shop.order(shop.place(number="stray"))

    assert (order["status"], order["received"], order["refunded"]) == ("pending", 100, 100)


def test_news_of_money_that_overtook_the_news_of_its_release_is_checked(open_shop):
    with running("stripe") as fake:
        shop = open_shop(providers={"gw": fake.settings()})
        intent = fake.new_reference()
        fake.open(intent, 100, "USD")
        number = shop.place(payment={"provider": "gw", "reference": intent})
        shop.act(number, "close")

        hear(shop, Answer(intent, State.PAID, Money(intent, 100, "USD")))

        shop.until(number, received=100, refunded=100, stuck=[])
