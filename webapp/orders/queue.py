"""The stuck queue: open cases, by money at risk and then by age."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, distinct, func, or_, select

from webapp.orders import listing
from webapp.orders.model import Case, FullOrder, Payment, Refusal
from webapp.orders.paging import read_cursor, write_cursor
from webapp.orders.records import CASES, PAYMENTS
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.orders import case_is_open, cases, payments


class Entry(NamedTuple):
    case: Case
    order: FullOrder | None
    payment: Payment | None  # of a case without an order


class Page(NamedTuple):
    entries: list[Entry]
    next_cursor: str | None


class Risk(NamedTuple):
    reason: str
    currency: str
    cases: int
    amount: int


def page(
    tx: Transaction, limit: int, cursor: str | None = None, conditions: Sequence[ColumnElement[bool]] = ()
) -> Page:
    statement = CASES.select.where(case_is_open, *conditions)
    if cursor:
        amount, id = read_cursor(cursor)
        statement = statement.where(cases.c.amount <= amount, or_(cases.c.amount < amount, cases.c.id > id))
    found = CASES.load(tx, statement.order_by(cases.c.amount.desc(), cases.c.id).limit(limit + 1))
    shown = found[:limit]
    next_cursor = write_cursor(shown[-1].amount, shown[-1].id or 0) if len(found) > limit else None
    return Page(entries(tx, shown), next_cursor)


def with_reason(reason: str | None) -> list[ColumnElement[bool]]:
    return [cases.c.reason == reason] if reason else []


def with_owner(owner: str | None) -> list[ColumnElement[bool]]:
    """None stands for the cases that nobody owns."""
    return [cases.c.owner == owner]


def get(tx: Transaction, case_id: int) -> Entry:
    for entry in entries(tx, CASES.load(tx, CASES.select.where(cases.c.id == case_id))):
        return entry
    raise Refusal("not_found", "There is no such case.")


def entries(tx: Transaction, found: Sequence[Case]) -> list[Entry]:
    orders = listing.by_id(tx, {case.order_id for case in found if case.order_id})
    of_cases = among(payments.c.id, [case.payment_id for case in found if case.payment_id])
    strays = {payment.id: payment for payment in PAYMENTS.load(tx, PAYMENTS.select.where(of_cases))}
    return [Entry(case, orders.get(case.order_id or 0), strays.get(case.payment_id or "")) for case in found]


def at_risk(tx: Transaction) -> list[Risk]:
    sums = select(cases.c.reason, cases.c.currency, func.count(), func.sum(cases.c.amount)).where(
        case_is_open
    )
    rows = tx.execute(
        sums.group_by(cases.c.reason, cases.c.currency).order_by(cases.c.reason, cases.c.currency)
    )
    return [Risk(reason, currency, count, int(amount)) for reason, currency, count, amount in rows]


def count(tx: Transaction) -> tuple[int, int]:
    """Orders with an open case, and open cases (those without an order too)."""
    stuck, open_cases = tx.execute(
        select(func.count(distinct(cases.c.order_id)), func.count()).where(case_is_open)
    ).one()
    return stuck, open_cases


def open_count(tx: Transaction, reason: str | None = None) -> int:
    return int(tx.execute(select(func.count()).where(case_is_open, *with_reason(reason))).scalar_one())


def open_by_reason(tx: Transaction) -> dict[str, int]:
    counts = select(cases.c.reason, func.count()).where(case_is_open).group_by(cases.c.reason)
    return dict(tx.execute(counts).all())
