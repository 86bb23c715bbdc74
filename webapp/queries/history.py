"""Reading events. `Book.record` appends them, and only erasure changes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Executable, select

from webapp.clock import Instant, rfc3339
from webapp.orders.model import Actor
from webapp.queries.paging import NEWEST
from webapp.store.database import Transaction
from webapp.store.tables.orders import events, orders

LONGEST_TIMELINE = 1_000


@dataclass(frozen=True, slots=True)
class Event:
    id: int
    order_id: int | None
    type: str
    at: Instant
    actor: Actor
    number: str | None
    status: str | None
    version: int | None
    details: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        """As the API and webhooks show it."""
        order = {"number": self.number, "status": self.status, "version": self.version} if self.number else {}
        data = order | {name: value for name, value in self.details.items() if value is not None}
        return {
            "id": self.id,
            "type": self.type,
            "timestamp": rfc3339(self.at),
            "actor": self.actor,
            "data": data,
        }


_NUMBER = select(orders.c.number).where(orders.c.id == events.c.order_id).scalar_subquery()
EVENTS = select(
    *(events.c.id, events.c.order_id, events.c.type, events.c.at, events.c.actor),
    *(_NUMBER, events.c.status, events.c.version, events.c.details),
)


def load(tx: Transaction, statement: Executable) -> Sequence[Event]:
    """`statement` is EVENTS with conditions."""
    return [
        Event(id, order_id, type, at, Actor(actor), number, status, version, details or {})
        for id, order_id, type, at, actor, number, status, version, details in tx.execute(statement)
    ]


def timeline(
    tx: Transaction, order_id: int, limit: int = LONGEST_TIMELINE, before: int = NEWEST
) -> Sequence[Event]:
    """The order's latest events, oldest first."""
    newest_first = EVENTS.where(events.c.order_id == order_id, events.c.id < before).order_by(
        events.c.id.desc()
    )
    return load(tx, newest_first.limit(limit))[::-1]


def latest(tx: Transaction, limit: int) -> Sequence[Event]:
    return load(tx, EVENTS.order_by(events.c.id.desc()).limit(limit))
