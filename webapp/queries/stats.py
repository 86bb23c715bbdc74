"""How things stand: the counts for /stats, and the index of what comes due."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import func, select, tuple_

from webapp.clock import Duration, Instant
from webapp.orders import case_counts, pauses, tallies
from webapp.orders.book import DUE_AT
from webapp.orders.model import OPEN, Status
from webapp.orders.pauses import Pause
from webapp.orders.timers import Timer
from webapp.queries import pending_work
from webapp.store.database import Transaction
from webapp.store.long_reads import long_read
from webapp.store.tables.orders import orders, status_time

MOST_OVERDUE_COUNTED = 50_000


@dataclass(frozen=True, slots=True)
class Stats:
    orders: dict[str, int]  # by status
    stuck: int
    open_cases: int
    totals: Counter[str]  # see `tallies`
    pause: Pause | None


def read(tx: Transaction) -> Stats:
    totals = tallies.totals(tx)
    by_status = {status.value: totals[f"status:{status}"] for status in Status}
    open_cases = sum(group.cases for group in case_counts.groups(totals))
    return Stats(by_status, totals[case_counts.STUCK_ORDERS], open_cases, totals, pauses.current(tx))


def overdue(tx: Transaction) -> tuple[int, Instant | None]:
    """Open orders past their deadline, whatever they wait for, and the oldest such deadline."""
    count, oldest = 0, []
    for status in OPEN:
        late = (
            select(status_time).where(orders.c.status == status, status_time <= tx.now).order_by(status_time)
        )
        if (first := tx.execute(late.limit(1)).scalar()) is not None:
            # Counted in the index alone.
            rows = late.with_only_columns(orders.c.id).limit(MOST_OVERDUE_COUNTED).subquery()
            count += tx.execute(long_read(select(func.count()).select_from(rows))).scalar_one()
            oldest.append(first)
    return count, min(oldest, default=None)


def closing_lag(tx: Transaction) -> Duration:
    """How long the most overdue order has waited for the closing step. A pause is not lag."""
    lag = tx.now - (pending_work.look(tx).next_due[Timer.PAY] or tx.now)
    return lag if lag > 0 and not pauses.current(tx) else 0


def upcoming(
    tx: Transaction, timer: Timer, after: tuple[Instant, int], until: Instant | None, limit: int
) -> list[tuple[Instant, int, str]]:
    due_at = DUE_AT[timer]
    following = select(due_at, orders.c.id, orders.c.number).where(
        due_at >= after[0], tuple_(due_at, orders.c.id) > after
    )
    if until is not None:
        following = following.where(due_at <= until)
    return [
        (at, id, number)
        for at, id, number in tx.execute(following.order_by(due_at, orders.c.id).limit(limit))
    ]
