"""Stock levels and holds. A SKU that nobody registered is untracked: it is never held and never short."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import Text, bindparam, cast, delete, insert, select

from webapp.limits import MOST_ITEMS
from webapp.orders.model import HOLDING, Item
from webapp.refusals import Refusal
from webapp.store.advisory_locks import AdvisoryLocks
from webapp.store.database import Transaction
from webapp.store.sets import among, insert_rows, listed, update_rows
from webapp.store.tables.orders import holds, orders, stock

LARGE_BASKET = 20  # items; even a full batch of smaller ones moves quickly
MOST_HOLDS_AT_ONCE = 20_000

# An untracked SKU has no row to lock, so its first count and an order for it would each miss the other.
_FIRST_COUNTS = AdvisoryLocks(0x4F57_534B)
_LEVELS = select(stock.c.sku, stock.c.on_hand, stock.c.held).where(among(stock.c.sku, listed("skus")))
# Always in the order of SKUs, so orders that name the same ones never deadlock.
_LOCK = _LEVELS.order_by(stock.c.sku).with_for_update()
_DROP_HOLDS = (
    delete(holds)
    .where(among(holds.c.order_id, listed("ids")))
    .returning(holds.c.order_id, holds.c.sku, holds.c.quantity)
)
_ONE_TOO_MANY = (
    select(holds.c.order_id)
    .where(among(holds.c.order_id, listed("ids")))
    .order_by(holds.c.order_id)
    .offset(bindparam("most"))
    .limit(1)
)


@dataclass(slots=True)
class Level:
    sku: str
    on_hand: int
    held: int

    @property
    def available(self) -> int:
        """Negative after a recount below what is held: a shortfall."""
        return self.on_hand - self.held


def levels(tx: Transaction, skus: Iterable[str]) -> dict[str, Level]:
    return {row.sku: Level(*row) for row in tx.execute(_LEVELS, {"skus": skus})}


def held_by(tx: Transaction, order_id: int) -> dict[str, int]:
    rows = tx.execute(select(holds.c.sku, holds.c.quantity).where(holds.c.order_id == order_id))
    return dict(rows.all())


def beyond_one_move(tx: Transaction, order_ids: Sequence[int]) -> set[int]:
    """Those of these orders whose stock must wait for another transaction, so that this one stays short."""
    if len(order_ids) * MOST_ITEMS <= MOST_HOLDS_AT_ONCE:
        return set()
    first = tx.execute(_ONE_TOO_MANY, {"ids": order_ids, "most": MOST_HOLDS_AT_ONCE}).scalar()
    return set() if first is None else {id for id in order_ids if id >= first}


def _lock_orders_with(tx: Transaction, sku: str) -> Counter[int]:
    """The quantity in each order that would hold this SKU, had it been tracked."""
    # Only to narrow the search: JSON may escape the other characters.
    plain = max(re.findall(r"[A-Za-z0-9 _.-]*", sku), key=len)
    mention = cast(orders.c["items"], Text).contains(plain, autoescape=True)
    rows = select(orders.c.id, orders.c["items"]).where(orders.c.status.in_(sorted(HOLDING)), mention)
    quantities: Counter[int] = Counter()
    for order_id, items in tx.execute(rows.order_by(orders.c.id).with_for_update(key_share=True)):
        quantities[order_id] = sum(item["quantity"] for item in items if item["sku"] == sku)
    return +quantities


class StockChanges:
    """One transaction's stock movements."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._levels: dict[str, Level] = {}
        self._looked_up: set[str] = set()
        self._moved: dict[str, Level] = {}
        self._new_holds: list[dict[str, int | str]] = []
        self._leaving: dict[int, bool] = {}  # order id: whether its units were sold
        self.released = 0

    def lock(self, skus: Iterable[str]) -> None:
        """Those that are untracked stay so until the commit."""
        if wanted := set(skus) - self._looked_up:
            _FIRST_COUNTS.share(self._tx, wanted)
            self._lock_levels(wanted)

    def _lock_levels(self, skus: Iterable[str]) -> None:
        if wanted := set(skus) - self._looked_up:
            self._looked_up |= wanted
            self._levels |= {row.sku: Level(*row) for row in self._tx.execute(_LOCK, {"skus": wanted})}

    def untracked(self, items: Sequence[Item]) -> list[str]:
        return [item["sku"] for item in items if item["sku"] not in self._levels]

    def take(self, items: Sequence[Item], own: Counter[str] | None = None) -> Counter[str]:
        """Set aside all of these locked items, or none. `own` is what the order is about to give back."""
        wanted = self.require(items, own)
        for sku, quantity in wanted.items():
            self._level_to_move(sku).held += quantity
        return wanted

    def require(self, items: Sequence[Item], own: Counter[str] | None = None) -> Counter[str]:
        wanted: Counter[str] = Counter()
        for item in items:
            if item["sku"] in self._levels:
                wanted[item["sku"]] += item["quantity"]
        more = wanted - own if own else wanted
        if short := [sku for sku, quantity in more.items() if quantity > self._levels[sku].available]:
            missing = [
                {"sku": sku, "wanted": more[sku], "available": max(self._levels[sku].available, 0)}
                for sku in short
            ]
            listing = "; ".join("{sku}: {wanted} wanted, {available} available".format(**m) for m in missing)
            raise Refusal("out_of_stock", f"Not enough stock. {listing}.", missing=missing)
        return wanted

    def hold(self, order_id: int, taken: Counter[str]) -> None:
        self._new_holds += [{"order_id": order_id, "sku": sku, "quantity": n} for sku, n in taken.items()]

    def check_exchange(self, order_id: int, items: Sequence[Item]) -> Counter[str]:
        """Refuse if the order could not hold these items instead. Return what it holds now."""
        own = Counter(held_by(self._tx, order_id))
        self.lock([*own, *(item["sku"] for item in items)])
        self.require(items, own)
        return own

    def exchange(self, order_id: int, items: Sequence[Item]) -> None:
        self.hold(order_id, self.take(items, self.check_exchange(order_id, items)))
        self.release(order_id)

    def release(self, order_id: int) -> None:
        self._leaving[order_id] = False

    def sell(self, order_id: int) -> None:
        self._leaving[order_id] = True

    def take_back(self, order_id: int) -> None:
        """What a confirmed order had sold goes on sale again."""
        items = self._tx.execute(select(orders.c["items"]).where(orders.c.id == order_id)).scalar_one()
        self.lock(item["sku"] for item in items)
        for item in items:
            if item["sku"] in self._levels:
                self._level_to_move(item["sku"]).on_hand += item["quantity"]
                self.released += item["quantity"]

    def recount(self, sku: str, on_hand: int, expected: int | None) -> tuple[int | None, Level]:
        """Return the count before, if there was one, and the level now. Orders hold a new SKU at once."""
        waiting = Counter[int]()
        if not levels(self._tx, [sku]):
            _FIRST_COUNTS.take_alone(self._tx, sku)
            waiting = _lock_orders_with(self._tx, sku)  # orders are locked before stock, as everywhere
        self._lock_levels([sku])
        before = self._levels[sku].on_hand if sku in self._levels else None
        if expected is not None and expected != (before or 0):
            raise Refusal("stale", f"The count is now {before or 0}, not {expected}.", on_hand=before or 0)
        if before is None:
            self._tx.execute(insert(stock).values(sku=sku, on_hand=0, held=0))
            self._levels[sku] = Level(sku, 0, waiting.total())
            for order_id, quantity in waiting.items():
                self.hold(order_id, Counter({sku: quantity}))
        level = self._level_to_move(sku)
        level.on_hand = on_hand
        return before, level

    def write(self) -> None:
        if self._leaving:
            self._drop_holds()
        insert_rows(self._tx, holds, self._new_holds)
        moved = [{"sku": sku, "on_hand": lv.on_hand, "held": lv.held} for sku, lv in self._moved.items()]
        update_rows(self._tx, stock, moved)

    def _drop_holds(self) -> None:
        dropped = self._tx.execute(_DROP_HOLDS, {"ids": self._leaving}).all()
        self._lock_levels(sku for _, sku, _ in dropped)
        for order_id, sku, quantity in dropped:
            level = self._level_to_move(sku)
            level.held -= quantity
            if self._leaving[order_id]:
                level.on_hand -= quantity
            else:
                self.released += quantity

    def _level_to_move(self, sku: str) -> Level:
        level = self._moved[sku] = self._levels[sku]
        return level
