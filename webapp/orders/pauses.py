"""Times during which timers close nothing. Checks for money go on, and so do closes that someone asks for."""

from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import bindparam, delete, func, insert, select

from webapp.clock import Instant
from webapp.store.database import Transaction
from webapp.store.tables.operations import pauses


class PauseKind(StrEnum):
    ADMIN = "admin"
    GRACE = "grace"  # after our own outage, so that the retried calls of a shop that is not asked come first


class Pause(NamedTuple):
    kind: str
    until: Instant
    actor: str
    reason: str | None = None
    last_deadline: Instant | None = None  # of the orders with a provider to ask that a grace holds too


LAST_ENDS_AT = select(func.max(pauses.c.until)).scalar_subquery()
_CURRENT = select(pauses).where(pauses.c.until > bindparam("now")).order_by(pauses.c.kind)


def current(tx: Transaction) -> Pause | None:
    row = tx.execute(_CURRENT, {"now": tx.now}).first()
    return Pause(*row) if row else None


def begin(tx: Transaction, pause: Pause) -> None:
    tx.execute(delete(pauses).where(pauses.c.kind == pause.kind))
    tx.execute(insert(pauses).values(pause._asdict()))


def end(tx: Transaction) -> None:
    tx.execute(delete(pauses))
