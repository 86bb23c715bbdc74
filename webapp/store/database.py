"""Transactions: the one way to the stored data."""

import sqlite3
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import gevent
from sqlalchemy import (
    Connection,
    CursorResult,
    Executable,
    Select,
    Table,
    TextClause,
    UpdateBase,
    column,
    exc,
    make_url,
    text,
)

from webapp.clock import MILLISECOND, SECOND, Duration, Instant, host_now
from webapp.store.breaks import Breaks, steady_now
from webapp.store.engines import open_engine
from webapp.store.watchdog import Watchdog
from webapp.store.write_lock import WriteLock

T = TypeVar("T")

POSTGRES_NOW = text("""
    SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint AS reading,
      concat(extract(epoch FROM pg_postmaster_start_time()), '/', pg_relation_filenode(to_regclass('seal')))
        AS store
""")
LOST_A_RACE = {"23505", "40P01"}  # PostgreSQL's unique_violation and deadlock_detected
NOT_ALLOWED = "42501"  # insufficient_privilege
TRIES = 6
LONGEST_WRITE_SECONDS = 10  # a commit can hang while the server still answers, as when its disk stalls


class DatabaseUnavailable(Exception):
    """The database is down, full or too busy. Trying again later is safe."""


class _TooSlow(BaseException):
    """Not an Exception, so SQLAlchemy drops the connection and does not wait for a rollback."""


class DatabaseClock:
    """Follows the database's clock between transactions, for setting alarms and drawing countdowns."""

    def __init__(self) -> None:
        self._offset: Duration = 0
        self._learnt_at: Instant = 0

    def now(self) -> Instant:
        return host_now() + self._offset

    def learn(self, asked_at: Instant, reading: Instant) -> None:
        answered_at = host_now()
        # The true offset lies between these two. The lower bound is kept, so an alarm is never early.
        lowest, highest = reading - answered_at, reading - asked_at
        aged = abs(answered_at - self._learnt_at) > 10 * SECOND and highest - lowest < 2 * MILLISECOND
        if aged or not lowest <= self._offset <= highest:
            self._offset, self._learnt_at = lowest, answered_at


class Transaction:
    def __init__(self, connection: Connection, clock: DatabaseClock, breaks: Breaks) -> None:
        self.connection = connection
        self.on_postgres = connection.dialect.name == "postgresql"
        self._clock = clock
        self._breaks = breaks
        self._now: Instant | None = None
        self._gathers = False
        self._unsent: dict[Table, tuple[UpdateBase, Mapping[str, Any]]] = {}

    @property
    def now(self) -> Instant:
        """The database's clock, read once. It alone decides what is due."""
        if self._now is None:
            began, asked_at = steady_now(), host_now()
            reading = self.execute(POSTGRES_NOW).one() if self.on_postgres else None
            self._now = self._heed_clock(began, asked_at, reading)
        return self._now

    @now.setter
    def now(self, instant: Instant) -> None:
        self._now = instant

    def one_with_now(self, statement: Select[*tuple[Any, ...]]) -> Sequence[Any]:
        """Its only row. If `now` is still unread, it comes in the same round trip."""
        if self._now is not None or not self.on_postgres:
            return self.execute(statement).one()
        began, asked_at = steady_now(), host_now()
        row = self.execute(_with_clock(statement, POSTGRES_NOW)).one()
        self._now = self._heed_clock(began, asked_at, row[-2:])
        return row[:-2]

    def _heed_clock(self, began: Instant, asked_at: Instant, reading: Sequence[Any] | None) -> Instant:
        now = int(reading[0]) if reading else asked_at
        if reading:
            self._clock.learn(asked_at, now)
            self._breaks.see_store(reading[1])
        self._breaks.see_time(began, now)
        return now

    def execute(
        self, statement: Executable, values: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    ) -> CursorResult[*tuple[Any, ...]]:
        if self._unsent:
            self._send_gathered()
        return self.connection.execute(statement, values)

    def send(self, table: Table, write: UpdateBase, values: Mapping[str, Any]) -> None:
        """A write with no result, whose values have names that no other table's have."""
        if table in self._unsent:  # the parts of one statement run in no set order
            self._send_gathered()
        self._unsent[table] = write, values
        if not self._gathers:
            self._send_gathered()

    @contextmanager
    def together(self) -> Iterator[None]:
        """Writes that are sent one after another share a statement: a round trip costs more than a row."""
        self._gathers = True
        try:
            yield
            if self._unsent:
                self._send_gathered()
        finally:
            self._gathers, self._unsent = False, {}

    def _send_gathered(self) -> None:
        writes, values = zip(*self._unsent.values(), strict=True)
        self._unsent = {}
        self.connection.execute(_as_one(writes), dict(ChainMap(*values)))


