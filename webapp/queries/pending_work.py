"""What there is to do, in one cheap query. It is all that an idle instance asks about its orders."""

from typing import NamedTuple

from sqlalchemy import exists, select

from webapp.clock import Instant
from webapp.orders.book import DUE_AT
from webapp.orders.timers import Timer
from webapp.store.database import Transaction
from webapp.store.tables.operations import tally_log
from webapp.store.tables.orders import awaits_a_match

_PENDING = select(
    exists(select(tally_log.c.id)),
    exists().where(awaits_a_match),
    *(select(at).where(at.is_not(None)).order_by(at).limit(1).scalar_subquery() for at in DUE_AT.values()),
)


class PendingWork(NamedTuple):
    counts_to_fold: bool
    money_to_match: bool
    next_due: dict[Timer, Instant | None]

    def is_due_by(self, timer: Timer, moment: Instant) -> bool:
        due_at = self.next_due[timer]
        return due_at is not None and due_at <= moment


UNKNOWN = PendingWork(False, False, dict.fromkeys(Timer, 0))


def look(tx: Transaction) -> PendingWork:
    counts_to_fold, money_to_match, *next_due = tx.execute(_PENDING).one()
    return PendingWork(counts_to_fold, money_to_match, dict(zip(DUE_AT, next_due, strict=True)))
