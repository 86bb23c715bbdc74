"""What the shop reports with /pay and what a provider says come to the same, whichever is heard first."""

from contextlib import suppress
from datetime import timedelta
from itertools import cycle, permutations, product

import gevent
import pytest
from gevent.event import Event
from sqlalchemy import text, update

from tests.support.money import card, hear, open_cases_after_five_minutes, pay
from tests.support.waiting import eventually
from webapp.payments import reports
from webapp.payments.callbacks import record_callback
from webapp.payments.reports import Report
from webapp.providers.protocol import Answer, Money, State
from webapp.refusals import Refusal
from webapp.store.tables.orders import payments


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
HOUR = timedelta(hours=1)


def test_one_payment_counts_once_in_every_order_of_arrival_and_whatever_the_providers_clock(shop):
    says = [("transaction id", {}), ("attempt", {}), ("own id", {"provider": "GW"}), ("own id", {})]
    skews = cycle([None, -HOUR, timedelta(seconds=2), HOUR, timedelta()])
    wrong = {}
    for (name, body), amount, steps in product(says, AMOUNTS, permutations(["callback", "check", "report"])):
        number, payment = paid_unheard(shop)
        skew = next(skews)
        payment.paid_at = None if skew is None else payment.paid_at + skew
        for step in steps:
            shop.gateway.unanswered = {payment.reference} if step == "report" and amount else ()
            if step == "report":
                report(shop, number, name_for(name, number, payment), **body, **amount)
            elif step == "check":
                requery(shop, number)
            else:
                shop.notify(payment.reference)
        report(shop, number, name_for(name, number, payment), **body, **amount)
        cases = ["unclear_payment"] if (name, body) == ("own id", {}) else []
        if (end := (standing(shop, number), shop.order(number)["to_refund"])) != (("paid", 100, cases), 0):
            wrong[name, str(body), bool(amount), steps, skew] = end

    assert wrong == {}


def test_an_unclear_report_counts_once_until_a_person_or_the_shop_says_which_it_is(shop):
    for first, who, separate in product(["callback", "report"], ["person", "shop"], [False, True]):
        number = shop.place()
        steps = [lambda: card(shop, number, 100), lambda: report(shop, number, "r", amount=100)]  # noqa: B023
        for step in steps if first == "callback" else steps[::-1]:
            step()
        assert standing(shop, number) == ("paid", 100, ["unclear_payment"])
        assert shop.act(number, "confirm", 409)["code"] == "open_case"

        if who == "person":
            shop.act(number, "clarify", separate=separate)
        else:
            report(shop, number, "r", amount=100, **{"separate": True} if separate else {"provider": "gw"})
        report(shop, number, "r", amount=100)

        assert standing(shop, number) == (("paid", 200, ["overpaid"]) if separate else ("paid", 100, []))
        assert shop.act(number, "clarify", 409, separate=True)["code"] == "nothing_to_clarify"
        assert shop.act(number, "refund", 409)["code"] == ("no_provider" if separate else "nothing_to_refund")


def test_a_report_that_says_more_takes_the_payment_from_one_that_said_nothing(shop):
    for steps in permutations(["card", "vague", "clear"]):
        number = shop.place()
        for step in steps:
            if step == "card":
                card(shop, number, 100)
            else:
                report(shop, number, step, amount=100, **{"provider": "gw"} if step == "clear" else {})

        assert standing(shop, number) == ("paid", 200, ["overpaid"]), steps


def test_a_reference_with_another_amount_is_refused_and_a_request_id_tells_transfers_apart(shop):
    for says in ({}, {"separate": True}, {"provider": "gw"}):
        number = shop.place()
        for _ in range(2):
            shop.act(number, "pay", 202, reference="Bank transfer", amount=20, **says)
        for other in ({"amount": 30}, {}):
            refusal = shop.act(number, "pay", 409, reference="Bank transfer", **other, **says)
            assert refusal["code"] == "reference_reused"
        for id in "aab":
            report(shop, number, "Bank transfer", amount=20, separate=True, request_id=id)

        assert shop.order(number)["received"] == 60
    for bad in ({"provider": "nobody"}, {"provider": "gw", "separate": True}, {"request_id": "a"}):
        shop.act(number, "pay", 422, reference="r", **bad)


def test_a_providers_amount_replaces_that_of_the_report_that_stood_for_it(shop):
    number = shop.place()
    report(shop, number, "r", amount=100, provider="gw")
    card(shop, number, 60)
    report(shop, number, "r", amount=100, provider="gw")

    assert standing(shop, number) == ("paid", 60, ["amount_mismatch"])


