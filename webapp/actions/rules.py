"""Setting the rules, and putting late money before them."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import select, update

from webapp.access import audit
from webapp.orders import rules
from webapp.orders.book import Book
from webapp.orders.cases import find
from webapp.orders.model import Actor
from webapp.orders.reasons import Reason
from webapp.orders.review import review
from webapp.queries import listing
from webapp.runtime.isolation import in_halves
from webapp.runtime.services import CHANGED, Services
from webapp.runtime.turns import let_others_run
from webapp.store.database import Transaction
from webapp.store.tables.orders import case_is_open, cases
from webapp.verbs import late_money

log = logging.getLogger(__name__)

LOOK_EVERY_SECONDS = 1.0
BATCH = 25
_UNRULED = (case_is_open, cases.c.ruled_at.is_(None), cases.c.reason == Reason.PAID_AFTER_CLOSE)


def change(services: Services, actor: Actor, wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Only the rules that are named. Returns them all."""

    def work(tx: Transaction) -> dict[str, Any]:
        before = rules.current(tx).as_set()
        for rule, value in wanted.items():
            rules.store(tx, rule, value)
        after = rules.current(tx).as_set()
        for rule in wanted:
            if after[rule] != before[rule]:
                audit.record(tx, actor, "rule.set", rule=rule, value=after[rule], was=before[rule])
        return after

    return services.write_and_broadcast(work, CHANGED)


def attend_to_late_money(services: Services) -> None:
    """Each case comes before the rules once, the oldest first."""

    def give_up(order_id: int, error: Exception) -> None:
        log.error("The rules failed on the order with id %d, and leave it stuck", order_id, exc_info=error)
        its = update(cases).where(*_UNRULED, cases.c.order_id == order_id)
        services.database.write(lambda tx: tx.execute(its.values(ruled_at=tx.now)))

    while order_ids := _waiting(services):
        in_halves(order_ids, lambda some: services.change(Actor("system:rules"), _decide, some), give_up)
        let_others_run()


def _waiting(services: Services) -> Sequence[int]:
    with services.database.read() as tx:
        since = rules.current(tx).late_money_since
        if since is None or services.watch.applies(tx):
            return []
        waiting = select(cases.c.order_id).where(*_UNRULED, cases.c.opened_at >= since)
        return tx.execute(waiting.order_by(cases.c.opened_at).limit(BATCH)).scalars().all()


def _decide(book: Book, order_ids: Sequence[int]) -> None:
    if book.watching:
        return
    locked = book.lock(order_ids)
    baskets = {id: order.items for id, order in listing.by_id(book.tx, locked).items()}
    book.stock_changes.lock(item["sku"] for basket in baskets.values() for item in basket)
    for order in (locked[id] for id in order_ids if id in locked):
        if (case := find(order, Reason.PAID_AFTER_CLOSE)) and case.ruled_at is None:
            case.ruled_at = book.now
            late_money.decide(book, order, case, baskets[order.id])
            review(book, order)
