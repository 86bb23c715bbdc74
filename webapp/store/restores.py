"""Noticing that the store may have been put back to an earlier time, and numbering past all that it has lost.

A store in use has a seal, which no restore brings along. SQLite's backups are made without it. On PostgreSQL
its table is unlogged, so WAL recovery and a standby find it empty; and it names the transaction that wrote
it, which pg_restore's is not. A crash of PostgreSQL breaks it too, and a needless leap does no harm.
"""

import logging
from typing import NamedTuple

from sqlalchemy import BigInteger, delete, func, insert, literal_column, select, text, update

from webapp.clock import SECOND, Instant
from webapp.store.database import Transaction
from webapp.store.tables.operations import continuity, seal
from webapp.store.tables.orders import events

log = logging.getLogger(__name__)

# What was lost is unknown, so the new numbers come from the clock: a microsecond for each event, and a second
# for each version of one order. Ids then stay exact in JavaScript, and versions fit 32 bits until 2093.
COUNTED_FROM: Instant = 1_735_689_600 * SECOND  # 2025
_NEWEST = select(func.coalesce(func.max(events.c.id), 0))
_FLOORS = select(continuity.c.least_event_id, continuity.c.least_version)
_RAISE_SEQUENCE = text("SELECT setval('events_id_seq', :least) FROM events_id_seq WHERE last_value < :least")


class Floors(NamedTuple):
    """Every event from now on has at least this id and this version."""

    event_id: int = 0
    version: int = 0


NEVER_RESTORED = Floors()


def floors(tx: Transaction) -> Floors:
    """Raise them first, if the seal is broken."""
    if not is_sealed(tx):
        before = Floors(*tx.execute(_FLOORS.with_for_update()).one())
        if not is_sealed(tx):  # or another instance came first
            _leap(tx, before)
    found = Floors(*tx.execute(_FLOORS).one())
    if found.event_id and tx.on_postgres:  # each time, since pg_restore sets sequences after all the rows
        tx.execute(_RAISE_SEQUENCE, {"least": found.event_id})
    return found


def next_event_ids(tx: Transaction, least: int, count: int) -> range | None:
    """None where the database's own will do. SQLite has no sequence: it counts on from the last row."""
    if tx.on_postgres or not least or tx.execute(_NEWEST).scalar_one() >= least:
        return None
    return range(least, least + count)


def is_sealed(tx: Transaction) -> bool:
    writer = literal_column("xmin::text::bigint" if tx.on_postgres else "0", BigInteger)
    return tx.execute(select(seal).where(seal.c.written_by == writer)).first() is not None


def put_seal(tx: Transaction) -> None:
    writer = literal_column("txid_current() & 4294967295" if tx.on_postgres else "0", BigInteger)
    tx.execute(delete(seal))
    tx.execute(insert(seal).values(written_by=writer))


def _leap(tx: Transaction, before: Floors) -> None:
    elapsed = tx.now - COUNTED_FROM
    # The second terms are for a clock that is behind.
    event_id = max(elapsed, tx.execute(_NEWEST).scalar_one() + 10**6)
    version = max(elapsed // SECOND, before.version + 1_000)
    tx.execute(update(continuity).values(least_event_id=event_id, least_version=version))
    put_seal(tx)
    log.info("The database was restored, recovered or upgraded, so event ids and versions leap ahead")
