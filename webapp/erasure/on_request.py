"""Erasing a buyer because they asked."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func

from webapp.erasure import details, mentions
from webapp.erasure.buyers import Buyer
from webapp.erasure.strides import batches
from webapp.orders.book import Book
from webapp.orders.model import Actor, FullOrder
from webapp.queries import listing
from webapp.refusals import Refusal
from webapp.runtime.services import Services
from webapp.runtime.turns import let_others_run
from webapp.store.tables.orders import orders

BATCH = 50


class Outcome(NamedTuple):
    erased: list[str]
    skipped: list[str]  # in use


def erase_order(services: Services, actor: Actor, number: str) -> None:
    with services.database.read() as tx:
        order = listing.get(tx, number)
    if _erase(services, actor, [order.id]).skipped:
        message = (
            "The order has an open case, a pending refund or a payable attempt. Erase it when that is over."
        )
        raise Refusal("in_use", message)


def erase_customer(services: Services, actor: Actor, customer: str) -> Outcome:
    """Every order is looked at, since a search stops at its limit and may be waiting for its index."""
    same = func.lower(func.trim(orders.c.customer)) == func.lower(customer.strip())
    ids = [row.id for rows in batches(services.database, orders, same, 1_000) for row in rows]
    return _erase(services, actor, ids)


def _erase(services: Services, actor: Actor, ids: Sequence[int]) -> Outcome:
    parts = [ids[at : at + BATCH] for at in range(0, len(ids), BATCH)]
    free: list[FullOrder] = []
    for some in parts:
        with services.database.read() as tx:
            free += [order for order in listing.by_id(tx, some).values() if not details.is_in_use(order)]
        let_others_run()
    # First, while the orders still say who the buyer is: a request that is cut short can then be repeated.
    mentions.erase(services.database, Buyer(free))
    outcome = Outcome([], [])
    for some in parts:
        erased, skipped = services.change(actor, _erase_batch, some)
        outcome.erased.extend(erased)
        outcome.skipped.extend(skipped)
        let_others_run()
    if outcome.erased:
        services.database.empty_log()
    return outcome


def _erase_batch(book: Book, ids: Sequence[int]) -> Outcome:
    locked = book.lock(ids)
    found = [order for _, order in sorted(listing.by_id(book.tx, locked).items())]
    free = [order for order in found if not details.is_in_use(order)]
    details.erase(book.tx, free)
    for order in free:
        book.record(locked[order.id], "order.erased")
    return Outcome(
        [order.number for order in free], [order.number for order in found if details.is_in_use(order)]
    )
