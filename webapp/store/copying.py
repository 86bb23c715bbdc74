"""Copying a SQLite store into an empty PostgreSQL one: every declared table, in one transaction."""

from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from sqlalchemy import JSON, Table, Text, cast, delete, func, inspect, select, text

from webapp.store import restores
from webapp.store.database import Database, Transaction
from webapp.store.migrate import upgrade
from webapp.store.progress import Progress, Say
from webapp.store.tables.base import metadata
from webapp.store.tables.operations import continuity, seal
from webapp.store.tables.reports import report_progress

PAGE = 5_000
_LAST_DRAWN = text("SELECT seq FROM sqlite_sequence WHERE name = :name")


class CopyError(Exception):
    pass


def copy_store(source: Database, target: Database, say: Say) -> int:
    """Return the number of rows. Both have this release's schema by the end."""
    with source.read() as old:
        return target.write(lambda new: _copy_all(old, new, say), seconds=None)


def _copy_all(old: Transaction, new: Transaction, say: Say) -> int:
    _refuse_unless_empty(new)
    upgrade(new, say)
    for table in reversed(metadata.sorted_tables):
        new.execute(delete(table))  # what the migrations put there
    rows = sum(_copy(old, new, table, say) for table in metadata.sorted_tables if table is not seal)
    if restores.is_sealed(old):
        restores.put_seal(new)
    return rows


def _refuse_unless_empty(new: Transaction) -> None:
    present = inspect(new.connection).get_table_names()
    never_empty = (continuity.name, seal.name, report_progress.name)
    ours = [name for name in present if name in metadata.tables and name not in never_empty]
    for name in ours:
        if "alembic_version" not in present or new.execute(text(f"SELECT 1 FROM {name} LIMIT 1")).first():
            raise CopyError(f"The target is not empty: see its table {name}. Create a new database.")


def _copy(old: Transaction, new: Transaction, table: Table, say: Say) -> int:
    count: int = old.execute(select(func.count()).select_from(table)).scalar_one()
    names = ", ".join(f'"{column.name}"' for column in table.c)
    driver: Any = new.connection.connection.driver_connection
    sent = 0
    try:
        with driver.cursor().copy(f"COPY {table.name} ({names}) FROM STDIN") as stream:
            for page in _pages(old, table, Progress(say, f"Copying {table.name}", count)):
                sent += _checksum(page)
                for row in page:
                    stream.write_row(row)
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise CopyError(f"PostgreSQL did not take {table.name}, so nothing was copied: {cause}") from None
    if sum(map(_checksum, _pages(new, table, Progress(say, f"Checking {table.name}", count)))) != sent:
        raise CopyError(f"The copy of {table.name} differs from the original, so nothing was kept.")
    _continue_ids(old, new, table)
    new.execute(text(f"ANALYZE {table.name}"))
    return count


def _pages(tx: Transaction, table: Table, progress: Progress) -> Iterator[Sequence[tuple[Any, ...]]]:
    columns = (cast(column, Text) if isinstance(column.type, JSON) else column for column in table.c)
    for page in tx.execute(select(*columns).execution_options(yield_per=PAGE)).partitions():
        yield [tuple(row) for row in page]
        progress.advance(len(page))


def _checksum(rows: Sequence[tuple[Any, ...]]) -> int:
    """The same in any order."""
    return sum(map(hash, rows))


def _continue_ids(old: Transaction, new: Transaction, table: Table) -> None:
    """Past those of deleted rows too, where SQLite has kept count."""
    if (serial := table.autoincrement_column) is not None:
        drawn = old.execute(_LAST_DRAWN, {"name": table.name}).scalar() or 0
        if last := max(drawn, old.execute(select(func.max(serial))).scalar() or 0):
            new.execute(select(func.setval(func.pg_get_serial_sequence(table.name, serial.name), last)))
