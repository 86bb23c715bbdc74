"""Stock, a page at a time. Both lists walk an index."""

from sqlalchemy import select

from webapp.orders.stock import Level
from webapp.store.database import Transaction
from webapp.store.tables.orders import holds, stock


def levels(tx: Transaction, start: str, after: str, limit: int) -> list[Level]:
    """Of the SKUs that begin with `start`: as typed, or all in one case."""
    found: dict[str, Level] = {}
    for spelling in {start, start.upper(), start.lower()}:
        # One lower bound: given two, SQLite seeks to the first and steps over every earlier page.
        onward = stock.c.sku > after if after >= spelling else stock.c.sku >= spelling
        rows = select(stock).where(onward, stock.c.sku <= spelling + "\U0010ffff")
        found |= {row.sku: Level(*row) for row in tx.execute(rows.order_by(stock.c.sku).limit(limit))}
    return [found[sku] for sku in sorted(found)[:limit]]


def holds_on(tx: Transaction, sku: str, after_order_id: int, limit: int) -> dict[int, int]:
    """Quantities by order id, oldest order first."""
    rows = select(holds.c.order_id, holds.c.quantity).where(
        holds.c.sku == sku, holds.c.order_id > after_order_id
    )
    return dict(tx.execute(rows.order_by(holds.c.order_id).limit(limit)).all())
