"""Every payment and refund, newest first, and what they add up to by day."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, tzinfo
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    FromClause,
    Table,
    and_,
    case,
    false,
    func,
    literal,
    literal_column,
    null,
    or_,
    select,
)

from webapp.clock import Instant, from_datetime, to_datetime
from webapp.orders.model import RefundKind, Source
from webapp.providers.protocol import RefundState
from webapp.queries import matching
from webapp.queries.filtering import Facts
from webapp.queries.paging import bad_cursor
from webapp.queries.payment_amounts import Amount
from webapp.store.database import Transaction
from webapp.store.long_reads import long_read
from webapp.store.sets import among
from webapp.store.tables.deleted import deleted_money
from webapp.store.tables.orders import (
    awaits_a_match,
    is_unmatched,
    orders,
    payment_time,
    payments,
    refund_time,
    refunds,
)

PAYMENT, REFUND = "payment", "refund"
_CURSOR = re.compile(rf"(-?[0-9]{{1,18}})_({PAYMENT}|{REFUND})_((?:[0-9a-f]{{2}})+)")
_SOURCES: dict[str, tuple[Table, ColumnElement[Any]]] = {
    PAYMENT: (payments, payment_time),
    REFUND: (refunds, refund_time),
}
# Unlike money that moved between orders, or a report that no longer counts. Neither has an account, which the
# index alone shows.
_CAME_OR_WENT = {
    PAYMENT: or_(
        payments.c.account.is_not(None), (payments.c.source != Source.MOVED) & (payments.c.amount > 0)
    ),
    REFUND: refunds.c.kind != RefundKind.MOVED,
}
# As `Refund.is_by_hand`. Such money counts under no account, so that an account's totals are its provider's.
_BY_HAND = or_(
    refunds.c.kind == RefundKind.SHOP,
    and_(refunds.c.kind == RefundKind.ELSEWHERE, refunds.c.tried_at.is_(None)),
)
_REFUNDS_ACCOUNT = case((~_BY_HAND, refunds.c.account))
_WAS_MONEY = deleted_money.c.account.is_not(None) | (deleted_money.c.amount > 0)
_AWAITING = payments.c.id.in_(
    select(payments.c.id)
    .where(awaits_a_match)
    .order_by(payments.c.received_at.desc())
    .limit(matching.MOST_MATCHES)
    .correlate(None)
)


class Entry(NamedTuple):
    at: Instant  # when the provider took the money or gave it back, or else when we heard or asked
    kind: str
    id: str
    account: str | None
    amount: int
    currency: str  # empty for a refund whose payment we have not heard of
    state: str  # a refund's; for a payment, `received`, `unmatched` or `dismissed`
    transaction_id: str | None  # for a refund, these two are its payment's
    reference: str | None
    number: str | None
    cause: str | None  # of a refund that is no ordinary one at a provider: a `Cause`, `elsewhere` or `shop`

    @property
    def refund_id(self) -> str | None:
        """As its provider and its statement have it."""
        return self.id.removeprefix(f"{self.account}:") if self.kind == REFUND and self.account else None


class Matches(NamedTuple):
    order_ids: set[int]
    payment_ids: set[str]
    truncated: bool = False


@dataclass(frozen=True, slots=True)
class Filter:
    account: str = ""
    since: Instant | None = None
    until: Instant | None = None
    matches: Matches | None = None
    amounts: tuple[Amount, ...] | None = None  # any of these

    @property
    def picks_rows(self) -> bool:
        """Its totals are then those of the rows listed, without the money of deleted orders."""
        return self.matches is not None or self.amounts is not None

    @property
    def truncated(self) -> bool:
        return self.matches is not None and self.matches.truncated


class Page(NamedTuple):
    entries: list[Entry]
    next_cursor: str | None


@dataclass(slots=True)
class Total:
    """Of one day, account and currency. A refund counts once it has succeeded."""

    day: date
    account: str | None
    currency: str
    payments: int = 0
    received: int = 0
    refunds: int = 0
    refunded: int = 0

    @property
    def net(self) -> int:
        return self.received - self.refunded


def search(tx: Transaction, text: str, accounts: Iterable[str]) -> Matches | None:
    """A whole transaction or refund id finds that payment. Other text finds the money of its orders."""
    if not (text := text.strip()):
        return None
    exact = select(payments.c.id).where(payments.c.transaction_id == text)
    as_refund = refunds.c.id.in_([text, *(f"{account}:{text}" for account in accounts)])
    if ids := set(tx.execute(exact.union_all(select(refunds.c.payment_id).where(as_refund))).scalars()):
        return Matches(set(), ids)
    order_ids, more_orders = matching.orders_with(tx, text)
    payment_ids, more_payments = matching.unmatched_with(tx, text)
    return Matches(order_ids, payment_ids, more_orders or more_payments)


def _ranges(kind: str, filter: Filter) -> list[list[ColumnElement[bool]]]:
    """The conditions for each amount apart, since its index is in order of time only within one."""
    conditions, table = _conditions(kind, filter), _SOURCES[kind][0]
    if filter.amounts is None:
        return [conditions]
    amount = table.c.amount + 0 if filter.matches else table.c.amount
    its = (each for each in filter.amounts if each.table is table)
    return [[*conditions, amount == each.minor, table.c.currency == each.currency] for each in its]


def _conditions(kind: str, filter: Filter) -> list[ColumnElement[bool]]:
    table, at = _SOURCES[kind]
    account: ColumnElement[Any] = table.c.account.concat("") if filter.amounts else table.c.account
    found = [_CAME_OR_WENT[kind], *([~_BY_HAND] if kind == REFUND and filter.account else [])]
    if filter.matches:
        payment_id = payments.c.id if kind == PAYMENT else refunds.c.payment_id
        found.append(
            or_(
                among(table.c.order_id, filter.matches.order_ids),
                among(payment_id, filter.matches.payment_ids),
            )
        )
        account, at = table.c.account.concat(""), at + 0  # so that the planner starts from the matches
    if filter.account:
        found.append(account == filter.account)
    if filter.since is not None:
        found.append(at >= filter.since)
    if filter.until is not None:
        found.append(at < filter.until)
    return found


def _time(kind: str, filter: Filter) -> ColumnElement[Any]:
    return _SOURCES[kind][1] + 0 if filter.matches else _SOURCES[kind][1]


def _before(filter: Filter, moment: Instant) -> Filter:
    return replace(filter, until=moment if filter.until is None else min(filter.until, moment))


def page(tx: Transaction, filter: Filter, limit: int, cursor: str | None = None) -> Page:
    after = _read_cursor(cursor) if cursor else None
    filter = _before(filter, after[0] + 1) if after else filter
    entries: list[Entry] = []
    for kind, (table, _) in _SOURCES.items():
        at, rest = _time(kind, filter), []
        if after and kind >= after[1]:
            earlier = at + 0 < after[0]
            rest.append(earlier if kind > after[1] else or_(earlier, table.c.id < after[2]))
        for conditions in _ranges(kind, filter):
            entries += _newest(tx, kind, [*conditions, *rest], at, limit + 1)
    entries.sort(key=lambda each: each[:3], reverse=True)
    last = entries[limit - 1] if len(entries) > limit else None
    return Page(entries[:limit], f"{last.at}_{last.kind}_{last.id.encode().hex()}" if last else None)


def _read_cursor(cursor: str) -> tuple[Instant, str, str]:
    if match := _CURSOR.fullmatch(cursor):
        return int(match[1]), match[2], bytes.fromhex(match[3]).decode(errors="replace").replace("\x00", "")
    raise bad_cursor()


def _newest(
    tx: Transaction, kind: str, conditions: Sequence[ColumnElement[bool]], at: ColumnElement[Any], limit: int
) -> list[Entry]:
    table, exact_time = _SOURCES[kind]
    first = select(table.c.id).where(*conditions).order_by(at.desc(), table.c.id.desc()).limit(limit)
    if not (ids := tx.execute(long_read(first)).scalars().all()):
        return []
    state: ColumnElement[Any] = refunds.c.state
    account: ColumnElement[Any] = _REFUNDS_ACCOUNT
    cause: ColumnElement[Any] = case((_BY_HAND, refunds.c.kind), else_=refunds.c.cause)
    source: FromClause = refunds.outerjoin(payments, payments.c.id == refunds.c.payment_id)
    if kind == PAYMENT:
        state = case(
            (~is_unmatched, "received"), (payments.c.dismissed_at.is_(None), "unmatched"), else_="dismissed"
        )
        source, account, cause = payments, payments.c.account, null()
    rows = select(
        *(exact_time, literal(kind), table.c.id, account, table.c.amount, table.c.currency, state),
        *(payments.c.transaction_id, payments.c.reference, orders.c.number, cause),
    ).select_from(source.outerjoin(orders, orders.c.id == table.c.order_id))
    return [Entry(*row) for row in tx.execute(rows.where(among(table.c.id, ids)))]


def unmatched(tx: Transaction, text: str, facts: Facts, limit: int) -> list[Entry]:
    """Money with no order that a search of orders should show. With no text, only what is not dismissed."""
    conditions: list[ColumnElement[bool]] = [_AWAITING]
    if text:
        if not (ids := matching.unmatched_with(tx, text)[0]):
            return []
        conditions = [among(payments.c.id, ids), (payments.c.order_id + 0).is_(None)]
    if facts.typed_amount is not None:
        currencies = tx.execute(select(payments.c.currency).where(*conditions).distinct()).scalars()
        same = (
            and_(payments.c.currency == each, payments.c.amount == facts.minor_units(each))
            for each in currencies
        )
        conditions.append(or_(false(), *same))
    if facts.currency:
        conditions.append(payments.c.currency == facts.currency)
    if facts.provider:
        conditions.append(payments.c.account.concat("") == facts.provider)
    at = payment_time + 0
    conditions += [] if facts.created_from is None else [at >= facts.created_from]
    conditions += [] if facts.created_before is None else [at < facts.created_before]
    return sorted(_newest(tx, PAYMENT, conditions, at, limit), key=lambda each: each[:3], reverse=True)


def latest_day(tx: Transaction, filter: Filter, zone: tzinfo) -> tuple[list[Total], Filter] | None:
    """The totals of the last day that has any entry, and the filter that leaves the days before it."""
    newest = (
        select(at).where(*conditions).order_by(at.desc()).limit(1).scalar_subquery()
        for kind in _SOURCES
        for at in [_time(kind, filter)]
        for conditions in _ranges(kind, filter)
    )
    newest_deleted = select(func.max(deleted_money.c.at)).where(*_of_deleted(filter)).scalar_subquery()
    moments = [at for at in tx.execute(select(*newest, newest_deleted)).one() if at is not None]
    if not moments:
        return None
    day = to_datetime(max(moments)).astimezone(zone).date()
    start = min(from_datetime(datetime.combine(day, time(), zone)), max(moments))
    within = replace(filter, since=start if filter.since is None else max(start, filter.since))
    totals: dict[tuple[str, str], Total] = {}
    for kind, name, currency, count, amount in _sums(tx, within):
        total = totals.setdefault((name, currency), Total(day, name or None, currency))
        if kind == PAYMENT:
            total.payments, total.received = total.payments + count, total.received + int(amount)
        else:
            total.refunds, total.refunded = total.refunds + count, total.refunded + int(amount)
    return [totals[key] for key in sorted(totals)], _before(filter, start)


def _sums(tx: Transaction, filter: Filter) -> Iterator[tuple[Any, ...]]:
    any_account = replace(filter, account="")  # the index of accounts lacks the amounts
    for kind, (live, _) in _SOURCES.items():
        deleted = [deleted_money.c.kind == kind, _WAS_MONEY, *_of_deleted(any_account)]
        parts = [(live, conditions) for conditions in _ranges(kind, any_account)]
        for table, conditions in parts if filter.picks_rows else [*parts, (deleted_money, deleted)]:
            # Hidden from its index, which a planner might otherwise read whole to save a sort.
            its = _REFUNDS_ACCOUNT if table is refunds else table.c.account
            account = func.coalesce(its, literal_column("''")).label("name")
            sums = select(account, table.c.currency, func.count(), func.sum(table.c.amount))
            if kind == REFUND:
                sums = sums.where(table.c.state == RefundState.SUCCEEDED, table.c.currency != "")
            rows = tx.execute(long_read(sums.where(*conditions).group_by("name", table.c.currency)))
            yield from ((kind, *row) for row in rows if filter.account in ("", row[0]))


def _of_deleted(filter: Filter) -> list[ColumnElement[bool]]:
    """The money of deleted orders has no rows in the list, but still counts in its day."""
    found: list[ColumnElement[bool]] = [false()] if filter.picks_rows else []
    found += [deleted_money.c.account == filter.account] if filter.account else []
    found += [] if filter.since is None else [deleted_money.c.at >= filter.since]
    return found + ([] if filter.until is None else [deleted_money.c.at < filter.until])
