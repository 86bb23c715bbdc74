"""What the shop reports with /pay and what a provider says come to the same, whichever is heard first."""

from itertools import permutations, product

import pytest

from tests.support.money import hear, open_cases_after_five_minutes, pay
from tests.support.waiting import eventually
from webapp.actions.orders import OrderActions, only
from webapp.orders.model import Actor
from webapp.providers.protocol import Answer, Money, State


def standing(shop, number):
    order = shop.order(number)
    return order["status"], order["received"], order["stuck"]


def report(shop, number, reference, **body):
    response = shop.call("POST", f"/orders/{number}/pay", {"reference": reference, **body})
    assert response.status in (200, 202), response.data


def requery(shop, number):
    eventually(lambda: shop.call("POST", f"/orders/{number}/requery", {}).status == 200)


def paid_unheard(shop, amount=100, currency="USD", *, registered=True):
    """An order and its payment, which the buyer has made and Orderwatch has not heard of."""
    number = shop.place()
    payment = shop.gateway.open(f"attempt-{number}", amount, currency)
    if registered:
        shop.act(number, "payments", 201, provider="gw", reference=payment.reference)
    shop.gateway.pay(payment.reference)
    return number, payment


def name_for(name, number, payment):
    names = {"transaction id": payment.transaction_id, "attempt": payment.reference, "order number": number}
    return names.get(name, f"{name} {number}")


NAMES = ["transaction id", "attempt", "order number", "own id"]
AMOUNTS = [{}, {"amount": 100}]


@pytest.mark.parametrize("provider", ["answers", "is silent to the report", "is silent and gives no dates"])
def test_one_payment_counts_once_in_every_order_of_arrival(shop, provider):
    outcomes = {}
    for name, amount, steps in product(NAMES, AMOUNTS, permutations(["callback", "check", "report"])):
        number, payment = paid_unheard(shop)
        if "no dates" in provider:
            payment.paid_at = None
        for step in steps:
            shop.gateway.unanswered = {payment.reference} if step == "report" and "silent" in provider else ()
            if step == "report":
                report(shop, number, name_for(name, number, payment), **amount)
            elif step == "check":
                requery(shop, number)
            else:
                shop.notify(payment.reference)
        outcomes[name, bool(amount), steps] = standing(shop, number)

    assert {story: end for story, end in outcomes.items() if end != ("paid", 100, [])} == {}


def test_one_payment_counts_once_though_its_attempt_is_registered_late(shop):
    outcomes = {}
    for name, steps in product(NAMES, permutations(["callback", "attempt", "report"])):
        number, payment = paid_unheard(shop, registered=False)
        for step in steps:
            if step == "report":
                report(shop, number, name_for(name, number, payment))
            elif step == "attempt":
                attempt = {"provider": "gw", "reference": payment.reference}
                assert shop.call("POST", f"/orders/{number}/payments", attempt).status in (201, 409)
            else:
                shop.notify(payment.reference)
        outcomes[name, steps] = standing(shop, number)

    assert {story: end for story, end in outcomes.items() if end != ("paid", 100, [])} == {}
    assert open_cases_after_five_minutes(shop) == []


@pytest.mark.parametrize(
    "names", [("own id", "transfer"), ("own id", "transaction id"), ("own id", "attempt")]
)
def test_two_reports_are_two_payments_in_every_order_of_arrival(shop, names):
    for steps in permutations(["callback", *names]):
        number, payment = paid_unheard(shop)
        for step in steps * 2:
            if step == "callback":
                shop.notify(payment.reference)
            else:
                report(shop, number, name_for(step, number, payment))

        assert standing(shop, number) == ("paid", 200, ["overpaid"]), steps


def test_two_names_of_one_payment_count_once_though_the_provider_was_silent(shop):
    number, payment = paid_unheard(shop)
    shop.gateway.unanswered = {payment.reference}
    report(shop, number, payment.transaction_id)
    report(shop, number, payment.reference)

    shop.notify(payment.reference)

    assert standing(shop, number) == ("paid", 100, [])


def test_a_report_hides_no_second_transaction(shop):
    for steps in permutations(["t1", "t2", "report"]):
        number = shop.place()
        for step in steps:
            if step == "report":
                report(shop, number, "own id")
            else:
                hear(shop, Answer(number, State.PAID, Money(f"{number} {step}", 100, "USD", paid_at=1)))

        assert standing(shop, number) == ("paid", 200, ["overpaid"]), steps


@pytest.mark.parametrize("paid_at", [None, 1])
def test_a_payment_that_its_provider_denied_after_the_report_is_further_money(shop, paid_at):
    number = shop.place_with_attempt()
    shop.gateway.refuse_close = True
    report(shop, number, "transfer")
    requery(shop, number)
    shop.gateway.unanswered.add(number)
    shop.act(number, "requery", 502)

    hear(shop, Answer(number, State.PAID, Money("t1", 100, "USD", paid_at)))

    assert standing(shop, number) == ("paid", 200, ["overpaid"])


