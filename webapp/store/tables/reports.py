from sqlalchemy import BigInteger, Column, Index, Table

from webapp.store.tables.base import Json, Key, Micros, metadata

# What each order and case has added to the sums. It outlives them, and names no order and no buyer.
report_entries = Table(
    "report_entries",
    metadata,
    Column("source_id", BigInteger, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("at", Micros, primary_key=True),  # in the key, since SQLite hands out a deleted row's id again
    Column("lines", Json, nullable=False),
    Index("report_entries_by_time", "at", "source_id", "source"),
    sqlite_with_rowid=False,
)

report_sums = Table(
    "report_sums",
    metadata,
    Column("period", Micros, primary_key=True),
    Column("kind", Key, primary_key=True),
    Column("start", Micros, primary_key=True),
    Column("currency", Key, primary_key=True),
    Column("name", Key, primary_key=True),
    Column("times", BigInteger, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("units", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# One row.
report_progress = Table(
    "report_progress",
    metadata,
    Column("version", BigInteger, nullable=False),  # rises with each change to the sums
    Column("events_through", BigInteger, nullable=False),
    Column(
        "older", BigInteger, nullable=False
    ),  # orders up to this id predate the sums, and are yet to count
)
