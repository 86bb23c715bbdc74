"""The stuck queue: open cases, by money at risk if they are all in one currency, else by age."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, distinct, func, or_, select

from webapp.orders.model import Case, CustomersOrder, Payment
from webapp.orders.reasons import Reason
from webapp.orders.records import CASES, CUSTOMERS_ORDERS, PAYMENTS, load_records
from webapp.queries.paging import read_cursor, write_cursor
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.orders import attempts, case_is_open, cases, orders, payments


class Entry(NamedTuple):
    case: Case
    order: CustomersOrder | None
    payment: Payment | None  # of a case without an order


class Page(NamedTuple):
    entries: list[Entry]
    next_cursor: str | None
    oldest_first: bool


class Risk(NamedTuple):
    reason: str
    currency: str
    cases: int
    amount: int


def page(
    tx: Transaction, limit: int, cursor: str | None = None, conditions: Sequence[ColumnElement[bool]] = ()
) -> Page:
    statement = CASES.select.where(case_is_open, *conditions)
    # With no exchange rates, amounts in different currencies cannot be ranked. A cursor keeps its order.
    oldest_first = read_cursor(cursor)[0] < 0 if cursor else _in_several_currencies(tx, conditions)
    rank = -cases.c.opened_at if oldest_first else cases.c.amount
    if cursor:
        key, id = read_cursor(cursor)
        statement = statement.where(rank <= key, or_(rank < key, cases.c.id > id))
    found = CASES.load(tx, statement.order_by(rank.desc(), cases.c.id).limit(limit + 1))
    shown, next_cursor = found[:limit], None
    if len(found) > limit:
        last = shown[-1]
        next_cursor = write_cursor(-last.opened_at if oldest_first else last.amount, last.id or 0)
    return Page(entries(tx, shown), next_cursor, oldest_first)


def _in_several_currencies(tx: Transaction, conditions: Sequence[ColumnElement[bool]]) -> bool:
    differ = func.min(cases.c.currency) != func.max(cases.c.currency)
    return bool(tx.execute(select(differ).where(case_is_open, *conditions)).scalar())


def with_reason(reason: str | None) -> list[ColumnElement[bool]]:
    return [cases.c.reason == reason] if reason else []


def with_owner(owner: str | None) -> list[ColumnElement[bool]]:
    """None stands for the cases that nobody owns."""
    return [cases.c.owner == owner]


def with_currency(currency: str | None) -> list[ColumnElement[bool]]:
    return [cases.c.currency == currency] if currency else []


def waiting_for(accounts: Sequence[str]) -> list[ColumnElement[bool]]:
    """The cases of orders that one of these accounts is failing to answer about."""
    failing = select(attempts.c.id).where(
        attempts.c.order_id == cases.c.order_id, attempts.c.account.in_(accounts), attempts.c.failures > 0
    )
    return [cases.c.reason == Reason.PROVIDER_UNREACHABLE, failing.exists()]


def get(tx: Transaction, case_id: int) -> Entry:
    for entry in entries(tx, CASES.load(tx, CASES.select.where(cases.c.id == case_id))):
        return entry
    raise Refusal("not_found", "There is no such case.")


def entries(tx: Transaction, found: Sequence[Case]) -> list[Entry]:
    stuck = among(orders.c.id, {case.order_id for case in found if case.order_id})
    by_id = {order.id: order for order in CUSTOMERS_ORDERS.load(tx, CUSTOMERS_ORDERS.select.where(stuck))}
    load_records(tx, list(by_id.values()))
    of_cases = among(payments.c.id, [case.payment_id for case in found if case.payment_id])
    by_payment = {payment.id: payment for payment in PAYMENTS.load(tx, PAYMENTS.select.where(of_cases))}
    return [
        Entry(case, by_id.get(case.order_id or 0), by_payment.get(case.payment_id or "")) for case in found
    ]


def at_risk(tx: Transaction, conditions: Sequence[ColumnElement[bool]] = ()) -> list[Risk]:
    sums = select(cases.c.reason, cases.c.currency, func.count(), func.sum(cases.c.amount)).where(
        case_is_open, *conditions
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


def open_count(tx: Transaction, conditions: Sequence[ColumnElement[bool]] = ()) -> int:
    return int(tx.execute(select(func.count()).where(case_is_open, *conditions)).scalar_one())


def open_by_reason(tx: Transaction) -> dict[str, int]:
    counts = select(cases.c.reason, func.count()).where(case_is_open).group_by(cases.c.reason)
    return dict(tx.execute(counts).all())
