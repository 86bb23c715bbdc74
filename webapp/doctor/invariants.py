"""What must hold of the stored data at every moment. Each query lists what breaks one rule."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Table, case, exists, func, or_, select, union_all

from webapp.doctor.findings import Finding, fault, ok
from webapp.orders import case_counts, tallies
from webapp.orders.model import HOLDING, OPEN, Status
from webapp.orders.records import CASES
from webapp.orders.transitions import STATUS_TALLY, TRIGGERS
from webapp.providers.protocol import RefundState
from webapp.store.database import Transaction
from webapp.store.tables.deleted import deleted_orders
from webapp.store.tables.orders import (
    attempts,
    case_is_open,
    cases,
    events,
    holds,
    orders,
    payments,
    questions,
    refunds,
)
from webapp.store.tables.orders import stock as levels

MOST_NAMED = 5
RESTORE = "If nobody edited the database by hand, keep a copy of it and report a bug."


class Invariant(NamedTuple):
    rule: str
    offenders: Select[*tuple[Any, ...]]
    remedy: str


def _has(table: Table, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(table.c.order_id == orders.c.id, *conditions)


def _orders(*conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    return select(orders.c.number).where(*conditions)


def _uneven_stock() -> Select[*tuple[Any, ...]]:
    sides = union_all(select(holds.c.sku, holds.c.quantity), select(levels.c.sku, -levels.c.held)).subquery()
    return select(sides.c.sku).group_by(sides.c.sku).having(func.sum(sides.c.quantity) != 0)


def _stale_holds() -> Select[*tuple[Any, ...]]:
    holders = select(func.coalesce(orders.c.number, holds.c.sku)).distinct()
    joined = holders.select_from(holds.outerjoin(orders, orders.c.id == holds.c.order_id))
    return joined.where(or_(orders.c.id.is_(None), orders.c.status.not_in(sorted(HOLDING))))


def _unrecorded_statuses() -> Select[*tuple[Any, ...]]:
    def times(type: str) -> ColumnElement[int]:
        return func.count(case((events.c.type == f"order.{type}", 1)))

    def being(*statuses: Status) -> ColumnElement[int]:
        return case((orders.c.status.in_(statuses), 1), else_=0)

    # One that was confirmed for cash on delivery is paid only when its money comes.
    paid_and_confirmed = (orders.c.status == Status.CONFIRMED) & orders.c.paid_at.is_not(None)
    is_paid = case((or_(orders.c.status == Status.PAID, paid_and_confirmed), 1), else_=0)
    wrong = or_(
        times("created") != 1,
        times("closing") < being(Status.CLOSING),
        times("paid") < is_paid,
        times("paid") > is_paid + times("closed"),  # a paid order may be cancelled
        times("confirmed") < being(Status.CONFIRMED),
        times("confirmed") > being(Status.CONFIRMED) + times("closed"),
        times("closed") - times("reopened") != being(Status.CLOSED),
    )
    joined = select(orders.c.number).outerjoin(events, events.c.order_id == orders.c.id)
    return joined.group_by(orders.c.id).having(wrong)


def _forgotten() -> Select[*tuple[Any, ...]]:
    no_call = ~_has(attempts, attempts.c.due_at.is_not(None)) & ~_has(
        questions, questions.c.due_at.is_not(None)
    )
    unwatched = orders.c.close_due_at.is_(None) & or_(orders.c.close_wanted_at.is_(None), no_call)
    unconfirmable = (orders.c.status == Status.PAID) & orders.c.confirm_due_at.is_(None) & no_call
    return _orders(or_(orders.c.status.in_(OPEN) & unwatched, unconfirmable), ~_has(cases, case_is_open))


def _unexplained_money() -> Select[*tuple[Any, ...]]:
    standing = (refunds.c.payment_id == payments.c.id, refunds.c.state != RefundState.FAILED)
    returned = select(func.coalesce(func.sum(refunds.c.amount), 0)).where(*standing).scalar_subquery()
    keeps_money = _has(payments, payments.c.amount > returned)
    return _orders(orders.c.status == Status.CLOSED, keeps_money, ~_has(cases, case_is_open))


INVARIANTS = [
    Invariant(
        "Each SKU's held count is the sum of its holds",
        _uneven_stock(),
        f"Set stock.held to the sum of holds.quantity for these SKUs. {RESTORE}",
    ),
    Invariant(
        "Only open or paid orders hold stock",
        _stale_holds(),
        f"Delete their rows in holds, and lower stock.held by as much. {RESTORE}",
    ),
    Invariant(
        "Each status has its event, once",
        _unrecorded_statuses(),
        f"Compare these orders with the shop's records, which may have missed a webhook. {RESTORE}",
    ),
    Invariant(
        "Every unsettled order has a timer, a provider call, a question to the shop or a case",
        _forgotten(),
        "Re-query these orders, which sets their timers again.",
    ),
    Invariant(
        "No timer closed an order before its deadline",
        _orders(orders.c.closed_at < orders.c.deadline, orders.c.close_source.in_(TRIGGERS)),
        "Reopen these orders, and check that the database's clock has not been set back.",
    ),
    Invariant(
        "A closed order that has money has a case",
        _unexplained_money(),
        "Re-query these orders, which opens the case; then reopen or refund them.",
    ),
]


def check(tx: Transaction) -> Iterator[Finding]:
    """The transaction is one snapshot, so a busy server cannot make a rule seem broken."""
    for rule, offenders, remedy in INVARIANTS:
        names = tx.execute(offenders).scalars().all()
        more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
        yield (
            fault(f"{rule}: not so for {', '.join(names[:MOST_NAMED])}{more}", remedy) if names else ok(rule)
        )
    yield _check_tallies(tx)


def _check_tallies(tx: Transaction) -> Finding:
    rule, totals = "The running counts equal the real ones", tallies.totals(tx)
    ever = union_all(select(orders.c.status), select(deleted_orders.c.status)).subquery()
    real = dict(tx.execute(select(ever.c.status, func.count()).group_by(ever.c.status)).all())
    right = case_counts.of(CASES.load(tx, CASES.select.where(case_is_open)))
    right.update({name: real.get(status, 0) for status, name in STATUS_TALLY.items()})
    names = dict.fromkeys([*right, *(name for name in totals if name.startswith(tallies.ONLY_IN_TOTAL))])
    wrong = [f"{name} is {totals[name]}, not {right[name]}" for name in names if totals[name] != right[name]]
    remedy = f"Correct these rows of tallies, where period is 0, by the difference. {RESTORE}"
    return fault(f"{rule}: {'; '.join(wrong)}", remedy) if wrong else ok(rule)
