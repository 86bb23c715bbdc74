"""Taking the buyer out of orders' own rows. Money, statuses and times stay."""

import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, delete, select, update

from webapp.erasure.buyers import ERASED, Buyer
from webapp.orders import search
from webapp.orders.model import FullOrder, Order, Payment
from webapp.providers.protocol import RefundState
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.notes import notes
from webapp.store.tables.orders import attempts, cases, events, orders, payments, questions, refunds

_CASE_EVENTS = ("order.stuck", "order.unstuck", "case.assigned")  # their `reason` is the kind of case
_TYPED_REFERENCES = ("reference", "transaction_id", "reported_as")


def is_in_use(order: Order) -> bool:
    """Someone may yet need to reach this buyer about money."""
    refunding = any(refund.state == RefundState.PENDING for refund in order.refunds)
    return bool(order.open_cases) or refunding or any(attempt.payable for attempt in order.attempts)


def erase(tx: Transaction, locked: Sequence[FullOrder]) -> None:
    ids = [order.id for order in locked]
    blank = dict.fromkeys(("customer", "url", "metadata", "close_reason"))
    tx.execute(update(orders).where(among(orders.c.id, ids)).values(**blank, erased_at=tx.now))
    for column in (attempts.c.error, questions.c.error, refunds.c.detail, cases.c.detail):
        its = among(column.table.c.order_id, ids), column.is_not(None)
        tx.execute(update(column.table).where(*its).values({column: None}))
    tx.execute(delete(notes).where(among(notes.c.order_id, ids)))
    tx.execute(delete(notes).where(among(notes.c.case_id, tx.execute(cases_of(ids)).scalars().all())))
    renamed = {order.id: _rename_payments(tx, order) for order in locked}
    with_details = select(events).where(among(events.c.order_id, ids), events.c.details.is_not(None))
    for event in tx.execute(with_details).all():
        if (kept := _kept(event.type, event.details, renamed[event.order_id])) != event.details:
            tx.execute(update(events).where(events.c.id == event.id).values(details=kept))
    search.forget_buyers(tx, ids)


def cases_of(order_ids: Sequence[int]) -> Select[Any]:
    """Those that their money had while it was unmatched."""
    its_payments = select(payments.c.id).where(among(payments.c.order_id, order_ids))
    return select(cases.c.id).where(cases.c.payment_id.in_(its_payments))


def _rename_payments(tx: Transaction, order: FullOrder) -> dict[str, str]:
    """A reference that someone typed, such as "Transfer from Li Lei", goes if it names the buyer."""
    typed = {text for payment in order.payments for text in _typed(payment)}
    if not typed:
        return {}
    buyer = Buyer([order])
    renamed = {text: f"{ERASED} {secrets.token_hex(3)}" for text in typed if buyer.is_hinted_at(text)}
    for payment in order.payments:
        if renamed.keys() & _typed(payment):
            names = _TYPED_REFERENCES if payment.account is None else ("reported_as",)
            values = {name: renamed.get(getattr(payment, name), getattr(payment, name)) for name in names}
            id = payment.id if payment.account else f"/{order.id}:{secrets.token_hex(8)}"
            tx.execute(update(payments).where(payments.c.id == payment.id).values(**values, id=id))
            tx.execute(update(refunds).where(refunds.c.payment_id == payment.id).values(payment_id=id))
            parts = payments.c.transaction_id == payment.transaction_id, payments.c.moved_from == payment.id
            tx.execute(update(payments).where(*parts).values(moved_from=id))
    return renamed


def _typed(payment: Payment) -> set[str]:
    return set(filter(None, [payment.reported_as, None if payment.account else payment.reference]))


def _kept(type: str, details: dict[str, Any], renamed: dict[str, str]) -> dict[str, Any]:
    written = {"detail"} if type in _CASE_EVENTS else {"detail", "reason"}
    kept = {name: value for name, value in details.items() if name not in written or value is None}
    if type == "order.settled_elsewhere":
        return kept | {"reference": ERASED}
    return kept | {name: renamed[kept[name]] for name in _TYPED_REFERENCES if kept.get(name) in renamed}
