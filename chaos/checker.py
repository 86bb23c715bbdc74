"""Judges a run from outside. It imports nothing of Orderwatch, and never reads its database.

It compares four records: what the shop was told, the gateway's books, the webhooks that arrived, and what
the API says at the end.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

KINDS = ("lost", "early", "doubled", "closed though paid", "closed blind", "money", "stock")
TIMERS = ("expiry_event", "delay_queue", "sweep")
Finding = tuple[str, str]  # a kind, and what was seen


@dataclass(slots=True)
class Sale:
    """An order that was acknowledged, as the shop remembers it."""

    number: str
    amount: int
    sku: str
    quantity: int
    deadline: float  # Unix time; moved by an extension that was acknowledged
    stays_open: bool = False
    close_asked: bool = False
    reopen_asked: bool = False
    paid_in_time: bool = False  # the gateway took the full amount, or /pay answered 200
    told_closed: bool = False
    reported: int = 0  # money that the shop took itself


class Entry(NamedTuple):
    """One payment in the gateway's books."""

    state: str
    taken: int
    refunded: int
    first_told_to_close_at: float | None


class Webhook(NamedTuple):
    id: int
    type: str
    at: float
    closed_by: str | None


class Final(NamedTuple):
    status: str
    received: int
    refunded: int
    stuck: tuple[str, ...]


@dataclass
class Evidence:
    stocked: dict[str, int]
    sales: dict[str, Sale] = field(default_factory=dict)
    books: dict[str, Entry] = field(default_factory=dict)
    # A set, since a delivery may be repeated; the same event with other contents counts as a second one.
    webhooks: defaultdict[str, set[Webhook]] = field(default_factory=lambda: defaultdict(set))
    orders: dict[str, Final] = field(default_factory=dict)
    stock: dict[str, dict[str, Any]] = field(default_factory=dict)


def check(evidence: Evidence) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for number, sale in evidence.sales.items():
        order, entry = evidence.orders.get(number), evidence.books.get(number)
        for kind, seen in _check_sale(sale, order, entry, evidence.webhooks[number]):
            found[kind].append(f"{number}: {seen}")
    found["doubled"] += [f"{number}: nobody placed it" for number in evidence.orders.keys() - evidence.sales]
    found["stock"] += _check_stock(evidence)
    return found


def _check_sale(
    sale: Sale, order: Final | None, entry: Entry | None, hooks: set[Webhook]
) -> Iterator[Finding]:
    if order is None:
        yield "lost", "it was acknowledged, and is gone"
        return
    heard = Counter(hook.type for hook in hooks)
    yield from _check_ending(sale, order, heard)
    yield from _check_timing(sale, entry, hooks)
    yield from _check_money(sale, order, entry)
    yield from (("doubled", f"{count} of {type}") for type, count in heard.items() if count > 1)
    if sale.paid_in_time and (order.status == "closed" or heard["order.closed"] or sale.told_closed):
        yield "closed though paid", f"it is {order.status}"
    if order.status == "closed" and entry and entry.state in ("open", "processing"):
        yield "closed blind", f"its payment is still {entry.state}"


def _check_ending(sale: Sale, order: Final, heard: Counter[str]) -> Iterator[Finding]:
    if order.stuck or order.status not in (["pending"] if sale.stays_open else ["closed", "confirmed"]):
        yield "lost", f"it is left {order.status}, with cases {order.stuck}"
    if sale.told_closed and order.status != "closed" and not sale.reopen_asked:
        yield "lost", f"the shop was told of a close, and it is {order.status}"
    owed = {"closed": ["order.closed"], "confirmed": ["order.paid", "order.confirmed"]}.get(order.status, [])
    owed += ["payment.refunded"] * bool(order.refunded)
    owed += ["order.closed", "order.reopened"] * sale.reopen_asked
    yield from (("lost", f"no webhook for {type}") for type in owed if not heard[type])
    yield from (("doubled", f"it is {order.status}, after {type}") for type in heard if type not in owed)


def _check_timing(sale: Sale, entry: Entry | None, hooks: set[Webhook]) -> Iterator[Finding]:
    for hook in hooks:
        asked_for = sale.close_asked and hook.closed_by not in TIMERS
        if hook.type == "order.closed" and hook.at < sale.deadline and not asked_for:
            yield "early", f"closed by {hook.closed_by}, {sale.deadline - hook.at:.3f} s early"
    told_at = entry and entry.first_told_to_close_at
    if told_at and told_at < sale.deadline and not sale.close_asked:
        yield "early", f"its payment was closed {sale.deadline - told_at:.3f} s early"


def _check_money(sale: Sale, order: Final, entry: Entry | None) -> Iterator[Finding]:
    taken, refunded = sale.reported + (entry.taken if entry else 0), entry.refunded if entry else 0
    if (order.received, order.refunded) != (taken, refunded):
        yield "money", f"it shows {order.received} in and {order.refunded} out, not {taken} and {refunded}"
    if taken - refunded != (sale.amount if order.status == "confirmed" else 0):
        yield "money", f"it is {order.status}, and the buyer is {taken - refunded} out of pocket"


def _check_stock(evidence: Evidence) -> Iterator[str]:
    sold: Counter[str] = Counter()
    held: Counter[str] = Counter()
    for number, sale in evidence.sales.items():
        status = evidence.orders[number].status if number in evidence.orders else None
        sold[sale.sku] += sale.quantity * (status == "confirmed")
        held[sale.sku] += sale.quantity * (status in ("pending", "closing", "paid"))
    for sku, stocked in evidence.stocked.items():
        shown = evidence.stock[sku]["on_hand"], evidence.stock[sku]["held"]
        if shown != (expected := (stocked - sold[sku], held[sku])):
            yield f"{sku}: on hand and held are {shown}, not {expected}"
