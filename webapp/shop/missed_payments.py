"""Telling a followed shop of the payments that it missed while Orderwatch only watched.

Their `order.paid` was held back. With the shop's own timer off, such an order would stay unpaid for good.
"""

from sqlalchemy import func, select

from webapp.orders.model import Status
from webapp.store.database import Transaction
from webapp.store.tables.following import followed_orders
from webapp.store.tables.orders import events, orders
from webapp.verbs.following import RowState
from webapp.webhooks import endpoints, event_types, outbox

PAID = "order.paid"
_LAST_PAID = select(func.max(events.c.id)).where(events.c.order_id == orders.c.id, events.c.type == PAID)
_MISSED = (
    select(_LAST_PAID.scalar_subquery(), orders.c.id)
    .join_from(followed_orders, orders, followed_orders.c.order_id == orders.c.id)
    .where(followed_orders.c.state.in_([RowState.UNPAID, RowState.GONE]), orders.c.paid_at.is_not(None))
    .where(orders.c.status.in_([Status.PAID, Status.CONFIRMED]))
)


def tell_the_shop(tx: Transaction) -> None:
    asked = endpoints.asking(tx)
    if asked and event_types.passes(PAID, asked.event_types) and (missed := tx.execute(_MISSED).all()):
        outbox.make_up_for(
            tx, endpoints.get(tx, asked.id, lock=True), [(each[0], each[1]) for each in missed]
        )
