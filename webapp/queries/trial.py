"""Where the shop, its providers and the deadlines disagree."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Subquery, Table, exists, func, or_, select

from webapp.clock import SECOND, Duration, Instant
from webapp.orders.model import Status
from webapp.providers.protocol import RefundState, State
from webapp.store.database import Transaction
from webapp.store.long_reads import long_read
from webapp.store.sets import among
from webapp.store.tables.following import followed_orders, following
from webapp.store.tables.orders import attempts, case_is_open, cases, orders, payments, refunds, status_time

CALLBACK_TIME = 5 * SECOND  # a shop may hear of money this much later than we do, and be at no fault

Query = Select[*tuple[Any, ...]]
_row = followed_orders.c


class Kind(StrEnum):
    CANCELLED_THOUGH_PAID = "cancelled_though_paid"
    PAID_BUT_UNPAID = "paid_but_unpaid"
    PAID_WITHOUT_MONEY = "paid_without_money"
    STILL_PAYABLE = "still_payable"
    OVERDUE = "overdue"
    LEFT_OUT = "left_out"


class Line(NamedTuple):
    id: int
    number: str
    amount: int  # the money in question
    currency: str
    deadline: Instant


@dataclass
class Summary:
    count: int
    sums: Counter[str]
    first: list[Line]


class Lateness(NamedTuple):
    count_of_orders: int
    median: Duration
    worst: Duration


class Asking(NamedTuple):
    """Payment attempts."""

    total: int
    waiting: int
    failing: int
    error: str | None  # of one of those


def _has(table: Table, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(table.c.order_id == orders.c.id, *conditions).correlate(orders)


def _sum(table: Table, *conditions: ColumnElement[bool]) -> ColumnElement[int]:
    """Of what went through a provider, in the order's currency."""
    its = table.c.order_id == orders.c.id, table.c.account.is_not(None), table.c.currency == orders.c.currency
    total = select(func.coalesce(func.sum(table.c.amount), 0)).where(*its, *conditions)
    return total.correlate(orders).scalar_subquery()


_RECEIVED = _sum(payments)
_KEPT = _RECEIVED - _sum(refunds, refunds.c.state != RefundState.FAILED)
_CLOSED_BY_SHOP = orders.c.close_source == "api"  # through its table too; not by our timer or by staff
_UNFINISHED = attempts.c.state.not_in([State.PAID, State.CLOSED])


def _lines(amount: ColumnElement[int], *conditions: ColumnElement[bool]) -> Query:
    columns = orders.c.id, orders.c.number, amount.label("amount"), orders.c.currency, orders.c.deadline
    return select(*columns).where(*conditions)


def _in_shop(query: Query, *states: str) -> Query:
    return query.join_from(followed_orders, orders, _row.order_id == orders.c.id).where(
        _row.state.in_(states)
    )


