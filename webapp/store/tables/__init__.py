"""The tables, one module per area. Importing this package fills `base.metadata` with all of them."""

from webapp.store.tables import access, operations, orders

__all__ = ["access", "operations", "orders"]
