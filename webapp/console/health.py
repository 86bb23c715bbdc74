"""How the providers and the shop are doing, from the calls that every instance has counted lately."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sqlalchemy import func, select

from webapp.calls import leases
from webapp.clock import MINUTE, SECOND, Duration, Instant
from webapp.orders import tallies
from webapp.orders.model import OPEN, Priority, Status
from webapp.orders.reasons import Reason
from webapp.queries import queue, stats
from webapp.runtime.breaker import FAILURES_TO_OPEN, Breaker
from webapp.store.database import Transaction
from webapp.store.tables.orders import case_is_open, cases, orders, questions
from webapp.web import services
from webapp.webhooks import endpoints
from webapp.webhooks.endpoints import Endpoint

LATELY = 5 * MINUTE
BEHIND = 10 * SECOND
MOST_CASES_READ = 200


class CallHealth(NamedTuple):
    name: str
    answered: int
    failed: int
    down: bool
    last_error: str | None


class Outages(NamedTuple):
    names: list[str]
    orders: int
    next_try: Instant | None


class ShopOutage(NamedTuple):
    endpoint: Endpoint | None  # None if it was removed or switched off while orders waited for it
    orders: int
    extendable: bool
    next_try: Instant | None


def behind(tx: Transaction) -> Duration | None:
    """How long an order has been due with no instance taking it up, if that is too long."""
    lag = stats.closing_lag(tx)
    return lag if lag > BEHIND else None


def providers(tx: Transaction) -> list[CallHealth]:
    minutes = _minutes(tx)
    return [
        _judge(name, minutes, f"calls:{name}", account.breaker, partial(_waiting, tx, [name]))
        for name, account in services().accounts.items()
    ]


def shop(tx: Transaction, endpoint: Endpoint) -> CallHealth:
    waiting = partial(queue.open_count, tx, queue.Filter(Reason.SHOP_UNREACHABLE))
    return _judge(endpoint.label, _minutes(tx), "calls_to_shop", services().shop.breaker, waiting)


def _minutes(tx: Transaction) -> list[Counter[str]]:
    return [counts for _, counts in sorted(tallies.series(tx, MINUTE, tx.now - LATELY).items())]


def _judge(
    name: str, minutes: list[Counter[str]], tally: str, breaker: Breaker, waiting: Callable[[], int]
) -> CallHealth:
    totals: Counter[str] = Counter()
    for counts in minutes:
        answered, failed = counts[f"{tally}:answered"], counts[f"{tally}:failed"]
        totals.update(answered=answered, failed=failed)
        totals["since_an_answer"] = 0 if answered else totals["since_an_answer"] + failed
    # A breaker stays open until the next call, which may be hours off if no order is waiting.
    tripped = breaker.open and bool(totals["failed"] or waiting())
    down = tripped or totals["since_an_answer"] >= FAILURES_TO_OPEN
    return CallHealth(name, totals["answered"], totals["failed"], down, breaker.last_error)


def _waiting(tx: Transaction, names: list[str]) -> int:
    return queue.open_count(tx, queue.Filter(providers=names))


def outages(tx: Transaction) -> Outages | None:
    """For the banner on every page, so only while an outage holds orders up."""
    names = [provider.name for provider in providers(tx) if provider.down]
    if not (waiting := _waiting(tx, names) if names else 0):
        return None
    tries = [leases.next_due(tx, name, priority) for name in names for priority in Priority]
    return Outages(names, waiting, min(filter(None, tries), default=None))


_NEWEST_STUCK_ON_SHOP = (
    select(
        select(orders.c.status).where(orders.c.id == cases.c.order_id).scalar_subquery(), cases.c.opened_at
    )
    .where(case_is_open, cases.c.reason == Reason.SHOP_UNREACHABLE)
    .order_by(cases.c.opened_at.desc())
    .limit(MOST_CASES_READ)
)
_NEXT_QUESTION = select(func.min(questions.c.due_at)).where(questions.c.due_at.is_not(None))


def shop_outage(tx: Transaction) -> ShopOutage | None:
    """For the banner on every page: orders are stuck on the shop, and it has answered nothing since."""
    newest = tx.execute(_NEWEST_STUCK_ON_SHOP).all()
    if not (stuck := [(status, opened_at) for status, opened_at in newest if status in OPEN]):
        return None
    endpoint, (_, latest) = endpoints.asking(tx), stuck[0]
    if endpoint and services().shop.breaker.answered_within((tx.now - latest) / SECOND):
        return None
    paid_meanwhile = len(newest) - len(stuck)
    waiting = queue.open_count(tx, queue.Filter(Reason.SHOP_UNREACHABLE)) - paid_meanwhile
    tries = [tx.execute(_NEXT_QUESTION.where(questions.c.priority == each)).scalar() for each in Priority]
    extendable = any(status == Status.PENDING for status, _ in stuck)
    return ShopOutage(endpoint, waiting, extendable, min(filter(None, tries), default=None))