class Trial:
    def __init__(self, tx: Transaction, look_back: Duration) -> None:
        self._tx = tx
        progress = tx.execute(select(following.c.unpaid_read_at)).first()
        self._followed = progress is not None
        # An unpaid row counts only if it has been read since the money came, or since its deadline.
        self._known_at = (progress[0] or 0) if progress else tx.now
        self._recent = status_time > tx.now - look_back

    def lines(self, kind: Kind) -> list[Line]:
        """The largest first."""
        return self._largest(self._query(kind).subquery(), None)

    def summary(self, kind: Kind, shown: int) -> Summary:
        return self._summarise(self._query(kind), shown)

    def would_close(self, shown: int = 0) -> Summary:
        """On going live: these are put to their providers and the shop at once."""
        overdue = _lines(orders.c.amount, orders.c.status == Status.PENDING, status_time <= self._tx.now)
        return self._summarise(overdue.where(_KEPT <= 0), shown)

    def _summarise(self, query: Query, shown: int) -> Summary:
        found = query.subquery()
        sums = select(found.c.currency, func.count(), func.sum(found.c.amount)).group_by(found.c.currency)
        rows = self._tx.execute(long_read(sums)).all()
        return Summary(
            sum(count for _, count, _ in rows),
            Counter({currency: int(amount) for currency, _, amount in rows}),
            self._largest(found, shown) if rows and shown else [],
        )

    def _largest(self, found: Subquery, limit: int | None) -> list[Line]:
        rows = self._tx.execute(
            long_read(select(found).order_by(found.c.amount.desc(), found.c.id).limit(limit))
        )
        return [Line(id, number, int(amount), *rest) for id, number, amount, *rest in rows]

    def lateness(self) -> Lateness | None:
        """Of the shop's cancellations after their deadline. Earlier ones were somebody's choice."""
        if self._followed:
            late = _row.cancelled_at - _row.deadline
            found = _in_shop(select(late), "cancelled")
        else:
            late = orders.c.closed_at - orders.c.deadline
            found = select(late).where(orders.c.status == Status.CLOSED, self._recent)
        found = found.where(late >= 0, _CLOSED_BY_SHOP)
        count, worst = self._tx.execute(
            long_read(found.with_only_columns(func.count(), func.max(late)))
        ).one()
        median = long_read(found.order_by(late).offset(count // 2).limit(1))
        return Lateness(count, self._tx.execute(median).scalar_one(), worst) if count else None

    def asking(self) -> Asking:
        due = select(func.count()).where(attempts.c.due_at.is_not(None), _UNFINISHED)
        counts = (
            select(func.count()).select_from(attempts),
            due.where(attempts.c.tried_at.is_(None)),
            due.where(attempts.c.error.is_not(None)),
        )
        total, waiting, failing = (self._tx.execute(long_read(each)).scalar_one() for each in counts)
        error = self._tx.execute(counts[2].with_only_columns(attempts.c.error).limit(1)).scalar()
        return Asking(total, waiting, failing, error)

    def attempts_of(self, lines: Sequence[Line]) -> dict[int, list[tuple[str, str]]]:
        """Each order's accounts and references."""
        found: dict[int, list[tuple[str, str]]] = {line.id: [] for line in lines}
        its = select(attempts.c.order_id, attempts.c.account, attempts.c.reference).order_by(attempts.c.id)
        for order_id, account, reference in self._tx.execute(its.where(among(attempts.c.order_id, found))):
            found[order_id].append((account, reference))
        return found

    def orders_read(self, most: int | None = None) -> int:
        some = select(_row.order_id if self._followed else orders.c.id).limit(most).subquery()
        return int(self._tx.execute(long_read(select(func.count()).select_from(some))).scalar_one())

    def _query(self, kind: Kind) -> Query:
        closed = orders.c.status == Status.CLOSED
        match kind:
            case Kind.CANCELLED_THOUGH_PAID:
                has_case = orders.c.id.in_(select(cases.c.order_id).where(case_is_open))
                return _lines(_KEPT, has_case, closed, _KEPT > 0)
            case Kind.PAID_BUT_UNPAID:
                return self._paid_but_unpaid()
            case Kind.PAID_WITHOUT_MONEY:
                return self._paid_without_money()
            case Kind.STILL_PAYABLE:
                # Known to be open since the close: an older answer may be out of date.
                still_open = attempts.c.state == State.OPEN, attempts.c.due_at.is_not(None)
                asked_since = _has(attempts, *still_open, attempts.c.answered_at >= orders.c.closed_at)
                watched = orders.c.id.in_(select(attempts.c.order_id).where(*still_open))
                return _lines(orders.c.amount, watched, closed, asked_since)
            case Kind.OVERDUE:
                pending = orders.c.status == Status.PENDING
                gone = _has(followed_orders, _row.state == "gone")
                return _lines(orders.c.amount, pending, status_time <= self._known_at, ~gone, _KEPT <= 0)
            case Kind.LEFT_OUT:
                return _in_shop(_lines(orders.c.amount, orders.c.status == Status.PENDING), "gone")

    def _paid_but_unpaid(self) -> Query:
        had_time = payments.c.received_at < self._known_at - CALLBACK_TIME
        money = _has(payments, payments.c.account.is_not(None), had_time)
        found = _lines(_KEPT, orders.c.status != Status.CLOSED, money, _KEPT > 0)
        if self._followed:
            return _in_shop(found, "unpaid", "gone")
        reported = _has(payments, or_(payments.c.reported_as.is_not(None), payments.c.account.is_(None)))
        return found.where(orders.c.status.in_([Status.PAID, Status.CONFIRMED]), self._recent, ~reported)

    def _paid_without_money(self) -> Query:
        """Every provider has answered since the shop said so, and together they have less than the price."""
        silent = or_(attempts.c.answered_at.is_(None), attempts.c.answered_at < orders.c.paid_at)
        found = _lines(
            orders.c.amount - _RECEIVED,
            orders.c.status.in_([Status.PAID, Status.CONFIRMED]),
            _has(payments, payments.c.account.is_(None)),
            _has(attempts),
            ~_has(attempts, _UNFINISHED, silent),
            orders.c.amount > _RECEIVED,
        )
        return found.where(self._recent)
