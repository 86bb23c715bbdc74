"""Who has more orders to close than the settings let through soon, and when they will be done."""

from collections.abc import Iterator
from math import ceil
from typing import Literal

from webapp.clock import SECOND
from webapp.orders.model import Call
from webapp.providers.protocol import State
from webapp.queries import backlog
from webapp.queries.backlog import Backlog
from webapp.runtime.accounts import Account, Callee
from webapp.runtime.services import Services
from webapp.store.database import Transaction

WORTH_SHOWING = 10 * SECOND  # from the first order's joining the queue to the last one's close


def current(services: Services, tx: Transaction) -> Iterator[Backlog]:
    """Not of one that is down: that is an outage, and no setting would help."""
    for name, callee in services.callees.items():
        if not callee.breaker.open and (since := backlog.waiting_since(tx, name)):
            orders = backlog.size(tx, name)
            calls = orders * (_calls_for_each(tx, callee) if isinstance(callee, Account) else 1)
            limit, value, per_second = _narrowest(callee, services.instances)
            found = Backlog(name, orders, limit, value, tx.now - since, ceil(calls / per_second) * SECOND)
            if found.duration > WORTH_SHOWING:
                yield found


def _narrowest(callee: Callee, instances: int) -> tuple[Literal["rate", "pool"], float, float]:
    """The setting that holds calls back, its value, and the calls a second that it allows."""
    at_once = callee.pool * instances
    if callee.rate * callee.seconds_a_call > at_once:
        return "pool", callee.pool, at_once / callee.seconds_a_call
    return "rate", callee.rate, callee.rate


def _calls_for_each(tx: Transaction, account: Account) -> float:
    """Judged by a sample: a payment takes one call if it may be closed unasked, and otherwise two."""
    calls = [
        1 if call == Call.CLOSE or (state == State.OPEN and account.provider.closes_safely(reference)) else 2
        for call, state, reference in backlog.last_attempts(tx, account.name)
    ]
    return sum(calls) / len(calls)
