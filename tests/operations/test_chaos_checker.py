"""The chaos run's checker can fail, in each of its ways."""

import ast
import sys
from pathlib import Path

import pytest

from chaos import checker
from chaos.checker import Entry, Evidence, Final, Sale, Webhook


@pytest.fixture
def evidence():
    """One order that closed at its deadline, as it should."""
    evidence = Evidence({"lamp": 5}, {"A": Sale("A", 100, "lamp", 2, deadline=10)})
    evidence.books["A"] = Entry("closed", 0, 0, 10.1)
    evidence.webhooks["A"] = {Webhook(1, "order.closed", 10.2, "sweep")}
    evidence.orders["A"] = Final("closed", 0, 0, ())
    evidence.stock["lamp"] = {"on_hand": 5, "held": 0}
    assert not any(checker.check(evidence).values())
    return evidence


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("lost", lambda e: e.orders.clear()),
        ("lost", lambda e: e.webhooks.clear()),
        ("lost", lambda e: e.orders.update(A=Final("pending", 0, 0, ()))),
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


def test_it_shares_no_code_with_the_product():
    nodes = list(ast.walk(ast.parse(Path(checker.__file__).read_text())))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names
