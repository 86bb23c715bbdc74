"""What the shop or a person gave back is booked on a payment of our choosing. A provider knows better."""

import secrets
from dataclasses import replace

from sqlalchemy import delete

from webapp.orders import money
from webapp.orders.book import Book
from webapp.orders.model import Order, Refund, RefundKind, Status
from webapp.providers.protocol import Cause, RefundState
from webapp.store.tables.orders import refunds


def give_way(book: Book, order: Order | None, known: list[Refund], refund: Refund) -> None:
    """To a refund that has just joined the known ones."""
    if refund.kind != RefundKind.AT_PROVIDER or refund.state == RefundState.FAILED:
        return
    if refund.cause != Cause.DISPUTE:
        _displace_shops_word(book, order, known, refund)
    if order:
        _make_room(book, order, refund.payment_id)


def _displace_shops_word(book: Book, order: Order | None, known: list[Refund], refund: Refund) -> None:
    """A shop that says it has refunded has usually done so at the provider, which now tells us too.

    On cancelling it gave only a total, so that may have been booked on another of the order's payments.
    """
    words = [each for each in known if each.kind == RefundKind.SHOP]
    own = [each for each in words if each.payment_id == refund.payment_id]
    others = [each for each in words if each not in own and each.currency == refund.currency]
    left = refund.amount
    for said in own + others if order and order.status == Status.CLOSED else own:
        share = min(left, said.amount)
        left -= share
        _lower(book, known, said, share)


def _make_room(book: Book, order: Order, payment_id: str) -> None:
    """If more has now left this payment than it had, what went by hand came out of the others."""
    its = [r for r in order.refunds if r.payment_id == payment_id and r.state != RefundState.FAILED]
    over = sum(each.amount for each in its) - sum(p.amount for p in order.payments if p.id == payment_id)
    for by_hand in (each for each in its if each.kind == RefundKind.ELSEWHERE):
        for other in (each for each in order.payments if each.currency == by_hand.currency):
            if (share := min(over, by_hand.amount, money.unrefunded(other, order.refunds))) > 0:
                part = replace(by_hand, id=secrets.token_hex(16), payment_id=other.id, amount=share)
                part.account = other.account
                book.add(order, part)
                _lower(book, order.refunds, by_hand, share)
                over -= share


def _lower(book: Book, known: list[Refund], refund: Refund, share: int) -> None:
    refund.amount -= share
    if not refund.amount:
        known.remove(refund)
        book.tx.execute(delete(refunds).where(refunds.c.id == refund.id))