def test_separate_money_is_further_money_whatever_its_reference(shop):
    for steps in permutations(["card", "transfer"]):
        number = shop.place()
        for step in steps * 2:
            if step == "card":
                card(shop, number, 60)
            else:
                report(shop, number, number, amount=40, separate=True)

        assert standing(shop, number) == ("paid", 100, [])


def test_a_report_that_the_first_release_matched_stays_matched(shop):
    number = shop.place()
    card(shop, number, 100)
    shop.database.write(lambda tx: tx.execute(update(payments).values(reported_as="own id")))  # all it stored

    for reference in ("own id", f"card {number}", "own id"):
        assert shop.act(number, "pay", reference=reference, amount=100)["received"] == 100


def test_refund_leaves_a_paid_order_what_its_provider_has_confirmed(shop):
    for paid, currency, reported in ((100, "USD", 100), (100, "USD", 60), (30, "USD", 100), (90, "EUR", 100)):
        number = shop.place()
        report(shop, number, "transfer", amount=reported, separate=True)
        card(shop, number, paid, currency)

        assert shop.order(number)["to_refund"] == 0
        assert shop.act(number, "refund", 409)["code"] == "no_provider"


@pytest.mark.parametrize("first", ["report", "callback"])
def test_a_report_and_a_callback_at_once_give_a_transaction_to_one_order(shop, first):
    if shop.database.file:
        pytest.skip("SQLite has one writer")
    owner, other = shop.place(), shop.place()
    account, has_looked, may_commit = shop.services.accounts["gw"], Event(), Event()
    work = {
        "report": lambda book: reports.count(book, book.lock_numbers([other])[other], Report("t1")),
        "callback": lambda book: record_callback(
            book, account.policy, [Answer(owner, State.PAID, Money("t1", 100, "USD"))]
        ),
    }

    def run(name):
        def held_up(book):
            work[name](book)
            if name == first:
                has_looked.set()
                may_commit.wait()

        with suppress(Refusal):
            shop.services.change(account.actor, held_up)

    def one_waits():
        with shop.database.read() as tx:
            return tx.execute(text("SELECT count(*) FROM pg_locks WHERE NOT granted")).scalar()

    ahead = gevent.spawn(run, first)
    has_looked.wait()
    behind = gevent.spawn(run, *work.keys() - {first})
    eventually(lambda: behind.dead or one_waits())
    may_commit.set()
    gevent.joinall([ahead, behind], raise_error=True)

    assert [shop.order(number)["received"] for number in (owner, other)] == [100, 0]


def test_one_payment_counts_once_though_its_attempt_is_registered_late(shop):
    outcomes = {}
    for name, steps in product(NAMES, permutations(["callback", "attempt", "report"])):
        number, payment = paid_unheard(shop, registered=False)
        for step in steps:
            if step == "report":
                report(shop, number, name_for(name, number, payment), provider="gw")
            elif step == "attempt":
                attempt = {"provider": "gw", "reference": payment.reference}
                assert shop.call("POST", f"/orders/{number}/payments", attempt).status in (201, 409)
            else:
                shop.notify(payment.reference)
        outcomes[name, steps] = standing(shop, number)

    assert {story: end for story, end in outcomes.items() if end != ("paid", 100, [])} == {}
    assert open_cases_after_five_minutes(shop) == []


@pytest.mark.parametrize("names", [("own id", "transaction id"), ("own id", "attempt")])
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
                report(shop, number, "own id", provider="gw")
            else:
                hear(shop, Answer(number, State.PAID, Money(f"{number} {step}", 100, "USD", paid_at=1)))

        assert standing(shop, number) == ("paid", 200, ["overpaid"]), steps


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


def test_a_report_is_not_taken_for_money_in_another_currency(shop):
    number, _ = paid_unheard(shop, 100, "EUR")

    report(shop, number, "transfer", amount=100)
    requery(shop, number)

    assert standing(shop, number) == ("paid", 100, ["overpaid"])


def test_a_report_that_may_be_money_that_has_gone_back_neither_pays_nor_lets_the_order_close(shop):
    number, payment = paid_unheard(shop)
    shop.notify(payment.reference)
    shop.act(number, "close", force=True)
    shop.call("POST", f"/orders/{number}/refund", {})
    shop.act(number, "reopen")

    assert shop.act(number, "pay", 202, reference="transfer")["stuck"] == ["unclear_payment"]
    shop.act(number, "close", 409)
    assert shop.act(number, "clarify", separate=True)["status"] == "paid"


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
    report(shop, number, "own id", provider="gw")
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
