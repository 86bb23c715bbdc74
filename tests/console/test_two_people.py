"""For each pair of actions on one order, in both orders, each person is told the true result."""

from itertools import count, product

import pytest
from gevent.event import Event

from tests.console.pairs import (
    Person,
    Verdict,
    one_after_the_other,
    while_the_provider_is_slow,
    while_the_shop_is_slow,
)
from tests.support.asked_shop import AskedShop
from tests.support.money import hear, pay
from webapp.actions.orders import OrderActions
from webapp.clock import DAY
from webapp.orders import transitions
from webapp.providers.protocol import Cause, RefundNotice, RefundState
from webapp.store.tables.orders import refunds
from webapp.verbs import holding


def unpaid(shop, number):
    pass


def paid_unheard(shop, number):
    shop.gateway.pay(number)


def short_unheard(shop, number):
    shop.gateway.pay(number, 60)


def held(shop, number):
    pay(shop, number)
    shop.act(number, "hold")


def short(shop, number):
    """And the buyer has begun another payment, which a close must wait for."""
    pay(shop, number, 60)
    shop.gateway.open(f"{number}-rest", 40, "USD")
    shop.ok("POST", f"/orders/{number}/payments", {"provider": "gw", "reference": f"{number}-rest"}, 201)


def late(shop, number):
    shop.act(number, "close")
    shop.gateway.set_state(number, "paid")
    shop.notify(number)


def overpaid(shop, number):
    pay(shop, number, 150)


def reported_twice(shop, number):
    pay(shop, number)
    shop.act(number, "pay", 202, reference=f"cash-{number}", amount=100, separate=True)


def unclear(shop, number):
    pay(shop, number)
    shop.act(number, "pay", 202, reference=f"own-{number}", amount=100)


def disputed(shop, number):
    pay(shop, number)
    transaction = shop.gateway.payments[number].transaction_id
    hear(shop, RefundNotice(transaction, f"du_{number}", RefundState.PENDING, 100, cause=Cause.DISPUTE))


def refund_in_doubt(shop, number):
    """The provider has called it pending for over a week."""
    late(shop, number)
    shop.gateway.refund_outcome = "pending"
    shop.call("POST", f"/orders/{number}/refund", {})
    shop.gateway.refund_outcome = "succeeded"
    long_ago = refunds.update().where(refunds.c.state == "pending")
    shop.database.write(lambda tx: tx.execute(long_ago.values(requested_at=tx.now - 8 * DAY)))
    shop.call("POST", f"/orders/{number}/refund", {})
    shop.until(number, stuck=["refund_failed"])


# How the order stands; the actions that apply; and the provider's calls that those wait for.
SITUATIONS = [
    (
        unpaid,
        "close force_close extend requery mark_paid confirm_unpaid cancel",
        [("close", "/query"), ("close", "/close"), ("requery", "/query")],
    ),
    (paid_unheard, "close extend mark_paid force_close", [("close", "/query")]),
    (short_unheard, "close extend requery", [("close", "/query")]),
    (pay, "confirm force_confirm hold force_close cancel", [("confirm", "/query")]),
    (held, "hold release force_close requery", [("requery", "/query")]),
    (short, "refund returned accept keep mark_paid move extend", [("refund", "/refund"), ("keep", "/query")]),
    (late, "reopen refund returned keep move", [("refund", "/refund")]),
    (overpaid, "refund accept hold cancel", [("refund", "/refund")]),
    (reported_twice, "never_came returned accept", []),
    (unclear, "same_payment another_payment", []),
    (disputed, "acknowledge hold", []),
    (refund_in_doubt, "refund_arrived returned requery", []),
]


class Office:
    def __init__(self, shop, monkeypatch):
        self.shop, self.ada, self.bo = shop, Person(shop, "Ada"), Person(shop, "Bo")
        self.numbers, self.someone_waits = count(10_000), Event()
        self.asked = None
        wait = OrderActions._wait

        def wait_noticed(actions, results, finished):
            if not all(isinstance(each, Exception) or finished(each) for each in results.values()):
                self.someone_waits.set()
            return wait(actions, results, finished)

        monkeypatch.setattr(OrderActions, "_wait", wait_noticed)

    def untruths(self, situation, first, second, slow_call=None):
        shop, reported = self.shop, situation in (reported_twice, unclear)
        number = shop.place_with_attempt(number=f"N{next(self.numbers)}", metadata={"reported": reported})
        other_order = shop.place() if "move" in (first, second) else ""
        situation(shop, number)
        before = shop.order(number)
        self.ada.open(first, number, other_order)
        self.bo.open(second, number, other_order)
        if slow_call == "the shop":
            presses = while_the_shop_is_slow(self.ada, self.bo, self.asked, self.someone_waits)
        elif slow_call:
            presses = while_the_provider_is_slow(self.ada, self.bo, slow_call, self.someone_waits)
        else:
            presses = one_after_the_other(self.ada, self.bo)
        case = f"{situation.__name__}: {first}, {second}, {slow_call}"
        said = [press.said for press in presses]
        verdict = Verdict(shop, before, other_order, presses)
        untruths = [*verdict.untruths(), *(verdict.against_the_shop(self.asked) if self.asked else ())]
        return [(case, untruth, said) for untruth in untruths]


@pytest.fixture
def office(open_shop, monkeypatch):
    return Office(open_shop(), monkeypatch)


def test_each_is_told_the_truth_when_the_second_dialog_was_opened_first(office):
    assert [
        untruth
        for situation, actions, _ in SITUATIONS
        for first, second in product(actions.split(), repeat=2)
        for untruth in office.untruths(situation, first, second)
    ] == []


def test_each_is_told_the_truth_while_the_provider_is_slow(office):
    assert [
        untruth
        for situation, actions, slow in SITUATIONS
        for (first, call), second in product(slow, actions.split())
        for untruth in office.untruths(situation, first, second, call)
    ] == []


def test_each_is_told_the_truth_while_the_shop_is_slow(office, receiver):
    office.asked = AskedShop(receiver, office.shop)

    def kept_open(shop, number):
        office.asked.answers[number] = {"state": "open", "deadline": shop.order(number)["deadline"]}

    assert [
        untruth
        for situation, second in product((unpaid, kept_open), SITUATIONS[0][1].split())
        for untruth in office.untruths(situation, "close", second, "the shop")
    ] == []


def test_the_verdict_finds_a_change_that_does_not_count_and_a_false_message(office, monkeypatch):
    def found(*case):
        return [untruth for _, untruth, _ in office.untruths(*case)]

    def hold_unnoticed(book, order, reason):
        hold(book, order, reason)
        order.version -= 1

    hold = holding.hold
    monkeypatch.setattr(holding, "hold", hold_unnoticed)
    assert "Bo's old dialog was not refused in Ada's name" in found(held, "hold", "release")

    monkeypatch.setattr("webapp.actions.orders.why_not_closed", lambda order: None)
    assert "Ada was told that it closes, and it has not" in found(unpaid, "close", "extend", "/query")

    monkeypatch.setattr(transitions, "keep_open", lambda *_, **__: None)
    assert "the deadline moved by 0.0 s" in found(unpaid, "extend", "requery")
