"""Keeping a paid order from being confirmed. Several people may hold one, and one release ends it all."""

from typing import NamedTuple

from sqlalchemy import select

from webapp.limits import LONGEST_TEXT
from webapp.orders import cases
from webapp.orders.book import Book
from webapp.orders.model import Case, Order, Status, Sum
from webapp.orders.reasons import Reason
from webapp.store.database import Transaction
from webapp.store.tables.orders import events
from webapp.verbs.lifecycle import require_paid


class Hold(NamedTuple):
    actor: str
    reason: str | None


def hold(book: Book, order: Order, reason: str | None) -> None:
    require_paid(order)
    case = cases.find(order, Reason.ON_HOLD)
    if case is None:
        order.version += 1
        cases.open_case(book, order, Reason.ON_HOLD, Sum(order.amount, order.currency), reason)
    elif not any(it.actor == book.actor and reason in (None, it.reason) for it in holds(book.tx, case)):
        order.version += 1
        case.detail = "\n".join(filter(None, (case.detail, reason)))[:LONGEST_TEXT] or None
        book.record(order, "order.hold_added", reason=reason)


def release(book: Book, order: Order, reason: str | None) -> None:
    case = cases.find(order, Reason.ON_HOLD)
    if not case and order.status == Status.PAID and (case := cases.find(order, Reason.SHOP_UNREACHABLE)):
        order.questions[0].unanswered = False  # a person has looked at the shop
    if case:
        order.version += 1
        cases.end(book, order, case, detail=reason)


def holds(tx: Transaction, case: Case) -> list[Hold]:
    """Who holds the order of this `on_hold` case, and why. Oldest first."""
    its = select(events.c.type, events.c.actor, events.c.details).where(
        events.c.order_id == case.order_id, events.c.type.in_(("order.stuck", "order.hold_added"))
    )
    found: list[Hold] = []
    for type, actor, details in tx.execute(its.order_by(events.c.id)):
        if type == "order.hold_added":
            found.append(Hold(actor, (details or {}).get("reason")))
        elif details["reason"] == Reason.ON_HOLD:
            found = [Hold(actor, details.get("detail"))]
    return found
