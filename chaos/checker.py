"""Judges a run from outside. It imports nothing of Orderwatch, and never reads its database.

It compares five records: what clients were told, the gateway's books, the shop's books, the webhooks that
arrived, and what the API says at the end.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from chaos.truth import Shown, Truth, judge

KINDS = (
    "lost",
    "early",
    "doubled",
    "closed though paid",
    "open though cancelled",
    "closed blind",
    "money",
    "stock",
)
TIMERS = ("expiry_event", "delay_queue", "sweep")
Finding = tuple[str, str]  # a kind, and what was seen


@dataclass(slots=True)
class Sale:
    """An order that was acknowledged, as its buyer and staff remember it."""

    number: str
    amount: int
    sku: str
    quantity: int
    deadline: float  # Unix time; moved by an extension that was acknowledged
    stays_open: bool = False
    close_asked: bool = False
    reopen_asked: bool = False
    paid_in_time: bool = False  # the gateway took the full amount, and the shop did not cancel it
    told_closed: bool = False
    extended_at: float = 0  # when an extension was acknowledged
    earlier_deadline: float = 0
    returned_in_dashboard: int = 0
    undone: bool = False  # it may have been paid, even confirmed, before the shop's cancellation counted


@dataclass(slots=True)
class Row:
    """One order in the shop's books."""

    status: str = "unpaid"  # or "paid" or "cancelled"
    taken: int = 0  # money that no provider knows of
    refunded: int = 0  # of that money, of its own accord
    given_back: int = 0  # of that money, because Orderwatch said so
    reported: bool = False  # its /pay was acknowledged
    kept_until: float = 0  # a later deadline, which it gives only when it is asked
    agreed_to_close_at: float | None = None  # when a question made it cancel the order
    version: int = 0  # the latest that it has heard of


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


@dataclass
class Evidence:
    stocked: dict[str, int]
    sales: dict[str, Sale] = field(default_factory=dict)
    books: dict[str, Entry] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)
    available: dict[str, int] = field(default_factory=dict)  # by the shop's own count
    # A set, since a delivery may be repeated; the same event with other contents counts as a second one.
    webhooks: defaultdict[str, set[Webhook]] = field(default_factory=lambda: defaultdict(set))
    orders: dict[str, Shown] = field(default_factory=dict)
    stock: dict[str, dict[str, Any]] = field(default_factory=dict)


def check(evidence: Evidence) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for number, sale in evidence.sales.items():
        order, entry = evidence.orders.get(number), evidence.books.get(number)
        for kind, seen in _check_sale(sale, order, entry, evidence.rows[number], evidence.webhooks[number]):
            found[kind].append(f"{number}: {seen}")
    found["doubled"] += [f"{number}: nobody placed it" for number in evidence.orders.keys() - evidence.sales]
    found["stock"] += _check_stock(evidence)
    return found


def _check_sale(
    sale: Sale, order: Shown | None, entry: Entry | None, row: Row, hooks: set[Webhook]
) -> Iterator[Finding]:
    if order is None:
        yield "lost", "it was acknowledged, and is gone"
        return
    heard = Counter(hook.type for hook in hooks)
    yield from _check_ending(sale, order, heard)
    yield from _check_timing(sale, entry, row, hooks)
    yield from _check_money(sale, order, entry, row)
    yield from _check_shop(sale, order, entry, row, heard)
    yield from (("doubled", f"{count} of {type}") for type, count in heard.items() if count > 1)
    if sale.paid_in_time and (order.status == "closed" or heard["order.closed"] or sale.told_closed):
        yield "closed though paid", f"it is {order.status}"
    if order.status == "closed" and entry and entry.state in ("open", "processing"):
        yield "closed blind", f"its payment is still {entry.state}"


def _check_ending(sale: Sale, order: Shown, heard: Counter[str]) -> Iterator[Finding]:
    if order.stuck or order.status not in (["pending"] if sale.stays_open else ["closed", "confirmed"]):
        yield "lost", f"it is left {order.status}, with cases {order.stuck}"
    if sale.told_closed and order.status != "closed" and not sale.reopen_asked:
        yield "lost", f"the shop was told of a close, and it is {order.status}"
    owed = {"closed": ["order.closed"], "confirmed": ["order.paid", "order.confirmed"]}.get(order.status, [])
    owed += ["payment.refunded"] * bool(order.refunded)
    owed += ["order.closed", "order.reopened"] * sale.reopen_asked
    yield from (("lost", f"no webhook for {type}") for type in owed if not heard[type])
    allowed = owed + ["order.paid", "order.confirmed"] * sale.undone
    yield from (("doubled", f"it is {order.status}, after {type}") for type in heard if type not in allowed)


def _check_shop(
    sale: Sale, order: Shown, entry: Entry | None, row: Row, heard: Counter[str]
) -> Iterator[Finding]:
    was_closed = (heard["order.closed"] or sale.told_closed) and not sale.reopen_asked
    if row.status == "paid" and (order.status == "closed" or was_closed):
        yield "closed though paid", f"the shop holds it as paid, and it was closed; it is {order.status}"
    if row.status == "cancelled" and order.status != "closed" and not order.stuck:
        yield "open though cancelled", f"the shop cancelled it, and it is {order.status} with no case"
    if row.status == "unpaid" and order.status in ("closed", "confirmed"):
        yield "lost", f"it is {order.status}, and the shop still waits for its money"
    if row.agreed_to_close_at and entry and (entry.first_told_to_close_at or 0) > row.agreed_to_close_at:
        yield "closed blind", "the shop was asked to cancel it while its payment was open"


def _check_timing(sale: Sale, entry: Entry | None, row: Row, hooks: set[Webhook]) -> Iterator[Finding]:
    deadline = max(sale.deadline, row.kept_until)
    for hook in hooks:
        asked_for = sale.close_asked and hook.closed_by not in TIMERS
        if hook.type == "order.closed" and hook.at < deadline and not asked_for:
            yield "early", f"closed by {hook.closed_by}, {deadline - hook.at:.3f} s early"
    if sale.close_asked:
        return
    if entry and (told_at := entry.first_told_to_close_at) and not row.taken:
        # While the shop cannot be reached, an order can be extended after its payment was rightly closed.
        due = sale.earlier_deadline if told_at < sale.extended_at else sale.deadline
        if told_at < due:
            yield "early", f"its payment was closed {due - told_at:.3f} s early"
    if row.agreed_to_close_at and row.agreed_to_close_at < sale.deadline:
        yield "early", f"the shop was asked to cancel it {sale.deadline - row.agreed_to_close_at:.3f} s early"


def _check_money(sale: Sale, order: Shown, entry: Entry | None, row: Row) -> Iterator[Finding]:
    truth = Truth(sale.amount, given_back=row.given_back, returned=sale.returned_in_dashboard)
    if entry:
        truth.paid += entry.taken
        truth.given_back += entry.refunded - sale.returned_in_dashboard
    # Money that the shop took and gave back before it told anyone need not be known.
    if row.taken != row.refunded or row.reported or order.received != truth.paid:
        truth.paid += row.taken
        truth.returned += row.refunded
    yield from (("money", wrong) for wrong in judge(truth, order))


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
        if (available := shown[0] - shown[1]) != evidence.available[sku]:
            yield f"{sku}: {available} are available, and the shop counts {evidence.available[sku]}"
