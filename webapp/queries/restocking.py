"""Whether closed orders could have their stock back. The verb judges again, under a lock."""

from collections import Counter
from collections.abc import Collection
from typing import Literal

from sqlalchemy import select

from webapp.orders import stock
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.orders import orders

Supply = Literal["enough", "short", "untracked"]


def supplies(tx: Transaction, order_ids: Collection[int]) -> dict[int, Supply]:
    """By order, for those that have items."""
    baskets: dict[int, Counter[str]] = {}
    for id, items in tx.execute(select(orders.c.id, orders.c["items"]).where(among(orders.c.id, order_ids))):
        for item in items:
            baskets.setdefault(id, Counter())[item["sku"]] += item["quantity"]
    levels = stock.levels(tx, {sku for basket in baskets.values() for sku in basket})
    return {id: _supply(basket, levels) for id, basket in baskets.items()}


def _supply(basket: Counter[str], levels: dict[str, stock.Level]) -> Supply:
    if any(sku in levels and wanted > levels[sku].available for sku, wanted in basket.items()):
        return "short"
    return "enough" if basket.keys() <= levels.keys() else "untracked"