@pytest.mark.parametrize("first", ["callback", "report"])
def test_money_that_is_reported_as_separate_is_never_taken_for_a_providers(shop, first):
    number, payment = paid_unheard(shop, 50)
    shop.gateway.unanswered = {payment.reference}
    if first == "callback":
        shop.notify(payment.reference)

    for _ in range(2):
        report(shop, number, "transfer", amount=50, separate=True)
        shop.notify(payment.reference)

    assert standing(shop, number) == ("paid", 100, [])


def test_a_person_who_sees_a_payment_and_records_another_means_further_money(shop):
    number, payment = paid_unheard(shop, 50)
    shop.notify(payment.reference)

    order = only(OrderActions(shop.services, Actor("user:Ada"), {number: None}).pay("transfer", 50))

    assert (order.status, order.received) == ("paid", 100)


def test_a_report_is_not_taken_for_money_in_another_currency(shop):
    number, _ = paid_unheard(shop, 100, "EUR")

    report(shop, number, "transfer", amount=100)
    requery(shop, number)

    assert standing(shop, number) == ("paid", 100, ["overpaid"])


def test_a_report_is_not_taken_for_money_that_has_gone_back(shop):
    number, payment = paid_unheard(shop)
    shop.notify(payment.reference)
    shop.act(number, "close", force=True)
    shop.call("POST", f"/orders/{number}/refund", {})
    shop.act(number, "reopen")

    assert shop.act(number, "pay", reference="transfer")["status"] == "paid"


@pytest.mark.parametrize("has_attempt", [False, True])
def test_another_orders_transaction_is_refused(shop, has_attempt):
    first, payment = paid_unheard(shop)
    shop.notify(payment.reference)
    second = shop.place_with_attempt() if has_attempt else shop.place()
    before = shop.order(second)

    refusal = shop.act(second, "pay", 409, reference=payment.transaction_id)

    assert refusal["code"] == "transaction_taken"
    assert f"order {first}" in refusal["detail"]
    assert shop.order(second) == before


@pytest.mark.parametrize("first", ["callback", "report"])
def test_unmatched_money_that_a_report_names_counts_for_what_it_is_and_for_one_order(shop, first):
    number, payment = paid_unheard(shop, 60, registered=False)
    if first == "callback":
        shop.notify(payment.reference)
    report(shop, number, payment.transaction_id)
    shop.notify(payment.reference)

    assert standing(shop, number)[1:] == (60, ["amount_mismatch"])
    assert [case["number"] for case in open_cases_after_five_minutes(shop)] == [number]
    shop.act(shop.place(), "pay", 409, reference=payment.transaction_id)


@pytest.mark.parametrize("status", ["paid", "confirmed"])
@pytest.mark.parametrize("registered", [True, False])
def test_a_report_of_what_turns_out_to_be_another_orders_transaction_stops_counting(shop, registered, status):
    owner, payment = paid_unheard(shop, registered=registered)
    other = shop.place()
    if not registered:
        report(shop, owner, payment.transaction_id)
    report(shop, other, payment.transaction_id)
    if status == "confirmed":
        shop.act(other, "confirm")

    for _ in range(2):
        shop.notify(payment.reference)

    assert standing(shop, owner) == ("paid", 100, [])
    assert standing(shop, other) == (status, 0, ["amount_mismatch"])
    assert [event["data"]["belongs_to"] for event in shop.events(other, "payment.withdrawn")] == [owner]
    assert shop.act(other, "accept")["stuck"] == []


def test_a_confirmed_order_that_got_less_than_was_reported_comes_before_a_person(shop):
    number = shop.place()
    report(shop, number, "t1")
    shop.act(number, "confirm")

    hear(shop, Answer(number, State.PAID, Money("t1", 60, "USD")))

    assert standing(shop, number) == ("confirmed", 60, ["amount_mismatch"])


def test_attaching_the_payment_that_the_shop_reported_counts_it_once(shop):
    number = shop.place()
    shop.gateway.open("stray", 100, "USD")
    pay(shop, "stray")
    report(shop, number, "own id")
    (case,) = open_cases_after_five_minutes(shop)

    shop.ok("POST", f"/cases/{case['id']}/attach", {"number": number})

    assert standing(shop, number) == ("paid", 100, [])


def test_one_bank_transfer_may_pay_two_orders(shop):
    for _ in range(2):
        assert shop.act(shop.place(), "pay", reference="transfer 17")["status"] == "paid"


@pytest.mark.parametrize(("unmatched", "expected"), [(True, 160), (False, 100)])
def test_a_report_that_was_taken_for_the_wrong_payment_never_counts_beside_its_own(shop, unmatched, expected):
    number = shop.place()
    hear(shop, Answer(number, State.PAID, Money("t1", 100, "USD")))
    report(shop, number, "t2")
    hear(shop, Answer("stray" if unmatched else shop.place(), State.PAID, Money("t2", 60, "USD")))

    report(shop, number, "t1")

    assert shop.order(number)["received"] == expected
    assert "unmatched_payment" not in [case["reason"] for case in open_cases_after_five_minutes(shop)]
