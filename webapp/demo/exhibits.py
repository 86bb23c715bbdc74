"""What the tour shows of a scene with many orders, read from those orders."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import func, select

from webapp.clock import Duration
from webapp.demo.scoreboard import numbered
from webapp.orders.timers import Trigger
from webapp.store.database import Transaction
from webapp.store.tables.orders import orders


class Closes(NamedTuple):
    placed: int
    closed: int
    early: int
    slowest: Duration


def closes(tx: Transaction, prefix: str) -> Closes:
    delay = orders.c.closed_at - orders.c.deadline
    figures = (func.count(), func.count(delay), func.count().filter(delay < 0))
    found = select(*figures, func.coalesce(func.max(delay), 0)).where(numbered(prefix))
    return Closes(*tx.execute(found).one())


def closes_by_second(tx: Transaction, prefix: str, seconds: range) -> list[Counter[str]]:
    """For each second, how many closed because Redis rang, and how many the sweep found."""
    columns = [Counter[str]() for _ in seconds]
    closed = select(orders.c.closed_at, orders.c.close_source).where(
        numbered(prefix), orders.c.closed_at >= seconds.start, orders.c.close_source.in_(list(Trigger))
    )
    for at, source in tx.execute(closed):
        column = min((at - seconds.start) // seconds.step, len(columns) - 1)
        columns[column]["sweep" if source == Trigger.SWEEP else "redis"] += 1
    return columns
