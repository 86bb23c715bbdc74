"""Taking new orders. Each is placed, found to be a repeat, or refused, by itself."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import null, select, union_all

from webapp.clock import MINUTE, Duration, Instant
from webapp.orders import stock
from webapp.orders.book import Book
from webapp.orders.model import LONGEST_LIFE, FullOrder, Item, Status
from webapp.orders.review import review
from webapp.orders.transitions import STATUS_TALLY
from webapp.payments import attempts, unmatched
from webapp.payments.attempts import NewAttempt
from webapp.refusals import Refusal
from webapp.store.sets import among, insert_columns, listed
from webapp.store.tables.deleted import deleted_orders
from webapp.store.tables.orders import orders

DEFAULT_TIMEOUT = 30 * MINUTE
DEFAULT_CONFIRM_AFTER = 30 * MINUTE
_KNOWN = select(orders.c.number, orders.c.fingerprint).where(among(orders.c.number, listed("numbers")))
_DELETED = select(deleted_orders.c.number, null()).where(among(deleted_orders.c.number, listed("numbers")))
_USED = union_all(_KNOWN, _DELETED)
_IDS = _KNOWN.with_only_columns(orders.c.number, orders.c.id)
_STORED = (
    *("number", "status", "amount", "currency", "version", "created_at", "deadline", "confirm_after"),
    *("close_due_at", "has_related_rows", "customer", "url", "items", "metadata"),
)


@dataclass(slots=True)
class Draft:
    number: str
    amount: int
    currency: str
    fingerprint: str = ""  # equal for equal requests
    timeout: Duration = DEFAULT_TIMEOUT
    deadline: Instant | None = None  # instead of the timeout
    confirm_after: Duration = DEFAULT_CONFIRM_AFTER
    customer: str | None = None
    url: str | None = None
    items: list[Item] = field(default_factory=list)
    metadata: dict[str, Any] | None = None
    payment: NewAttempt | None = None
    created_at: Instant | None = None  # of an order that the shop has had for a while


class _Admitted(NamedTuple):
    new: Draft
    order: FullOrder
    taken: Counter[str]


Placement = FullOrder | Refusal | None  # None: the same request was placed before


def place(book: Book, requests: Sequence[Draft]) -> list[Placement]:
    book.stock_changes.lock(item["sku"] for new in requests for item in new.items)
    # Read after waiting for the stock, so that a repeat is not mistaken for a second buyer of the last unit.
    rows = book.tx.execute(_USED, {"numbers": [new.number for new in requests]})
    fingerprints = dict(rows.all())
    references = _references_in_use(book, requests)
    admitted: list[_Admitted] = []
    results: list[Placement] = []
    for new in requests:
        if new.number in fingerprints:
            results.append(_repeated(new, fingerprints[new.number]))
            continue
        try:
            admitted.append(_admit(book, new, references))
        except Refusal as refusal:
            results.append(refusal)
        else:
            fingerprints[new.number] = new.fingerprint
            results.append(admitted[-1].order)
    if admitted:
        _store(book, admitted)
    return results


def check_life(created_at: Instant, deadline: Instant) -> None:
    if deadline > created_at + LONGEST_LIFE:
        raise Refusal(
            "too_long", "deadline: an order lives 90 days at most.", latest=created_at + LONGEST_LIFE
        )


def _repeated(new: Draft, fingerprint: str | None) -> Refusal | None:
    if fingerprint == new.fingerprint:
        return None
    if fingerprint is None:
        return Refusal("order_deleted", f"Order {new.number} was settled, and has been deleted for its age.")
    return Refusal("order_exists", f"Order {new.number} exists, and was created with other values.")


def _references_in_use(book: Book, requests: Sequence[Draft]) -> set[tuple[str, str]]:
    wanted: defaultdict[str, list[str]] = defaultdict(list)
    for new in requests:
        if new.payment:
            wanted[new.payment.account.name].append(new.payment.reference)
    return {(name, used) for name in wanted for used in attempts.owners(book.tx, name, wanted[name])}


def _admit(book: Book, new: Draft, references: set[tuple[str, str]]) -> _Admitted:
    now = book.now
    deadline = now + new.timeout if new.deadline is None else new.deadline
    check_life(now, deadline)
    if new.payment and (new.payment.account.name, new.payment.reference) in references:
        raise attempts.taken(new.payment)
    taken = book.stock_changes.take(new.items)
    if new.payment:
        references.add((new.payment.account.name, new.payment.reference))
    order = FullOrder(
        0, new.number, Status.PENDING.value, new.amount, new.currency, 1, now, deadline, new.confirm_after
    )
    order.version = book.version_to_tell(order)
    order.created_at, order.close_due_at = min(new.created_at or now, now), deadline
    order.has_related_rows = new.payment is not None or len(new.items) > stock.LARGE_BASKET
    order.customer, order.url, order.items, order.metadata = new.customer, new.url, new.items, new.metadata
    return _Admitted(new, order, taken)


def _store(book: Book, admitted: Sequence[_Admitted]) -> None:
    placed = [each.order for each in admitted]
    columns = {name: list(map(attrgetter(name), placed)) for name in _STORED}
    insert_columns(book.tx, orders, columns | {"fingerprint": [each.new.fingerprint for each in admitted]})
    ids = dict(book.tx.execute(_IDS, {"numbers": columns["number"]}).all())
    for new, order, taken in admitted:
        order.id = ids[order.number]
        book.stock_changes.hold(order.id, taken)
        book.findable.new_order(order)
        book.record(order, "order.created")
        if new.payment:
            attempts.register(book, order, new.payment)
    book.track(placed, armed=False)
    book.counts.update({"created": len(placed), STATUS_TALLY[Status.PENDING]: len(placed)})
    unmatched.collect(book, placed)
    for order in placed:
        if order.has_related_rows or not order.amount:
            review(book, order)
