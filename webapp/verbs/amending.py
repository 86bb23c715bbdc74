"""Changing a pending order's amount, items or deadline."""

from dataclasses import dataclass

from sqlalchemy import update

from webapp.clock import Instant, rfc3339
from webapp.orders import money, transitions
from webapp.orders.book import Book
from webapp.orders.model import Attempt, Item, Order, Status
from webapp.orders.stock import LARGE_BASKET
from webapp.refusals import Refusal
from webapp.store.tables.orders import orders
from webapp.verbs.lifecycle import not_pending
from webapp.verbs.placing import check_life


@dataclass(frozen=True, slots=True)
class Amendment:
    amount: int | None = None
    items: list[Item] | None = None
    deadline: Instant | None = None
    replace_payments: bool = False
    already_made: bool = False  # in the shop's table, so neither an open payment nor money can stop it

    @property
    def changes_what_is_bought(self) -> bool:
        return self.amount is not None or self.items is not None


def withdraw_attempts(book: Book, order: Order, change: Amendment) -> None:
    """The first step of replacing payments. A change that would be refused anyway closes nothing."""
    book.refuse_if_watching()
    _check(book, order, change)
    for attempt in order.attempts:
        if attempt.payable:
            attempt.requery_at = book.now
            if attempt.withdrawn_at is None:
                attempt.withdrawn_at = book.now
                book.record(order, "attempt.withdrawn", provider=attempt.account, reference=attempt.reference)


def in_the_way(order: Order) -> list[Attempt]:
    """One that its provider has never heard of cannot be closed there. It is watched instead."""
    return [
        each for each in order.attempts if each.payable and not (each.withdrawn_at and each.closed_unseen)
    ]


def amend(book: Book, order: Order, change: Amendment) -> None:
    _check(book, order, change)
    if (change.changes_what_is_bought or change.replace_payments) and not change.already_made:
        _refuse_if_payable(order)
    if not change.changes_what_is_bought and change.deadline in (None, order.deadline):
        return
    if change.items is not None:
        book.stock_changes.exchange(order.id, change.items)
        order.has_related_rows |= len(change.items) > LARGE_BASKET
        book.tx.execute(update(orders).where(orders.c.id == order.id).values(items=change.items))
    if change.deadline is not None:
        order.deadline = change.deadline
        if change.deadline > book.now:
            transitions.withdraw_close(order)
    if change.amount is not None:
        book.findable.change_amount(book.tx, order, change.amount)
    previous, order.amount = order.amount, order.amount if change.amount is None else change.amount
    order.version += 1
    prices = {"amount": order.amount, "previous": previous, "currency": order.currency}
    deadline = None if change.deadline is None else rfc3339(change.deadline)
    book.record(order, "order.amended", **prices, items=change.items, deadline=deadline)


def _check(book: Book, order: Order, change: Amendment) -> None:
    if change.replace_payments and order.status in (Status.PAID, Status.CONFIRMED) and order.paid_at:
        raise Refusal("already_paid", "The order is paid, so it was not changed.")
    if order.status != Status.PENDING:
        raise not_pending(order)
    if change.changes_what_is_bought and money.net(order) and not change.already_made:
        raise Refusal("has_money", "The order already has money.")
    if change.deadline is not None:
        check_life(order.created_at, change.deadline)
    if change.items is not None:
        book.stock_changes.check_exchange(order.id, change.items)


def _refuse_if_payable(order: Order) -> None:
    for attempt in in_the_way(order):
        if attempt.withdrawn_at is None:
            raise Refusal(
                "live_attempt",
                "A payment attempt could still be paid at the old amount. Send replace_payments to close it.",
            )
        what_now = "The order was not changed. Orderwatch goes on trying to close the attempt."
        if attempt.requery_at is None and not attempt.error:
            raise Refusal("live_attempt", f"{attempt.account} says {attempt.state}. {what_now}")
        error = attempt.error or "No answer yet."
        message = f"{attempt.account}: {error.removesuffix('.')}. {what_now}"
        raise Refusal("provider_unreachable", message, provider=attempt.account, error=error)
