from sqlalchemy import BigInteger, Column, Integer, Table, Text

from webapp.store.tables.base import Json, Key, Micros, Serial, metadata

# While one of these lasts, timers close nothing.
pauses = Table(
    "pauses",
    metadata,
    Column("kind", Key, primary_key=True),
    Column("until", Micros, nullable=False),
    Column("actor", Text, nullable=False),
    Column("reason", Text),
    Column("last_deadline", Micros),
)

instances = Table(
    "instances",
    metadata,
    Column("id", Key, primary_key=True),
    Column("seen_at", Micros, nullable=False),
)

# One row. See store/restores.py and runtime/clock_steps.py.
continuity = Table(
    "continuity",
    metadata,
    Column("least_event_id", BigInteger, nullable=False),
    Column("least_version", Integer, nullable=False),
    Column("clock_step", Micros, nullable=False),
    Column("clock_stepped_at", Micros, nullable=False),
    Column("clock_repairs_left", Integer, nullable=False),
)

# Unlogged on PostgreSQL.
seal = Table("seal", metadata, Column("written_by", BigInteger, nullable=False))

# Provider credentials that have found at least one attempt, so that their "not found" can be believed.
proven_accounts = Table("proven_accounts", metadata, Column("identity", Key, primary_key=True))

# Each transaction appends its counts here, which needs no lock; they are then folded into `tallies`.
tally_log = Table(
    "tally_log",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", Micros, nullable=False),
    Column("counts", Json, nullable=False),
)

tallies = Table(
    "tallies",
    metadata,
    Column("period", Micros, primary_key=True),  # 0 for all time
    Column("start", Micros, primary_key=True),
    Column("name", Key, primary_key=True),
    Column("value", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
