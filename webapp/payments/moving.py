"""Money that belongs to another order.

A provider's whole payment changes hands, so that its refunds and disputes follow it. Anything less stays
where it is, less what has moved, and the other order gets an entry that points back to it.
"""

import secrets
from dataclasses import replace

from sqlalchemy import delete

from webapp.orders import money
from webapp.orders.book import Book
from webapp.orders.model import Order, Payment, Refund, RefundKind, Source, Sum
from webapp.payments import reports, unmatched
from webapp.payments.unmatched import Unmatched
from webapp.providers.protocol import RefundState
from webapp.refusals import Refusal
from webapp.store.tables.orders import refunds


def usual_sum(order: Order, currency: str | None = None) -> Sum:
    """What the order does not need, or else all that it has."""
    spare, held = money.surplus(order), money.net(order)
    currency = currency or money.foremost(order, spare or held).currency
    return Sum(spare[currency] or held[currency], currency)


def move(
    book: Book, order: Order, target: Order, amount: int | None, currency: str | None, reason: str | None
) -> None:
    usual, currency = usual_sum(order, currency)
    amount = usual if amount is None else amount
    held = money.net(order)[currency]
    if target is order:
        raise Refusal("same_order", "to: the money is on that order already.")
    reports.refuse_if_unclear(order)
    if not 0 < amount <= held:
        message = f"amount: the order holds {held} in {currency}."
        raise Refusal("not_that_much", message, amount=held, currency=currency)
    order.version += 1
    facts = {"amount": amount, "currency": currency, "reason": reason}
    book.record(order, "payment.moved", to=target.number, **facts)
    theirs = {payment.id for payment in target.payments}
    shares = money.shares(order, {currency: amount}, first=lambda each: each.moved_from in theirs)
    for payment, share in shares:
        if payment.moved_from in theirs and _moved_out(target, payment) >= share:
            _move_back(book, order, target, payment, share, reason)
        else:
            whole = payment.account and share == payment.amount
            entry = (
                _take_whole(book, order, target, payment)
                if whole
                else _take_part(book, order, payment, share)
            )
            unmatched.attach(book, entry, target, moved_from=order.number, reason=reason)
    if not money.net(order) >= money.price(order):
        order.withdraw_acceptance(book.now)


def _entry_for(book: Book, payment: Payment, amount: int) -> Payment:
    id = f"/moved/{secrets.token_hex(16)}"
    names = payment.transaction_id, payment.reference
    return Payment(id, None, None, *names, amount, payment.currency, Source.MOVED, book.now)


def _take_whole(book: Book, order: Order, target: Order, payment: Payment) -> Unmatched:
    # An empty entry stays behind, by which a repeat of the shop's report is known.
    trace = replace(_entry_for(book, payment, 0), order_id=order.id, reported_as=payment.reported_as)
    trace.reported_amount = payment.reported_amount or payment.amount
    order.payments.remove(payment)
    book.add(order, trace)
    payment.reported_as = payment.reported_amount = payment.stands_for = None
    for refund in [each for each in order.refunds if each.payment_id == payment.id]:  # refused ones
        order.refunds.remove(refund)
        refund.order_id = target.id
        target.refunds.append(refund)
    key = payment.account, payment.reference
    if not any((each.account, each.reference) == key for each in order.payments):
        for attempt in [each for each in order.attempts if (each.account, each.reference) == key]:
            order.attempts.remove(attempt)
            attempt.order_id = target.id
            target.attempts.append(attempt)
    return Unmatched(payment)


def _take_part(book: Book, order: Order, payment: Payment, share: int) -> Unmatched:
    entry = replace(_entry_for(book, payment, share), moved_from=payment.id)
    taken = Refund(entry.id, order.id, payment.id, None, RefundKind.MOVED, share, payment.currency, book.now)
    taken.state, taken.settled_at = RefundState.SUCCEEDED, book.now
    book.add(order, taken)
    book.add(None, entry)
    return Unmatched(entry)


def _moved_out(origin: Order, entry: Payment) -> int:
    return sum(refund.amount for refund in origin.refunds if refund.id == entry.id)


def _move_back(
    book: Book, order: Order, origin: Order, entry: Payment, share: int, reason: str | None
) -> None:
    """It is its provider's payment again, and so can be refunded there."""
    taken = next(refund for refund in origin.refunds if refund.id == entry.id)
    entry.reported_amount, entry.amount = entry.amount, entry.amount - share
    taken.amount -= share
    if not taken.amount:
        origin.refunds.remove(taken)
        book.tx.execute(delete(refunds).where(refunds.c.id == taken.id))
    origin.version += 1
    facts = unmatched.describe(entry) | {"amount": share}
    book.record(origin, "payment.received", **facts, moved_from=order.number, reason=reason)
