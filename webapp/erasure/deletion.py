"""Deleting orders, and keeping the little that totals, reports and late news need."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import delete, insert

from webapp.erasure import details
from webapp.orders import search
from webapp.orders.model import Actor, FullOrder, RefundKind, Source
from webapp.queries import listing
from webapp.reports import counting
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.base import metadata
from webapp.store.tables.deleted import deleted_money, deleted_orders
from webapp.store.tables.orders import cases, events, orders

# Those that refer to others come first.
BY_ORDER_ID = [table for table in reversed(metadata.sorted_tables) if "order_id" in table.c]
_LEFT_TO_SEARCH = "filter_terms"  # its index does not begin with the order


def delete_orders(tx: Transaction, actor: Actor, locked: Sequence[FullOrder]) -> None:
    ids = [order.id for order in locked]
    case_ids = tx.execute(details.cases_of(ids)).scalars().all()
    counting.count_before_deleting(tx, ids, case_ids)
    details.erase(tx, locked)
    tx.execute(
        insert(deleted_orders).returning(deleted_orders.c.number),
        [{"number": order.number, "status": order.status} for order in locked],
    )
    if money := [row for order in listing.by_id(tx, ids).values() for row in _money(order)]:
        tx.execute(insert(deleted_money).returning(deleted_money.c.id), money)
    # Before the others go: SQLite would hand out their ids again, and feed readers would miss events.
    announcement = {"type": "history.pruned", "details": {"orders": len(ids)}}
    tx.execute(insert(events).values(**announcement, at=tx.now, actor=actor, by_staff=False))
    search.forget_orders(tx, ids)
    tx.execute(delete(cases).where(among(cases.c.id, case_ids)))
    for table in BY_ORDER_ID:
        if table.name != _LEFT_TO_SEARCH:
            tx.execute(delete(table).where(among(table.c.order_id, ids)))
    tx.execute(delete(orders).where(among(orders.c.id, ids)))


def _money(order: FullOrder) -> Iterator[dict[str, Any]]:
    def row(kind: str, it: Any, their_id: str, at: int, state: str | None = None) -> dict[str, Any]:
        same = {"account": it.account, "amount": it.amount, "currency": it.currency}
        return {"number": order.number, "kind": kind, "their_id": their_id, "at": at, "state": state, **same}

    # Money that moved between orders neither came nor went.
    for payment in (each for each in order.payments if each.source != Source.MOVED):
        yield row("payment", payment, payment.transaction_id, payment.paid_at or payment.received_at)
    for refund in (each for each in order.refunds if each.kind != RefundKind.MOVED):
        their_id = refund.id.removeprefix(f"{refund.account}:")
        kept = row("refund", refund, their_id, refund.settled_at or refund.requested_at, refund.state)
        yield kept | {"account": None} if refund.is_by_hand else kept
