"""Money going back, and the other ways in which an admin ends a money case."""

import secrets

from webapp.clock import Instant
from webapp.orders import cases, money
from webapp.orders.book import Book
from webapp.orders.model import Acceptance, Order, Payment, Refund, RefundKind, Status
from webapp.orders.reasons import MONEY_CASES, Reason
from webapp.payments.refund_ids import next_refund_id
from webapp.payments.refund_news import announce, progress
from webapp.providers.protocol import RefundState
from webapp.refusals import Refusal


def in_flight(order: Order) -> list[Refund]:
    return [r for r in order.refunds if r.kind == RefundKind.OURS and r.state == RefundState.PENDING]


def request(book: Book, order: Order, reason: str | None) -> None:
    """Return what the order does not need. The id is stored now and sent later, so it pays out once."""
    book.refuse_if_watching()
    shares = money.surplus_by_payment(order)
    refundable = [(payment, amount) for payment, amount in shares if payment.account]
    if not refundable and not in_flight(order):
        if shares:
            message = (
                "No provider holds this money. Return it another way, then mark it as settled elsewhere."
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


def refusal_since(order: Order, moment: Instant) -> Refusal | None:
    for refund in order.refunds:
        if refund.state == RefundState.FAILED and (refund.settled_at or 0) >= moment:
            return Refusal(
                "refund_failed",
                f"The provider refused the refund. {refund.detail or ''}".strip(),
                detail=refund.detail,
            )
    return None


def made_by_shop(book: Book, order: Order, total: int | bool) -> None:
    """For a closed order. `total` is all that has gone back so far, or True for everything."""
    gone = order.received - money.net(order)[order.currency]
    left = total - gone
    for payment, rest in money.surplus_by_payment(order):
        amount = rest if total is True else min(rest, left) if payment.currency == order.currency else 0
        if amount > 0:
            refund = _add(book, order, payment, secrets.token_hex(16), RefundKind.SHOP, amount)
            progress(book, order, refund, RefundState.SUCCEEDED)
            left -= amount


def accept(book: Book, order: Order, reason: str | None) -> None:
    """Take the money that the order has, short, foreign or surplus, as its full payment."""
    refused = Reason.REFUND_FAILED in order.stuck and money.surplus(order) and order.status != Status.CLOSED
    if not (refused or {Reason.AMOUNT_MISMATCH, Reason.OVERPAID} & set(order.stuck)):
        raise Refusal("nothing_to_accept", "The order has no short or surplus money to accept.")
    if not _write_off_excess(order):
        _accept_net(book, order)
    book.record(order, "order.accepted", sums=dict(money.net(order)), reason=reason)


def settle_elsewhere(book: Book, order: Order, reference: str) -> None:
    if not MONEY_CASES & set(order.stuck):
        raise Refusal("nothing_to_settle", "The order has no open case about money.")
    if not _write_off_excess(order):
        _settle(book, order, reference)
    book.record(order, "order.settled_elsewhere", reference=reference)


def _settle(book: Book, order: Order, reference: str) -> None:
    unknown = cases.stalled_refunds(order)
    returned = [
        _add(book, order, payment, secrets.token_hex(16), RefundKind.ELSEWHERE, amount)
        for payment, amount in money.surplus_by_payment(order)
    ]
    for refund in (*unknown, *returned):
        refund.kind, refund.detail = RefundKind.ELSEWHERE, reference
        progress(book, order, refund, RefundState.SUCCEEDED)
    if cases.falls_short(order):
        _accept_net(book, order)


def _write_off_excess(order: Order) -> bool:
    """Whether there was any. Its case showed nothing else, so nothing else is decided with it."""
    excess = money.returned_in_excess(order)
    for refund, amount in excess:
        refund.amount -= amount  # history keeps the full sum
    order.version += bool(excess)
    return bool(excess)


def return_unmatched(book: Book, payment: Payment, amount: int, reference: str) -> None:
    refund = _add(book, None, payment, secrets.token_hex(16), RefundKind.ELSEWHERE, amount)
    refund.detail = reference
    progress(book, None, refund, RefundState.SUCCEEDED)


def _accept_net(book: Book, order: Order) -> None:
    order.withdraw_acceptance(book.now)
    for currency, amount in (money.net(order) or {order.currency: 0}).items():
        book.add(order, Acceptance(None, order.id, currency, amount))
    order.version += 1


def _add(book: Book, order: Order | None, payment: Payment, id: str, kind: RefundKind, amount: int) -> Refund:
    refund = Refund(
        id, payment.order_id, payment.id, payment.account, kind, amount, payment.currency, book.now
    )
    book.add(order, refund)
    return refund
