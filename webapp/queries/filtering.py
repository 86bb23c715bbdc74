"""Orders by time of creation, amount, currency and provider. Each is a few ranges of `filter_terms`."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, false, func, or_, select, tuple_

from webapp.clock import Instant
from webapp.currencies import decimals
from webapp.limits import MOST_MONEY
from webapp.orders.search import amount_term, provider_term
from webapp.store.database import Transaction
from webapp.store.long_reads import long_read
from webapp.store.tables.orders import orders
from webapp.store.tables.search import filter_terms

FEW = 10_000  # so many orders can all be looked at
Key = tuple[Instant, int]  # an order's time of creation, and its id
Conditions = Sequence[ColumnElement[bool]]


@dataclass(frozen=True, slots=True)
class Facts:
    created_from: Instant | None = None
    created_before: Instant | None = None
    amount: int | None = None  # in minor units
    typed_amount: Decimal | None = None  # in major units: 88 is 8800 fen, or 88 yen
    currency: str = ""
    provider: str = ""  # the account of any attempt or payment

    def __bool__(self) -> bool:
        return self != Facts()

    def minor_units(self, currency: str) -> int | None:
        """None if no order in this currency can have the amount."""
        if self.typed_amount is None:
            return self.amount
        minor = self.typed_amount.scaleb(decimals(currency))
        return int(minor) if minor == int(minor) <= MOST_MONEY else None


class Selection:
    """The orders with these facts that come after a cursor, newest first."""

    def __init__(self, tx: Transaction, facts: Facts, after: Key | None) -> None:
        self._tx, self._facts, self._after = tx, facts, after
        currencies = [facts.currency] if facts.currency else _currencies(tx)
        self._conditions = self._in_time(orders.c.created_at, orders.c.id)
        ways: list[list[str]] = []
        if facts.currency:
            self._conditions.append(orders.c.currency == facts.currency)
        if facts.amount is not None or facts.typed_amount is not None:
            amounts = {each: minor for each in currencies if (minor := facts.minor_units(each)) is not None}
            ways.append([amount_term(*each) for each in amounts.items()])
            same = (and_(orders.c.currency == each, orders.c.amount == amounts[each]) for each in amounts)
            self._conditions.append(or_(false(), *same))
        if facts.provider:
            ways.append([provider_term(each, facts.provider) for each in currencies])
            self._conditions.append(_has_one_of(ways[-1]))
        self._terms = (
            min(ways, key=lambda way: self._size(way, FEW)) if len(ways) > 1 else next(iter(ways), currencies)
        )

    def is_few(self) -> bool:
        return not self.exceeds(FEW)

    def exceeds(self, count: int) -> bool:
        return self._size(self._terms, count) > count

    def walk(self, conditions: Conditions, limit: int) -> list[Key]:
        """Go through them, and keep those that meet the conditions."""
        keys = [key for term in self._terms for key in self._walk(self._entries(term), conditions, limit)]
        return sorted(keys, reverse=True)[:limit]

    def walk_briefly(self, conditions: Conditions, limit: int) -> list[Key] | None:
        """The same, or None if it would take more than the first few."""
        keys: list[Key] = []
        for term in self._terms:
            last = self._tx.execute(self._entries(term).offset(FEW).limit(1)).scalar()
            found = self._walk(self._entries(term, since=last), conditions, limit)
            if last is not None and len(found) < limit:
                return None
            keys += found
        return sorted(keys, reverse=True)[:limit]

    def _walk(self, entries: Select[Any, Any], conditions: Conditions, limit: int) -> list[Key]:
        # Not a join, which leaves the planner free to start from the other end.
        order = select(orders.c.id).where(
            orders.c.id == filter_terms.c.order_id, *self._conditions, *conditions
        )
        kept = entries.where(order.scalar_subquery().is_not(None))
        return [(created_at, id) for created_at, id in self._tx.execute(kept.limit(limit))]

    def among(self, conditions: Conditions, limit: int) -> list[Key]:
        """Go through the few orders that meet the conditions instead."""
        kept = select(orders.c.created_at, orders.c.id).where(*conditions, *self._conditions)
        newest = kept.order_by(orders.c.created_at.desc(), orders.c.id.desc()).limit(limit)
        return [(created_at, id) for created_at, id in self._tx.execute(long_read(newest))]

    def _entries(self, term: str, since: Instant | None = None) -> Select[Any, Any]:
        key = (filter_terms.c.created_at, filter_terms.c.order_id)
        entries = select(*key).where(filter_terms.c.term == term, *self._in_time(*key, since))
        return entries.order_by(*(column.desc() for column in key))

    def _size(self, terms: Sequence[str], most: int) -> int:
        size = 0
        for term in terms:
            if size <= most:
                first = self._entries(term).limit(most + 1).subquery()
                size += self._tx.execute(select(func.count()).select_from(first)).scalar_one()
        return size

    def _in_time(
        self, created_at: ColumnElement[Any], id: ColumnElement[Any], since: Instant | None = None
    ) -> list[ColumnElement[bool]]:
        start, end, after = self._facts.created_from, self._facts.created_before, self._after
        start = start if since is None else since
        bounds = [] if start is None else [created_at >= start]
        if after:  # one upper bound, since SQLite would seek to either of two
            end = after[0] + 1 if end is None else min(end, after[0] + 1)
            bounds.append(tuple_(created_at + 0, id) < after)
        return bounds if end is None else [*bounds, created_at < end]


def _currencies(tx: Transaction) -> list[str]:
    """Those that orders have. A currency's terms begin with its code, so one seek leads to the next."""
    found: list[str] = []
    later = select(filter_terms.c.term).order_by(filter_terms.c.term).limit(1)
    while term := tx.execute(later.where(filter_terms.c.term > (found[-1] + "~" if found else ""))).scalar():
        found.append(term[:3])
    return found


def _has_one_of(terms: Sequence[str]) -> ColumnElement[bool]:
    own = filter_terms.alias()
    its = select(own.c.order_id).where(
        own.c.term.in_(terms), own.c.created_at == orders.c.created_at, own.c.order_id == orders.c.id
    )
    return its.correlate_except(own).limit(1).scalar_subquery().is_not(None)
