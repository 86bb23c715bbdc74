"""Which instances are alive, and the grace that follows a time when none was."""

from sqlalchemy import delete, insert, select

from webapp.clock import MINUTE, SECOND
from webapp.orders import pauses
from webapp.orders.pauses import Pause, PauseKind
from webapp.orders.watching import shop_is_asked
from webapp.store.database import Transaction
from webapp.store.tables.operations import instances

BEAT_EVERY = 2 * SECOND
GONE_AFTER = 15 * SECOND
OUTAGE = 10 * SECOND
LONG_OUTAGE = MINUTE + BEAT_EVERY
GRACE = MINUTE


def beat(tx: Transaction, instance_id: str) -> int:
    """Return how many instances are alive."""
    seen = dict(tx.execute(select(instances)).all())
    gap = tx.now - max(seen.values(), default=tx.now)
    if gap > OUTAGE and not shop_is_asked(tx):
        last_deadline = tx.now if gap > LONG_OUTAGE else None
        pauses.begin(tx, Pause(PauseKind.GRACE, tx.now + GRACE, "system:restart", None, last_deadline))
    gone = {id for id, seen_at in seen.items() if abs(tx.now - seen_at) > GONE_AFTER} | {instance_id}
    tx.execute(delete(instances).where(instances.c.id.in_(sorted(gone))))
    tx.execute(insert(instances).values(id=instance_id, seen_at=tx.now))
    return len(seen.keys() - gone) + 1
