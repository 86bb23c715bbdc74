"""What the database says of a payment that an operator offers for a test, and the record of that test."""

from collections.abc import Collection
from hashlib import sha256

from sqlalchemy import select, union

from webapp.access import audit
from webapp.orders.model import Actor
from webapp.payments import deleted
from webapp.providers.protocol import Answer, Money, RefundRequest
from webapp.store.database import Transaction
from webapp.store.tables.access import audit_log
from webapp.store.tables.orders import attempts, is_unmatched, orders, payments

_CLOSE, _REFUND = "provider.test_close", "provider.test_refund"


def owner(tx: Transaction, accounts: Collection[str], ids: Collection[str]) -> str | None:
    """The order with any of these ids. In every account, since two may be one merchant."""
    order_ids = union(
        select(attempts.c.order_id).where(attempts.c.account.in_(accounts), attempts.c.reference.in_(ids)),
        select(payments.c.order_id).where(payments.c.transaction_id.in_(ids)),
        select(orders.c.id).where(orders.c.number.in_(ids)),
    )
    if number := tx.execute(select(orders.c.number).where(orders.c.id.in_(order_ids)).limit(1)).scalar():
        return f"order {number}"
    return "a deleted order" if any(deleted.counted(tx, each, ids) for each in accounts) else None


def waits_for_an_order(tx: Transaction, transaction_id: str) -> bool:
    waiting = select(payments.c.id).where(is_unmatched, payments.c.dismissed_at.is_(None))
    return tx.execute(waiting.where(payments.c.transaction_id == transaction_id)).first() is not None


def refund_of(reference: str, paid: Money) -> RefundRequest:
    """All of it, under an id that follows from the payment: so no run, on any machine, pays it again."""
    id = "owtest" + sha256(paid.transaction_id.encode()).hexdigest()[:26]
    return RefundRequest(id, reference, paid.transaction_id, paid.amount, paid.currency, paid.amount, True)


def refunded_before(tx: Transaction, account: str, found: Answer) -> Money | None:
    """The money of an earlier run's refund. A sandbox may have had the same account name and reference."""
    records = select(audit_log.c.details).where(audit_log.c.action == _REFUND).order_by(audit_log.c.id.desc())
    for sent in tx.execute(records).scalars().all():
        # Once all has gone back, Alipay no longer names the money.
        same = (
            found.money.transaction_id == sent["transaction_id"]
            if found.money
            else found.closed_means_refunded
        )
        if same and (sent["account"], sent["reference"]) == (account, found.reference):
            return Money(sent["transaction_id"], sent["amount"], sent["currency"])
    return None


def note_close(tx: Transaction, actor: Actor, account: str, reference: str) -> None:
    audit.record(tx, actor, _CLOSE, account=account, reference=reference)


def note_refund(tx: Transaction, actor: Actor, account: str, reference: str, paid: Money) -> None:
    facts = {"transaction_id": paid.transaction_id, "amount": paid.amount, "currency": paid.currency}
    audit.record(tx, actor, _REFUND, account=account, reference=reference, **facts)
