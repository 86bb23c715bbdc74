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

# See orders/rules.py.
rules = Table(
    "rules",
    metadata,
    Column("name", Key, primary_key=True),
    Column("value", BigInteger, nullable=False),
    Column("since", Micros, nullable=False),
)

# A run of cases about one provider account, or the shop, that did not answer.
outages = Table(
    "outages",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),  # its first case's
    Column("reason", Key, nullable=False),
    Column("account", Text, nullable=False),  # empty for the shop
    Column("first_at", Micros, nullable=False),
    Column("last_at", Micros, nullable=False),
    Column("last_case_id", BigInteger, nullable=False),
    Column("cases", BigInteger, nullable=False),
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
