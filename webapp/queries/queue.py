"""The stuck queue: open cases, by age, or by money at risk if they are all in one currency."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, or_, select, text

from webapp.orders import case_counts, tallies
from webapp.orders.case_counts import Group
from webapp.orders.model import Case, CustomersOrder, Payment
from webapp.orders.reasons import OUTAGE_CASES, Reason
from webapp.orders.records import CASES, CUSTOMERS_ORDERS, PAYMENTS, load_records
from webapp.queries.paging import read_cursor, write_cursor
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.orders import case_is_open, cases, orders, payments

MOST_LISTED_OF_AN_OUTAGE = 4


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


class OpenOutage(NamedTuple):
    reason: str
    account: str
    cases: int
    sums: dict[str, int]


def waits_for(account: str) -> ColumnElement[bool]:
    return func.substr(cases.c.detail, 1, len(account) + 1) == f"{account}:"


@dataclass(frozen=True, slots=True)
class Filter:
    reason: str | None = None
    currency: str | None = None
    owner: str | None = None
    unowned: bool = False
    providers: Sequence[str] = ()  # cases that say that one of these accounts does not answer
    further: bool = False  # cases that have `currency` beside their first one, for which no index serves
    by_age: bool = False  # even in one currency
    without: Collection[str] = ()  # reasons

    def conditions(self) -> list[ColumnElement[bool]]:
        # People claim cases one by one, so theirs are few: the planner must not walk a reason to find them.
        reason = cases.c.reason.concat("") if self.owner else cases.c.reason
        currency = cases.c.currency.concat("") if self.owner else cases.c.currency
        found: list[ColumnElement[bool]] = [case_is_open]
        if self.reason:
            found.append(reason == self.reason)
        if self.currency:
            beside = cases.c.other_sums.contains(f'"{self.currency}"', autoescape=True)
            found.append(beside if self.further else currency == self.currency)
        if self.owner or self.unowned:
            found.append(cases.c.owner == (self.owner or None))
        if self.providers:
            found += [reason == Reason.PROVIDER_UNREACHABLE, or_(*map(waits_for, self.providers))]
        return found

    def covers(self, group: Group) -> bool:
        """Whoever owns its cases."""
        return (
            (self.reason or group.reason) == group.reason
            and (self.currency or group.currency) == group.currency
            and (not self.providers or group.account in self.providers)
        )


EVERY_CASE = Filter()


def page(tx: Transaction, limit: int, cursor: str | None = None, filter: Filter = EVERY_CASE) -> Page:
    keys, oldest_first = sort_keys(tx, filter, limit + 1, cursor)
    next_cursor = write_cursor(*keys[limit - 1]) if len(keys) > limit else None
    return Page(by_id(tx, [id for _, id in keys[:limit]]), next_cursor, oldest_first)


def sort_keys(
    tx: Transaction, filter: Filter, limit: int, cursor: str | None = None
) -> tuple[list[tuple[int, int]], bool]:
    """The (amount or minus the time, id) of the first cases after the cursor, and whether it is the time."""
    risks, after = at_risk(tx, filter), read_cursor(cursor) if cursor else None
    # With no exchange rates, amounts in different currencies cannot be ranked. A cursor keeps its order.
    oldest_first = after[0] < 0 if after else filter.by_age or len({risk.currency for risk in risks}) > 1
    # Each part is a stretch of one index, already in order.
    risks = [risk for risk in risks if risk.reason not in filter.without]
    parts = {(risk.reason, filter.currency if oldest_first else risk.currency) for risk in risks}
    keys = [
        key
        for reason, currency in parts
        for key in _first(tx, replace(filter, reason=reason, currency=currency), oldest_first, after, limit)
    ]
    for reason in _reasons_with_further(tx, filter):
        keys += _first(tx, replace(filter, reason=reason, further=True), oldest_first, after, limit)
    return sorted(keys, key=lambda key: (-key[0], key[1]))[:limit], oldest_first


def _reasons_with_further(tx: Transaction, filter: Filter) -> set[str]:
    groups = case_counts.groups(tallies.totals(tx)) if filter.currency else []
    return {group.reason for group in groups if group.further and filter.covers(group)}


def _first(
    tx: Transaction, filter: Filter, oldest_first: bool, after: tuple[int, int] | None, limit: int
) -> Iterator[tuple[int, int]]:
    column, sign = (cases.c.opened_at, -1) if oldest_first else (cases.c.amount, 1)
    keyed = select(column, cases.c.id).where(*filter.conditions()).limit(limit)
    keyed = keyed.order_by(column if oldest_first else column.desc(), cases.c.id)
    statements = [keyed]
    if after:
        # Apart, so that each seeks: after a sale, thousands of cases have the same amount.
        last = sign * after[0]
        beyond = column > last if oldest_first else column < last
        statements = [keyed.where(column == last, cases.c.id > after[1]), keyed.where(beyond)]
    return ((sign * value, id) for statement in statements for value, id in tx.execute(statement).all())


def by_id(tx: Transaction, ids: Sequence[int]) -> list[Entry]:
    found = {case.id: case for case in CASES.load(tx, CASES.select.where(among(cases.c.id, ids)))}
    return entries(tx, [found[id] for id in ids if id in found])


def stuck_among(tx: Transaction, order_ids: Sequence[int]) -> set[int]:
    return set(
        tx.execute(select(cases.c.order_id).where(case_is_open, among(cases.c.order_id, order_ids))).scalars()
    )


def get(tx: Transaction, case_id: int) -> Entry:
    for entry in by_id(tx, [case_id]):
        return entry
    raise Refusal("not_found", "There is no such case.")


def entries(tx: Transaction, found: Sequence[Case]) -> list[Entry]:
    stuck = among(orders.c.id, {case.order_id for case in found if case.order_id})
    by_order = {order.id: order for order in CUSTOMERS_ORDERS.load(tx, CUSTOMERS_ORDERS.select.where(stuck))}
    load_records(tx, list(by_order.values()))
    of_cases = among(payments.c.id, [case.payment_id for case in found if case.payment_id])
    by_payment = {payment.id: payment for payment in PAYMENTS.load(tx, PAYMENTS.select.where(of_cases))}
    return [
        Entry(case, by_order.get(case.order_id or 0), by_payment.get(case.payment_id or "")) for case in found
    ]


def at_risk(tx: Transaction, filter: Filter = EVERY_CASE) -> list[Risk]:
    """From the running counts. Only cases that have an owner are ever counted here."""
    counts: Counter[tuple[str, str]] = Counter()
    amounts: Counter[tuple[str, str]] = Counter()
    for group in () if filter.owner else case_counts.groups(tallies.totals(tx)):
        if filter.covers(group):
            counts[group.reason, group.currency] += group.cases + (group.further if filter.currency else 0)
            amounts[group.reason, group.currency] += group.amount
    if filter.owner or filter.unowned:
        sign = 1 if filter.owner else -1
        for reason, currency, number, amount in _owned(tx, filter):
            counts[reason, currency] += sign * number
            amounts[reason, currency] += sign * int(amount)
    return [
        Risk(*key, number, amounts[key]) for key, number in sorted(counts.items()) if number or amounts[key]
    ]


def _owned(tx: Transaction, filter: Filter) -> list[tuple[Any, ...]]:
    kind = cases.c.reason.concat(""), cases.c.currency.concat("")  # so that only the index of owners serves
    chosen = Filter(owner=filter.owner, providers=filter.providers).conditions()
    sums = select(*kind, func.count(), func.sum(cases.c.amount)).where(cases.c.owner.is_not(None), *chosen)
    rows = [tuple(row) for row in tx.execute(sums.group_by(text("1"), text("2")))]
    several = CASES.select.where(cases.c.owner.is_not(None), cases.c.other_sums.is_not(None), *chosen)
    for case in CASES.load(tx, several):
        further = case.sums.keys() - {case.currency}
        rows += [(case.reason, code, int(bool(filter.currency)), case.sums[code]) for code in further]
    return [row for row in rows if (filter.reason or row[0], filter.currency or row[1]) == row[:2]]


def open_count(tx: Transaction, filter: Filter = EVERY_CASE) -> int:
    return sum(risk.cases for risk in at_risk(tx, filter))


def open_by_owner(tx: Transaction) -> dict[str, int]:
    owned = select(cases.c.owner, func.count()).where(case_is_open, cases.c.owner.is_not(None))
    return dict(tx.execute(owned.group_by(cases.c.owner)).all())


def open_outages(tx: Transaction) -> list[OpenOutage]:
    """The outages of each reason that has too many cases to list among the others."""
    found: dict[tuple[str, str], OpenOutage] = {}
    counts: Counter[str] = Counter()
    for group in case_counts.groups(tallies.totals(tx)):
        if group.reason in OUTAGE_CASES:
            key = group.reason, group.account
            cases_before, sums = found[key][2:] if key in found else (0, {})
            found[key] = OpenOutage(*key, cases_before + group.cases, sums | {group.currency: group.amount})
            counts[group.reason] += group.cases
    return [each for each in found.values() if counts[each.reason] > MOST_LISTED_OF_AN_OUTAGE]


def open_by_reason(tx: Transaction) -> Counter[str]:
    counts: Counter[str] = Counter()
    for risk in at_risk(tx):
        counts[risk.reason] += risk.cases
    return counts
