from sqlalchemy import BigInteger, Column, Index, Table, Text

from webapp.store.tables.base import Key, Micros, Serial, metadata

# So that a deleted order's number is not used again, and the counts by status can still be checked.
deleted_orders = Table(
    "deleted_orders",
    metadata,
    Column("number", Key, primary_key=True),
    Column("status", Text, nullable=False),
    sqlite_with_rowid=False,
)

# Their payments and refunds, so that news of one is never taken for new money.
deleted_money = Table(
    "deleted_money",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("number", Key, nullable=False),
    Column("kind", Text, nullable=False),  # payment or refund
    Column("account", Key),
    Column("their_id", Key, nullable=False),  # the transaction's id, or the refund's
    Column("amount", BigInteger, nullable=False),
    Column("currency", Text, nullable=False),
    Column("at", Micros, nullable=False),
    Column("state", Text),  # of a refund
    Index("deleted_money_by_their_id", "their_id"),
    Index("deleted_money_by_time", "at"),
)
