"""How the providers are doing, from the calls that every instance has counted lately."""

from collections import Counter
from typing import NamedTuple

from webapp.actions.breaker import FAILURES_TO_OPEN
from webapp.clock import MINUTE, Instant
from webapp.orders import leases, queue, tallies
from webapp.orders.model import Priority
from webapp.store.database import Transaction
from webapp.web import services

LATELY = 5 * MINUTE


class ProviderHealth(NamedTuple):
    name: str
    answered: int
    failed: int
    down: bool
    last_error: str | None


class Outages(NamedTuple):
    names: list[str]
    orders: int
    next_try: Instant | None


def providers(tx: Transaction) -> list[ProviderHealth]:
    by_minute = tallies.series(tx, MINUTE, tx.now - LATELY)
    found = []
    for name, account in services().accounts.items():
        calls = [
            (c[f"calls:{name}:answered"], c[f"calls:{name}:failed"]) for _, c in sorted(by_minute.items())
        ]
        totals: Counter[str] = Counter()
        for answered, failed in calls:
            totals.update(answered=answered, failed=failed)
            totals["since_an_answer"] = 0 if answered else totals["since_an_answer"] + failed
        # A breaker stays open until the next call, which may be hours off if no order is waiting.
        tripped = account.breaker.open and bool(totals["failed"] or _waiting(tx, [name]))
        down = tripped or totals["since_an_answer"] >= FAILURES_TO_OPEN
        found.append(
            ProviderHealth(name, totals["answered"], totals["failed"], down, account.breaker.last_error)
        )
    return found


def _waiting(tx: Transaction, names: list[str]) -> int:
    return queue.open_count(tx, queue.waiting_for(names))


def outages(tx: Transaction) -> Outages | None:
    """For the banner on every page, so only while an outage holds orders up."""
    names = [provider.name for provider in providers(tx) if provider.down]
    if not (waiting := _waiting(tx, names) if names else 0):
        return None
    tries = [leases.next_due(tx, name, priority) for name in names for priority in Priority]
    return Outages(names, waiting, min(filter(None, tries), default=None))
