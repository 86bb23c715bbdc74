from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text

from webapp.store.tables.base import VACUUM_OFTEN, Json, Key, Micros, Serial, metadata, partial_index

webhook_endpoints = Table(
    "webhook_endpoints",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("url", Text, nullable=False),
    Column("event_types", Json, nullable=False),  # empty for all
    Column("tag", Text, nullable=False),  # random, so that no two installations make the same webhook-id
    Column("secret", Text, nullable=False),
    Column("old_secret", Text),
    Column("old_secret_until", Micros),
    Column("created_at", Micros, nullable=False),
    Column("disabled_at", Micros),
    Column("removed_at", Micros),
    Column("queued_through", BigInteger, nullable=False),  # the last event considered for it
    Column("failing_since", Micros),  # the first failure since the last success
    Column("failures", Integer, nullable=False),  # deliveries whose first try has failed since then
    Column("last_error", Text),
    Column("quiet_until", Micros),  # it asked us to slow down
    Column("probe_at", Micros),
    Column("leased_by", Text),
    Column("leased_until", Micros),
    Column("asks", Boolean),  # true or null, so that the index allows one such endpoint
    Column("name", Text),
    Index("webhook_endpoints_one_asks", "asks", unique=True),
    sqlite_autoincrement=True,  # a removed endpoint's id must never come back
)

# Written by the thousand, under their endpoint's lock: a foreign key would only add a lookup per row.
webhook_deliveries = Table(
    "webhook_deliveries",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("endpoint_id", BigInteger, nullable=False),
    Column("event_id", BigInteger, nullable=False),
    Column("order_id", BigInteger),
    Column("state", Key, nullable=False),
    Column("due_at", Micros),  # among an order's pending deliveries, only the one whose turn it is has this
    Column("tries", Integer, nullable=False),
    Column("first_tried_at", Micros),  # since it was last queued
    Column("tried_at", Micros),
    Column("status", Integer),  # of the last reply
    Column("error", Text),
    Index("webhook_deliveries_by_order", "order_id", "id"),
    Index("webhook_deliveries_by_state", "endpoint_id", "state", "id"),
    postgresql_with=VACUUM_OFTEN,
)
partial_index(
    "webhook_deliveries_to_send",
    webhook_deliveries.c.endpoint_id,
    webhook_deliveries.c.due_at,
    webhook_deliveries.c.id,
    where=webhook_deliveries.c.due_at.is_not(None),
)