@lru_cache
def _with_clock(statement: Select[*tuple[Any, ...]], clock: TextClause) -> Executable:
    return statement.add_columns(*clock.columns(column("reading"), column("store")).subquery().c)


@lru_cache(256)
def _as_one(writes: tuple[UpdateBase, ...]) -> Executable:
    *earlier, last = writes
    return last.add_cte(*(each.cte() for each in earlier))


class Database:
    def __init__(self, url: str) -> None:
        address = make_url(url)
        self.file = Path(address.database or "") if address.get_backend_name() == "sqlite" else None
        self.clock = DatabaseClock()
        self.breaks = Breaks()
        self._lock: AbstractContextManager[None] = WriteLock(self.file) if self.file else nullcontext()
        self._writer = open_engine(address, writer=True)
        # A pool of their own keeps busy pages from starving the step that closes orders.
        self._reader = open_engine(address, writer=False)
        self._watchdog: AbstractContextManager[None] = (
            nullcontext() if self.file else Watchdog(self._writer, self._reader)
        )

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """One consistent snapshot."""
        with _outages(), self._watchdog, self._reader.begin() as connection:
            yield Transaction(connection, self.clock, self.breaks)

    def write(self, work: Callable[[Transaction], T], seconds: float | None = LONGEST_WRITE_SECONDS) -> T:
        """Run `work` and commit. If it loses a race it runs again, so it must touch only the database."""
        with _outages(), self._watchdog, gevent.Timeout(seconds, _TooSlow):
            for _ in range(TRIES - 1):
                try:
                    return self._write_once(work)
                except exc.DBAPIError as error:
                    if getattr(error.orig, "sqlstate", None) not in LOST_A_RACE:
                        raise
            return self._write_once(work)

    def _write_once(self, work: Callable[[Transaction], T]) -> T:
        with self._lock, self._writer.begin() as connection:
            return work(Transaction(connection, self.clock, self.breaks))

    def empty_log(self) -> None:
        """SQLite's write-ahead log still holds what was erased. It can be emptied only between readers."""
        for _ in range(TRIES if self.file else 0):
            with _outages(), self._lock, closing(self._writer.raw_connection()) as connection:
                cursor = connection.cursor()
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                [(was_busy, *_pages)] = cursor.fetchall()
            if not was_busy:
                return
            gevent.sleep(0.5)

    def close(self) -> None:
        self._reader.dispose()
        with self._lock:  # closing SQLite's last connection writes a checkpoint
            self._writer.dispose()
        if isinstance(self._lock, WriteLock):
            self._lock.close()


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except _TooSlow:
        raise DatabaseUnavailable("a write was given up for taking too long") from None
    except (exc.TimeoutError, sqlite3.OperationalError) as error:
        raise DatabaseUnavailable(str(error)) from error
    except exc.DBAPIError as error:
        damaged = type(error.orig) is sqlite3.DatabaseError
        forbidden = getattr(error.orig, "sqlstate", None) == NOT_ALLOWED
        if isinstance(error, exc.OperationalError) or error.connection_invalidated or damaged or forbidden:
            raise DatabaseUnavailable(str(error.orig).partition("\n")[0]) from error
        raise
