from sqlalchemy import BigInteger, Boolean, Column, Index, Table, Text

from webapp.store.tables.base import Json, Key, Micros, Serial, metadata

# What is left of a deleted order: enough to report its value by day, currency, provider and SKU.
deleted_orders = Table(
    "deleted_orders",
    metadata,
    Column("number", Key, primary_key=True),
    Column("status", Text, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("currency", Text, nullable=False),
    Column("received", BigInteger, nullable=False),
    Column("refunded", BigInteger, nullable=False),
    Column("created_at", Micros, nullable=False),
    Column("paid_at", Micros),
    Column("settled_at", Micros, nullable=False),  # when it was confirmed or closed
    Column("closed_by", Text),
    Column("rescued", Boolean, nullable=False),
    Column("provider", Text),  # the account of its last payment, or else of its last attempt
    Column("items", Json),  # [sku, quantity] for each
    Index("deleted_orders_by_time", "created_at"),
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
