"""The grace after a step of the database's clock, and the record that alerts and repairs go by."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select, update

from webapp.clock import SECOND, Duration, Instant
from webapp.orders import pauses
from webapp.orders.pauses import Pause, PauseKind
from webapp.runtime.presence import GONE_AFTER, GRACE
from webapp.store.database import Transaction
from webapp.store.tables.operations import continuity, instances

log = logging.getLogger(__name__)

ACTOR = "system:clock"
REPAIRS = 2  # one at once, and one for the calls that were under way


class Step(NamedTuple):
    size: Duration  # negative for a step back
    at: Instant
    repairs_left: int


_LAST = select(continuity.c.clock_step, continuity.c.clock_stepped_at, continuity.c.clock_repairs_left)
_LAST_BEAT = select(func.max(instances.c.seen_at))


def last(tx: Transaction) -> Step:
    return Step(*tx.execute(_LAST).one())


def recent(tx: Transaction) -> Step | None:
    step = last(tx)
    return step if step.size and abs(tx.now - step.at) < GRACE else None


def meet(tx: Transaction, seen: Sequence[Duration]) -> None:
    """`seen` are this process's new steps. A beat from the future shows one that no process was there for."""
    last_beat = tx.execute(_LAST_BEAT).scalar() or 0
    if not seen and last_beat < tx.now + GONE_AFTER:
        return
    size = min(seen, default=tx.now - last_beat)
    grace_ends = tx.now + GRACE
    repairs = REPAIRS if size < 0 else 0
    tx.execute(
        update(continuity).values(clock_step=size, clock_stepped_at=tx.now, clock_repairs_left=repairs)
    )
    pauses.begin(tx, Pause(PauseKind.GRACE, grace_ends, ACTOR, None, grace_ends))
    tx.execute(update(instances).values(seen_at=tx.now))  # so that it is not also taken for an outage
    log.warning("The database's clock jumped %+.0f s. No timer closes an order for a minute", size / SECOND)
