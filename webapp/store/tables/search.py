from sqlalchemy import BigInteger, Column, ForeignKey, Index, Table

from webapp.store.tables.base import Key, Micros, metadata

# These two are written by the thousand, in the order's own transaction: a foreign key would only add a
# lookup per row.
search_terms = Table(
    "search_terms",
    metadata,
    Column("term", Key, primary_key=True),
    Column("rank", BigInteger, primary_key=True),  # minus the order's id, so that the newest comes first
    Index("search_terms_by_order", "rank", "term"),
    sqlite_with_rowid=False,
)

# An order's currency, amount and providers. As indexes on `orders`, each close would rewrite them.
filter_terms = Table(
    "filter_terms",
    metadata,
    Column("term", Key, primary_key=True),
    Column("created_at", Micros, primary_key=True),
    Column("order_id", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# Of money that came with no order.
payment_terms = Table(
    "payment_terms",
    metadata,
    Column("term", Key, primary_key=True),
    Column("payment_id", Key, ForeignKey("payments.id", ondelete="CASCADE"), primary_key=True),
    Index("payment_terms_by_payment", "payment_id"),
    sqlite_with_rowid=False,
)

# One row, for as long as some of what an earlier release stored has no terms.
unindexed = Table(
    "unindexed",
    metadata,
    Column("orders_up_to", BigInteger, primary_key=True, autoincrement=False),
    Column("references_from", Key),  # of unmatched money; none once that is done
)
