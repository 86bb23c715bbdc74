from sqlalchemy import BigInteger, Column, ForeignKey, Index, Table, Text

from webapp.store.tables.base import Micros, Serial, metadata

# What staff write to each other. They are not events, which also go to the shop's webhooks.
notes = Table(
    "notes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("order_id", BigInteger, ForeignKey("orders.id")),  # none for a case of unmatched money
    Column("case_id", BigInteger, ForeignKey("cases.id")),  # none for a note on the order as a whole
    Column("at", Micros, nullable=False),
    Column("actor", Text, nullable=False),
    Column("text", Text, nullable=False),
    Index("notes_by_order", "order_id"),
    Index("notes_by_case", "case_id"),
)
