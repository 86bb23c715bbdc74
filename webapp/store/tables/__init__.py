"""The tables, one module per area. Importing this package fills `base.metadata` with all of them."""

from webapp.store.tables import (
    access,
    alerts,
    bulk,
    deleted,
    following,
    notes,
    operations,
    orders,
    reports,
    search,
    sessions,
    statements,
    webhooks,
)

__all__ = [
    "access",
    "alerts",
    "bulk",
    "deleted",
    "following",
    "notes",
    "operations",
    "orders",
    "reports",
    "search",
    "sessions",
    "statements",
    "webhooks",
]
