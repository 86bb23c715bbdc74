from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text

from webapp.store.tables.base import Key, Micros, metadata

# One row, from the first time that a shop's table is followed.
following = Table(
    "following",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("source", Text, nullable=False),  # a digest of the settings; when it changes, reading starts over
    Column("since", Micros, nullable=False),  # older orders are left alone
    Column("found_start", Boolean, nullable=False),
    Column("first_position", Text),  # of a row from before `since`, if the table has one
    Column("last_position", Text),
    Column("read_through", Micros),  # the creation time that the look back has reached
    Column("caught_up", Boolean, nullable=False),
    Column("read_at", Micros),
    Column("unpaid_read_at", Micros),  # every unpaid row has been read again since then
    Column("error", Text),
    Column("runner", Text),
    Column("leased_until", Micros, nullable=False),
)

# What the shop's table last said of an order.
followed_orders = Table(
    "followed_orders",
    metadata,
    Column("order_id", BigInteger, primary_key=True, autoincrement=False),
    Column("source", Text, nullable=False),
    Column("position", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("state", Key, nullable=False),
    Column("changed_at", Micros, nullable=False),  # when we first saw that state
    Column("created_at", Micros, nullable=False),
    Column("deadline", Micros, nullable=False),
    Column("cancelled_at", Micros),
    Index("followed_by_state", "state", "order_id"),
    Index("followed_by_age", "created_at"),
)

bad_rows = Table(
    "bad_rows",
    metadata,
    Column("name", Key, primary_key=True),  # the order's number, or failing that its position
    Column("problem", Text, nullable=False),
)
