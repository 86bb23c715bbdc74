"""Stock, a page at a time. Both lists walk an index."""

from sqlalchemy import func, or_, select

from webapp.orders.stock import Level
from webapp.store.database import Transaction
from webapp.store.tables.orders import holds, stock


def levels(tx: Transaction, text: str, after: str, limit: int) -> list[Level]:
    """Of the SKUs that contain the text, in either case."""
    rows = select(stock).where(stock.c.sku > after).order_by(stock.c.sku).limit(limit)
    if text:
        # Both databases know the case of ASCII letters alone, so the others are tried in each usual case.
        spellings = {text, text.upper(), text.lower(), text.title()} if not text.isascii() else {text}
        lowered = (each.encode().lower().decode() for each in sorted(spellings))
        rows = rows.where(or_(*(func.lower(stock.c.sku).contains(each, autoescape=True) for each in lowered)))
    return [Level(*row) for row in tx.execute(rows)]


def holds_on(tx: Transaction, sku: str, after_order_id: int, limit: int) -> dict[int, int]:
    """Quantities by order id, oldest order first."""
    rows = select(holds.c.order_id, holds.c.quantity).where(
        holds.c.sku == sku, holds.c.order_id > after_order_id
    )
    return dict(tx.execute(rows.order_by(holds.c.order_id).limit(limit)).all())
