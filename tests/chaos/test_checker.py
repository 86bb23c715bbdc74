"""The chaos run's checker can fail, in each of its ways."""

import ast
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from chaos import checker, truth
from chaos.checker import Entry, Evidence, Row, Sale, Webhook
from chaos.truth import Shown, Truth, judge


@pytest.fixture
def evidence():
    """One order that closed at its deadline, as it should."""
    evidence = Evidence({"lamp": 5}, {"A": Sale("A", 100, "lamp", 2, deadline=10)})
    evidence.books["A"] = Entry("closed", 0, 0, 10.1)
    evidence.rows["A"] = Row("cancelled", agreed_to_close_at=10.15)
    evidence.available["lamp"] = 5
    evidence.webhooks["A"] = {Webhook(1, "order.closed", 10.2, "sweep")}
    evidence.orders["A"] = Shown("closed", 0, 0, ())
    evidence.stock["lamp"] = {"on_hand": 5, "held": 0}
    assert not any(checker.check(evidence).values())
    return evidence


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("lost", lambda e: e.orders.clear()),
        ("lost", lambda e: e.webhooks.clear()),
        ("lost", lambda e: e.orders.update(A=Shown("pending", 0, 0, ()))),
        ("early", lambda e: setattr(e.sales["A"], "deadline", 10.15)),
        ("early", lambda e: e.webhooks.update(A={Webhook(1, "order.closed", 9.999, "sweep")})),
        ("doubled", lambda e: e.webhooks["A"].add(Webhook(2, "order.closed", 11, "sweep"))),
        ("closed though paid", lambda e: setattr(e.sales["A"], "paid_in_time", True)),
        ("closed blind", lambda e: e.books.update(A=Entry("open", 0, 0, None))),
        ("money", lambda e: e.books.update(A=Entry("paid", 100, 0, None))),
        ("stock", lambda e: e.stock["lamp"].update(held=2)),
    ],
)
def test_it_notices(evidence, kind, spoil):
    spoil(evidence)
    assert checker.check(evidence)[kind]


def pay_the_shop(evidence):
    """The same order, had the shop taken its money and answered "paid"."""
    evidence.rows["A"] = Row("paid", taken=100)
    evidence.webhooks["A"] = {Webhook(1, "order.paid", 10.2, None), Webhook(2, "order.confirmed", 15, None)}
    evidence.orders["A"] = Shown("confirmed", 100, 0, ())
    evidence.stock["lamp"]["on_hand"] = evidence.available["lamp"] = 3


def pay_and_cancel(evidence):
    """The same, had the shop reported the money, and then cancelled the order and refunded it."""
    evidence.sales["A"].close_asked = evidence.sales["A"].undone = True
    evidence.rows["A"] = Row("cancelled", taken=100, refunded=100, reported=True)
    types = ("order.paid", "order.closed", "payment.refunded")
    evidence.webhooks["A"] = {Webhook(id, type, 9, "api") for id, type in enumerate(types)}
    evidence.orders["A"] = Shown("closed", 100, 100, ())


def abandon(evidence):
    """As it stands."""


def row(**changes):
    return lambda e: e.rows.update(A=replace(e.rows["A"], **changes))


def order(**changes):
    return lambda e: e.orders.update(A=e.orders["A"]._replace(**changes))


def sale(**changes):
    return lambda e: e.sales.update(A=replace(e.sales["A"], **changes))


def extend_after_the_payment_was_closed(evidence):
    sale(earlier_deadline=10, extended_at=10.5, deadline=20)(evidence)
    row(agreed_to_close_at=20.1)(evidence)
    evidence.webhooks["A"] = {Webhook(1, "order.closed", 20.2, "sweep")}


def hear_of_a_close(evidence):
    evidence.webhooks["A"].add(Webhook(9, "order.closed", 11, "sweep"))


