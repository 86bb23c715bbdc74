"""The tables, one module per area. Importing this package fills `base.metadata` with all of them."""

from webapp.store.tables import access, bulk, operations, orders, webhooks

__all__ = ["access", "bulk", "operations", "orders", "webhooks"]
