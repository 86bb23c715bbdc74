"""Money going back: through its provider, by the shop, or another way."""

import secrets

from webapp.orders import money
from webapp.orders.book import Book
from webapp.orders.model import Order, Payment, Refund, RefundKind
from webapp.payments.refund_ids import next_refund_id
from webapp.payments.refund_news import announce, progress
from webapp.providers.protocol import RefundState
from webapp.refusals import Refusal


def in_flight(order: Order) -> list[Refund]:
    return [r for r in order.refunds if r.kind == RefundKind.OURS and r.state == RefundState.PENDING]


def request(book: Book, order: Order, reason: str | None) -> None:
    """Return what the order does not need. The id is stored now and sent later, so it pays out once."""
    book.refuse_if_watching()
    refundable = money.refundable(order)
    if not refundable and not in_flight(order):
        if money.surplus(order):
            message = (
                "No provider has confirmed more than the order needs. "
                "If the rest did come, return it another way."
            )
            raise Refusal("no_provider", message)
        if not order.refunds:
            raise Refusal("nothing_to_refund", "The order has no money that it does not need.")
    for payment, amount in refundable:
        refund = _add(book, order, payment, next_refund_id(book, payment), RefundKind.OURS, amount)
        announce(book, order, refund, reason=reason)
    for refund in in_flight(order):
        refund.due_at = book.now
        book.accounts_to_call.add(str(refund.account))


def refusal_between(before: Order, after: Order) -> Refusal | None:
    known = {refund.id for refund in before.refunds if refund.state == RefundState.FAILED}
    for refund in after.refunds:
        if refund.state == RefundState.FAILED and refund.id not in known:
            return Refusal(
                "refund_failed",
                f"The provider refused the refund. {refund.detail or ''}".strip(),
                detail=refund.detail,
            )
    return None


def made_by_shop(book: Book, order: Order, total: int | bool) -> None:
    """For a closed order. `total` is all that has gone back so far, or True for everything."""
    order.withdraw_keeping(book.now)
    gone = order.received - money.net(order)[order.currency]
    left = total - gone
    # The call may be a repeat, so "everything" does not reach money that came after the shop first refunded.
    said = (r.requested_at for r in order.refunds if r.kind == RefundKind.SHOP)
    first_said_at = min((at for at in said if at >= (order.closed_at or 0)), default=book.now)
    for payment, rest in money.surplus_by_payment(order):
        if total is True and payment.received_at > first_said_at:
            continue
        amount = rest if total is True else min(rest, left) if payment.currency == order.currency else 0
        if amount > 0:
            refund = _add(book, order, payment, secrets.token_hex(16), RefundKind.SHOP, amount)
            progress(book, order, refund, RefundState.SUCCEEDED)
            left -= amount


def returned_elsewhere(
    book: Book, order: Order | None, payment: Payment, amount: int, reference: str
) -> None:
    refund = _add(book, order, payment, secrets.token_hex(16), RefundKind.ELSEWHERE, amount)
    refund.detail = reference
    progress(book, order, refund, RefundState.SUCCEEDED)


def _add(book: Book, order: Order | None, payment: Payment, id: str, kind: RefundKind, amount: int) -> Refund:
    refund = Refund(
        id, payment.order_id, payment.id, payment.account, kind, amount, payment.currency, book.now
    )
    book.add(order, refund)
    return refund
