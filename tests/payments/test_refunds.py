"""Money goes back once, whoever asks and however often."""

import gevent
import pytest
from sqlalchemy import update

from tests.support.money import hear, open_cases_after_five_minutes, paid_after_close, pay
from tests.support.waiting import eventually
from webapp.clock import DAY, HOUR
from webapp.providers.protocol import Answer, Money, RefundNotice, RefundState, State
from webapp.store.tables.orders import refunds

MUG = [{"sku": "mug", "quantity": 1}]


def test_a_double_click_refunds_once(shop):
    number = paid_after_close(shop)
    shop.gateway.latency = 0.05

    gevent.joinall([gevent.spawn(shop.act, number, "refund") for _ in range(5)], raise_error=True)

    assert len(shop.gateway.refunds) == 1


def test_an_unanswered_refund_keeps_its_id_and_only_a_refused_one_is_tried_anew(shop):
    number = paid_after_close(shop)
    shop.gateway.fault = "down"
    (first,) = shop.act(number, "refund", 202)["refunds"]
    shop.until(number, stuck=["refund_failed"])

    shop.gateway.refund_outcome, shop.gateway.fault = "failed", None
    eventually(lambda: shop.order(number)["refunds"][0]["state"] == "failed")
    assert list(shop.gateway.refunds) == [first["id"]]
    assert shop.order(number)["stuck"] == ["refund_failed"]
    assert shop.act(number, "refund", 409)["code"] == "refund_failed"

    shop.gateway.refund_outcome = "succeeded"
    order = shop.act(number, "refund")
    assert ([refund["state"] for refund in order["refunds"]], order["stuck"]) == (
        ["failed", "failed", "succeeded"],
        [],
    )


def test_a_refund_that_was_sent_before_a_restart_is_not_paid_again(open_shop, database_url):
    before = open_shop(database_url)
    number = paid_after_close(before)
    before.gateway.refund_outcome = "pending"
    before.act(number, "refund", 202)
    before.stop()
    before.gateway.settle_refund(*before.gateway.refunds, "succeeded")

    open_shop(database_url, gateway=before.gateway).until(number, refunded=100)
    assert len(before.gateway.refunds) == 1


@pytest.mark.parametrize("ending", ["it succeeds", "settled elsewhere"])
def test_a_refund_that_stays_pending_for_a_week_comes_before_a_person(open_shop, ending):
    shop = open_shop()
    number = paid_after_close(shop)
    shop.gateway.refund_outcome = "pending"
    assert shop.act(number, "refund", 202)["stuck"] == []

    earlier = update(refunds).values(requested_at=refunds.c.requested_at - 7 * DAY)
    shop.database.write(lambda tx: tx.execute(earlier))
    assert shop.act(number, "refund", 202)["stuck"] == ["refund_failed"]
    assert "after 7 days" in shop.ok("GET", "/cases")["cases"][0]["detail"]

    if ending == "it succeeds":
        shop.gateway.settle_refund(*shop.gateway.refunds, "succeeded")
        shop.act(number, "refund")
    else:
        shop.act(number, "settle", reference="bank transfer")
    assert len(shop.until(number, refunded=100, stuck=[])["refunds"]) == 1


def test_a_provider_that_has_paid_a_refund_that_we_still_await_is_not_called_unreachable(open_shop):
    shop = open_shop()
    number = paid_after_close(shop)
    shop.gateway.refund_outcome = "pending"
    shop.act(number, "refund", 202)
    # As after some hours, when it is seldom asked about.
    shop.database.write(lambda tx: tx.execute(update(refunds).values(due_at=tx.now + HOUR)))
    shop.gateway.settle_refund(*shop.gateway.refunds, "succeeded")
    shop.gateway.calls.clear()

    shop.act(number, "requery")

    assert shop.gateway.calls["/query"] == 1


def test_a_refund_that_a_callback_ends_keeps_nothing_of_an_earlier_error(open_shop):
    shop = open_shop()
    paid, refused = paid_after_close(shop), paid_after_close(shop)
    shop.gateway.fault = "down"
    endings = {
        paid: (RefundState.SUCCEEDED, None),
        refused: (RefundState.FAILED, "expired_or_canceled_card"),
    }
    ids = {number: shop.act(number, "refund", 202)["refunds"][0]["id"] for number in endings}

    for number, (state, detail) in endings.items():
        hear(
            shop, RefundNotice(shop.gateway.payments[number].transaction_id, ids[number], state, 100, detail)
        )

    assert shop.events(paid, "payment.refunded")[0]["data"].get("detail") is None
    assert [case["detail"] for case in shop.ok("GET", "/cases")["cases"]] == ["expired_or_canceled_card"]


def test_the_case_of_unmatched_money_shows_only_what_the_provider_still_holds(open_shop):
    shop = open_shop()
    payment = shop.gateway.open("nobody's", 100, "USD")
    shop.gateway.pay(payment.reference)

    for amount in (30, 50):  # before its case opens, and after
        shop.gateway.refund_in_dashboard(payment.reference, amount)
        shop.notify(payment.reference)
        (case,) = open_cases_after_five_minutes(shop)
        assert case["amount"] == payment.amount - payment.refunded


def test_forcing_a_paid_order_closed_makes_its_money_surplus(shop):
    shop.set_stock("mug", 1)
    number = shop.place_with_attempt(items=MUG)
    pay(shop, number)
    assert shop.act(number, "refund", 409)["code"] == "nothing_to_refund"

    assert shop.act(number, "close", force=True)["stuck"] == ["paid_after_close"]
    assert shop.act(number, "refund")["refunded"] == 100
    assert shop.stock("mug") == (1, 0)


@pytest.mark.parametrize("order_of_news", ["payment first", "refund first"])
def test_a_refund_in_the_providers_dashboard_enters_the_ledger_once(shop, order_of_news):
    number = shop.place_with_attempt()
    news = [
        Answer(number, State.PAID, Money("t1", 100, "USD")),
        RefundNotice("t1", "r1", RefundState.SUCCEEDED, 30),
    ]

    for item in (news if order_of_news == "payment first" else news[::-1]) * 2:
        hear(shop, item)

    order = shop.order(number)
    assert (order["received"], order["refunded"], order["stuck"]) == (100, 30, ["amount_mismatch"])


def test_a_running_total_of_refunds_is_entered_once_in_any_order(shop):
    number = shop.place_with_attempt()

    for total in (0, 50, 20, 50):
        hear(shop, Answer(number, State.PAID, Money("t1", 100, "USD"), refunded_total=total))
    assert shop.order(number)["refunded"] == 50

    hear(shop, Answer(number, State.CLOSED, closed_means_refunded=True))
    assert shop.order(number)["refunded"] == 100


def test_money_that_was_refunded_before_its_order_arrived_pays_nothing(shop):
    hear(shop, Answer("early", State.PAID, Money("t1", 100, "USD"), refunded_total=100))

    order = shop.order(shop.place(number="early"))

    assert (order["status"], order["received"], order["refunded"]) == ("pending", 100, 100)