@pytest.mark.parametrize(
    ("story", "spoil", "kind", "words"),
    [
        (abandon, row(status="paid"), "closed though paid", "the shop holds it as paid"),
        (pay_the_shop, hear_of_a_close, "closed though paid", "the shop holds it as paid"),
        (pay_the_shop, sale(told_closed=True), "closed though paid", "the shop holds it as paid"),
        (abandon, order(status="pending"), "open though cancelled", "pending with no case"),
        (abandon, order(status="paid"), "open though cancelled", "paid with no case"),
        (pay_the_shop, row(status="cancelled"), "open though cancelled", "confirmed with no case"),
        (abandon, row(status="unpaid"), "lost", "the shop still waits"),
        (pay_the_shop, row(status="unpaid"), "lost", "the shop still waits"),
        (abandon, row(kept_until=12), "early", "1.800 s early"),
        (abandon, row(agreed_to_close_at=9.9), "early", "the shop was asked"),
        (extend_after_the_payment_was_closed, sale(extended_at=10.05), "early", "its payment was closed"),
        (extend_after_the_payment_was_closed, sale(earlier_deadline=10.2), "early", "its payment was closed"),
        (abandon, row(agreed_to_close_at=10.05), "closed blind", "while its payment was open"),
        (pay_the_shop, order(received=200), "money", "200 in"),
        (pay_the_shop, order(received=0), "money", "0 in"),
        (pay_and_cancel, order(refunded=0), "money", "0 out"),
        (pay_and_cancel, order(refunded=200), "money", "200 out"),
        (pay_and_cancel, order(received=0, refunded=0), "money", "0 in"),
        (pay_and_cancel, sale(undone=False), "doubled", "after order.paid"),
        (abandon, lambda e: e.available.update(lamp=3), "stock", "the shop counts 3"),
        (pay_the_shop, lambda e: e.available.update(lamp=5), "stock", "the shop counts 5"),
    ],
)
def test_it_notices_what_disagrees_with_the_shop(evidence, story, spoil, kind, words):
    story(evidence)
    assert not any(checker.check(evidence).values())
    spoil(evidence)
    assert any(words in seen for seen in checker.check(evidence)[kind])


def test_a_cancelled_order_that_is_before_a_person_is_only_unfinished(evidence):
    evidence.orders["A"] = Shown("paid", 0, 0, ("shop_unreachable",))
    found = checker.check(evidence)
    assert found["lost"]
    assert not found["open though cancelled"]


def test_money_that_the_shop_gave_back_untold_may_be_unknown_but_not_half_known(evidence):
    evidence.rows["A"] = Row("cancelled", taken=100, refunded=100)
    assert not any(checker.check(evidence).values())
    evidence.orders["A"] = Shown("closed", 100, 0, ())
    assert checker.check(evidence)["money"]


@pytest.mark.parametrize(
    ("really", "order", "words"),
    [
        (Truth(100, 100), Shown("paid", 200, 0, ("overpaid",)), None),
        (Truth(100, 100), Shown("paid", 200, 0, ("on_hold",)), "shows 200 in"),
        (Truth(100, 200), Shown("confirmed", 100, 0, ()), "not 200 and 0"),
        (Truth(100, 100, given_back=100), Shown("paid", 200, 100, ("overpaid",)), "paid twice: the goods"),
        (Truth(100, 100, 100, returned=100), Shown("closed", 100, 200, ()), "paid twice: 200 back"),
        (Truth(100, 100, returned=40), Shown("confirmed", 100, 40, ()), None),
        (Truth(100, 100, charged_back=100), Shown("confirmed", 100, 0, ()), "not 100 and 100"),
        (Truth(100, 60), Shown("confirmed", 60, 0, ()), "for 60 of 100"),
        (Truth(100, 150), Shown("confirmed", 150, 0, ()), "150 out of pocket"),
        (Truth(100, 150, kept=50), Shown("confirmed", 150, 0, ()), None),
        (Truth(100, 30), Shown("closed", 30, 0, ()), "30 out of pocket"),
    ],
)
def test_money_is_held_against_the_truth(really, order, words):
    wrong = list(judge(really, order))
    assert any(words in each for each in wrong) if words else not wrong


@pytest.mark.parametrize("module", [checker, truth])
def test_it_shares_no_code_with_the_product(module):
    nodes = list(ast.walk(ast.parse(Path(module.__file__).read_text())))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert {name.partition(".")[0] for name in imported - {"chaos.truth"}} <= sys.stdlib_module_names
