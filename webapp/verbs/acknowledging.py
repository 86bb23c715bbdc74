"""The way out of `money_went_back`."""

import secrets

from webapp.orders import cases, money, went_back
from webapp.orders.book import Book
from webapp.orders.model import Order, Payment, Refund, RefundKind
from webapp.orders.reasons import Reason
from webapp.payments import refund_news
from webapp.providers.protocol import RefundState
from webapp.refusals import Refusal


def acknowledge(book: Book, order: Order, refunded: int | None, reason: str | None) -> None:
    """The order is then judged by the money that it has left. `refunded` sizes a refund of unknown size."""
    case = cases.find(order, Reason.MONEY_WENT_BACK)
    if case is None:
        raise Refusal("nothing_went_back", "The order has no open case about money that went back.")
    if unsized := went_back.unsized(order):
        _size(book, order, unsized[0], refunded)
    elif refunded is not None:
        raise Refusal("bad_refunded", "refunded: the provider has already said how much went back.")
    for refund in went_back.unseen(order):
        refund.seen_at = book.now
    order.version += 1
    if not went_back.unsized(order):
        cases.end(book, order, case, detail=reason)


def _size(book: Book, order: Order, payment: Payment, amount: int | None) -> None:
    most = money.unrefunded(payment, order.refunds)
    if amount is None or amount > most:
        message = f"refunded: say how much the provider's dashboard shows as refunded, from 0 to {most}."
        raise Refusal("bad_refunded", message)
    payment.unsized_refund = False
    if amount:
        # As the shop's word, which gives way if the provider's own notice comes after all.
        id, kind = secrets.token_hex(16), RefundKind.SHOP
        refund = Refund(id, order.id, payment.id, payment.account, kind, amount, payment.currency, book.now)
        book.add(order, refund)
        refund_news.progress(book, order, refund, RefundState.SUCCEEDED)
