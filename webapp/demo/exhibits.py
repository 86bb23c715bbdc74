"""What the tour shows of a scene with many orders, read from those orders."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from webapp.clock import Duration, Instant
from webapp.orders.timers import Trigger
from webapp.store.database import Transaction
from webapp.store.tables.orders import orders


class Closes(NamedTuple):
    placed: int
    closed: int
    early: int
    slowest: Duration
    first_deadline: Instant | None


def numbered(prefix: str) -> ColumnElement[bool]:
    """A range, which the index on numbers serves."""
    return (orders.c.number >= prefix) & (orders.c.number < f"{prefix}~")


def closes(tx: Transaction, prefix: str) -> Closes:
    delay = orders.c.closed_at - orders.c.deadline
    counts = (func.count(), func.count(delay), func.count().filter(delay < 0))
    found = select(*counts, func.coalesce(func.max(delay), 0), func.min(orders.c.deadline))
    return Closes(*tx.execute(found.where(numbered(prefix))).one())


def closers(tx: Transaction, prefix: str) -> list[str]:
    """For each order, "alarm" or "sweep", or "" while it is open."""
    found = select(orders.c.closed_at, orders.c.close_source).where(numbered(prefix)).order_by(orders.c.id)
    return [
        "" if at is None else "sweep" if source == Trigger.SWEEP else "alarm"
        for at, source in tx.execute(found)
    ]
