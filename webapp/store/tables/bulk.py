from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, Table, Text

from webapp.store.tables.base import Json, Key, Micros, Serial, metadata

bulk_jobs = Table(
    "bulk_jobs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("action", Text, nullable=False),
    Column("state", Key, nullable=False),
    Column("actor", Text, nullable=False),
    Column("created_at", Micros, nullable=False),
    Column("preview", Json, nullable=False),
    Column("counts", Json, nullable=False),  # of its items, by outcome
    Column("duration", Micros),  # what Extend adds, or how long a reopened order has to be paid
    Column("reason", Text),
    Column("started_at", Micros),
    Column("cancelled_by", Text),
    Column("finished_at", Micros),
    Column("runner", Text),  # the instance that holds the lease
    Column("leased_until", Micros),
    Index("bulk_jobs_by_state", "state", "id"),
    sqlite_autoincrement=True,  # a tab left open on a pruned preview must never start another one
)

bulk_items = Table(
    "bulk_items",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("job_id", BigInteger, ForeignKey("bulk_jobs.id"), nullable=False),
    Column("number", Key, nullable=False),  # or the pasted text that names no order
    Column("version", Integer),  # as previewed
    Column("outcome", Key, nullable=False),
    Column("at", Micros),
    Column("refusal", Text),  # JSON: its code, message and facts
    Index("bulk_items_by_outcome", "job_id", "outcome", "id"),
)
