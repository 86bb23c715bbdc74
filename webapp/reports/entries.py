"""What one order or case adds to a report. Every figure is defined here."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import select

from webapp.clock import SECOND, Duration, Instant
from webapp.orders.model import Status
from webapp.orders.transitions import TRIGGERS
from webapp.store.database import Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.orders import attempts, cases, events, orders, payment_time, payments

# Durations are counted in steps, each named by its upper bound in seconds. Stored names depend on these.
LONGER = 10**9
_MINUTES = (1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 120, 240, 480, 720, 1440, 2880, 4320, 10_080)
STEPS = (*(60 * minutes for minutes in _MINUTES), LONGER)


class Kind(StrEnum):
    # Each order is one of these five, under its provider's name.
    PAID = "paid"
    RESCUED = "rescued"  # paid too
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    UNPAID = "unpaid"  # still open, or confirmed to be paid later
    SKU = "sku"
    PAY_TIME = "pay_time"  # named "<step that it took>/<step of its timeout>"
    OPENED = "opened"  # named by the case's reason
    ENDED = "ended"  # named "<reason>/<step that it took>"; its units are seconds


class Key(NamedTuple):
    source_id: int
    source: str
    at: Instant


Line = Sequence[Any]  # kind, currency, name, amount, units
Entries = dict[Key, list[Line]]

_IDS = listed("ids")
_ORDERS = select(
    *orders.c["id", "status", "amount", "currency", "created_at", "deadline", "paid_at", "close_source"],
    *orders.c["items", "has_related_rows"],
).where(among(orders.c.id, _IDS))
_ATTEMPTS = select(*attempts.c["id", "order_id", "account"]).where(among(attempts.c.order_id, _IDS))
_PAYMENTS = select(*payments.c["received_at", "id", "order_id", "account"], payment_time).where(
    among(payments.c.order_id, _IDS)
)
_TURNS = select(*events.c["id", "order_id", "type", "details"]).where(
    among(events.c.order_id, _IDS), (events.c.type == "order.paid") | (events.c.type == "order.reopened")
)
CASES = select(*cases.c["id", "reason", "opened_at", "ended_at"])
_CASES = CASES.where(among(cases.c.order_id, _IDS))


def of_orders(tx: Transaction, ids: Iterable[int]) -> Entries:
    """With their cases. A deleted order gives none, so what it has added stays."""
    found = tx.execute(_ORDERS, {"ids": ids}).all()
    related = {"ids": [order.id for order in found if order.has_related_rows]}
    paid = {"ids": [order.id for order in found if order.paid_at is not None]}
    provider = {id: account for _, id, account in sorted(map(tuple, tx.execute(_ATTEMPTS, related)))}
    money: defaultdict[int, list[tuple[Instant, Instant]]] = defaultdict(list)
    for received_at, _, id, account, sent_at in sorted(map(tuple, tx.execute(_PAYMENTS, related))):
        money[id].append((received_at, sent_at))
        if account:
            provider[id] = account
    rescued, reopened = {}, set()
    for _, id, type, details in sorted(map(tuple, tx.execute(_TURNS, paid))):
        if type == "order.paid":
            rescued[id] = (details or {}).get("rescued")
        else:
            reopened.add(id)

    entries = of_cases(tx.execute(_CASES, related))
    for id, status, amount, currency, created_at, deadline, paid_at, closer, items, _ in found:
        further: list[Line] = []
        if status == Status.CLOSED and closer in TRIGGERS:
            kind = Kind.TIMED_OUT
            further = [[Kind.SKU, currency, sku, amount, units] for sku, units in _units(items).items()]
        elif status == Status.CLOSED:
            kind = Kind.CANCELLED
        elif paid_at is None:
            kind = Kind.UNPAID
        else:
            kind = Kind.RESCUED if rescued.get(id) else Kind.PAID
            # When the buyer paid, which may be long before we heard of it.
            sent_at = max((sent for received, sent in money[id] if received <= paid_at), default=paid_at)
            # A reopened order outlived its timeout, so it says nothing about a shorter one.
            allowed = 0 if id in reopened else _step(deadline - created_at)
            took = _step(min(sent_at, paid_at) - created_at)
            further = [[Kind.PAY_TIME, currency, f"{took}/{allowed}", amount, 0]]
        entries[Key(id, "order", created_at)] = [[kind, currency, provider.get(id, ""), amount, 0], *further]
    return entries


def of_cases(rows: Iterable[Any]) -> Entries:
    entries: Entries = {}
    for id, reason, opened_at, ended_at in rows:
        entries[Key(id, "opened", opened_at)] = [[Kind.OPENED, "", reason, 0, 0]]
        if ended_at is not None:
            took = max(ended_at - opened_at, 0)
            line = [Kind.ENDED, "", f"{reason}/{_step(took)}", 0, took // SECOND]
            entries[Key(id, "ended", ended_at)] = [line]
    return entries


def _units(items: Iterable[dict[str, Any]]) -> Counter[str]:
    units: Counter[str] = Counter()
    for item in items:
        units[item["sku"]] += item["quantity"]
    return units


def _step(duration: Duration) -> int:
    return STEPS[bisect_left(STEPS, min(duration // SECOND, LONGER))]
