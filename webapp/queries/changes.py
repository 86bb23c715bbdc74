"""Who did what to an order, for someone whose action it got in the way of."""

from typing import NamedTuple

from sqlalchemy import func, select

from webapp.clock import Instant
from webapp.orders.model import Actor
from webapp.store.database import Transaction
from webapp.store.tables.orders import events

MOST_TOLD = 3
VERSIONS_READ = 12


class Change(NamedTuple):
    event: str
    actor: str
    at: Instant

    @property
    def is_a_decision(self) -> bool:
        return Actor(self.actor).kind in ("user", "key")


def after_version(tx: Transaction, order_id: int, version: int) -> list[Change]:
    """The latest few, oldest first. What followed in the same transaction is left out."""
    firsts = (
        select(func.min(events.c.id))
        .where(events.c.order_id == order_id, events.c.version > version)
        .group_by(events.c.version)
        .order_by(events.c.version.desc())
        .limit(VERSIONS_READ)
    )
    rows = select(events.c.type, events.c.actor, events.c.at).where(events.c.id.in_(firsts))
    by_moment: dict[Instant, Change] = {}
    for row in tx.execute(rows.order_by(events.c.id)):
        by_moment.setdefault(row.at, Change(*row))
    return list(by_moment.values())[-MOST_TOLD:]


def by_others(tx: Transaction, order_id: int, actor: str, since: Instant) -> list[Change]:
    return [each for each in after_version(tx, order_id, 0) if each.at > since and each.actor != actor]
