"""Who did what: changes to access and set-up, and what staff did to orders."""

import heapq
from typing import Any, NamedTuple

from sqlalchemy import insert, select

from webapp.clock import Instant
from webapp.orders.model import Actor
from webapp.queries import history
from webapp.queries.paging import NEWEST
from webapp.store.database import Transaction
from webapp.store.tables.access import audit_log
from webapp.store.tables.orders import by_staff, events


class Place(NamedTuple):
    """How far a reader has come: it has seen the rows with these ids and above, in each of the two tables."""

    log_id: int = NEWEST
    event_id: int = NEWEST


class Entry(NamedTuple):
    at: Instant
    actor: Actor
    action: str
    details: dict[str, Any]
    event: history.Event | None  # of something done to orders, stock or closing
    id: int


def record(tx: Transaction, actor: Actor, action: str, **details: object) -> None:
    tx.execute(insert(audit_log).values(at=tx.now, actor=actor, action=action, details=details or None))


def page(tx: Transaction, place: Place, limit: int) -> list[tuple[Entry, Place]]:
    """The next entries, newest first, each with the place after it. A place at 0 leaves its table out."""
    logged = select(audit_log).where(audit_log.c.id < place.log_id).order_by(audit_log.c.id.desc())
    by_hand = history.EVENTS.where(by_staff, events.c.id < place.event_id).order_by(events.c.id.desc())
    sources = (
        [
            Entry(r.at, Actor(r.actor), r.action, r.details or {}, None, r.id)
            for r in tx.execute(logged.limit(limit))
        ],
        [Entry(e.at, e.actor, e.type, e.details, e, e.id) for e in history.load(tx, by_hand.limit(limit))],
    )
    found = []
    for entry in list(heapq.merge(*sources, key=lambda entry: -entry.at))[:limit]:
        place = place._replace(event_id=entry.id) if entry.event else place._replace(log_id=entry.id)
        found.append((entry, place))
    return found
