"""Reading events in the order of their ids, without missing one.

On PostgreSQL an id is drawn at the INSERT and shows at the COMMIT, so 8 can show while 7 is still on its way.
An INSERT locks the table before it draws an id, and keeps that lock to the end. So once the transactions that
held the lock when 8 showed are gone, nothing below 8 can still appear. No writer ever waits for a reader.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

import gevent
from sqlalchemy import func, select, text

from webapp.queries import history
from webapp.store.database import Database, Transaction
from webapp.store.tables.orders import events

NEWEST = select(func.coalesce(func.max(events.c.id), 0))
_WRITERS = text("""
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'events'::regclass AND mode = 'RowExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
""")
LOOK_EVERY_SECONDS = 0.01


class _Sighting(NamedTuple):
    newest: int
    writers: frozenset[str]


class Feed:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._horizon = 0
        self._awaited: _Sighting | None = None

    def horizon(self, wait_seconds: float = 0.25) -> int:
        """An id up to which the events are final. Call it outside a transaction, and read in a new one."""
        give_up = time.monotonic() + wait_seconds
        newest = self._look()
        while self._horizon < newest and time.monotonic() < give_up:
            gevent.sleep(LOOK_EVERY_SECONDS)
            self._look()
        return self._horizon

    def page(self, after: int, limit: int) -> Sequence[history.Event]:
        horizon = self._horizon if after + limit <= self._horizon else self.horizon()
        wanted = history.EVENTS.where(events.c.id > after, events.c.id <= horizon)
        with self._database.read() as tx:
            return history.load(tx, wanted.order_by(events.c.id).limit(limit))

    def _look(self) -> int:
        # Taken first: a sighting that another greenlet makes meanwhile may be newer than what we will see.
        awaited = self._awaited
        with self._database.read() as tx:
            newest: int = tx.execute(NEWEST).scalar_one()
            writers = _writers(tx) if newest > self._horizon else frozenset()
        if not writers:
            self._horizon = max(self._horizon, newest)
        elif awaited and awaited.writers.isdisjoint(writers):
            self._horizon = max(self._horizon, awaited.newest)
        if self._awaited is None or self._awaited.newest <= self._horizon:
            self._awaited = _Sighting(newest, writers)
        return newest


def _writers(tx: Transaction) -> frozenset[str]:
    # SQLite has one writer at a time, so its ids commit in order.
    return frozenset(tx.execute(_WRITERS).scalars() if tx.on_postgres else ())
