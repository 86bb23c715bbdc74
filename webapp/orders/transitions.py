"""Every change of status, each with its stock movement and its event. The caller holds the order's lock."""

from typing import Any, Literal

from webapp.clock import Instant, rfc3339
from webapp.orders import tallies
from webapp.orders.book import Book
from webapp.orders.model import SHOPS_ANSWER, Actor, Order, Source, Status
from webapp.orders.outcomes import NO_PROVIDER, Outcome
from webapp.orders.timers import Trigger

Obstacle = Literal["money", "processing", "provider_unreachable", "shop_unreachable", "watching"]

TRIGGERS = frozenset(Trigger)
CLOSED_AS = (Outcome.CANCELLED.value, Outcome.LOST.value)  # by whether a timer closed it
STATUS_TALLY = {status.value: f"status:{status}" for status in Status}


def want_close(book: Book, order: Order, source: str, reason: str | None = None) -> None:
    order.close_wanted_at = order.close_wanted_at or book.now
    order.close_source, order.close_actor, order.close_reason = str(source), book.actor, reason


def withdraw_close(order: Order) -> None:
    order.close_wanted_at = order.close_source = order.close_actor = order.close_reason = None
    order.shop_agrees = None


def close_is_requested(order: Order) -> bool:
    """By a person or the shop, and not by its deadline."""
    return order.close_wanted_at is not None and order.close_source not in TRIGGERS


def withdraw_request(book: Book, order: Order, **details: Any) -> None:
    withdraw_close(order)
    order.version += 1
    book.record(order, "order.close_withdrawn", **details)


def start_closing(book: Book, order: Order) -> None:
    _move(book, order, Status.CLOSING, "order.closing", _closer(order))


def defer_closing(book: Book, order: Order, cause: Obstacle) -> None:
    _move(book, order, Status.PENDING, "order.close_deferred", cause=cause)


def keep_open(
    book: Book, order: Order, deadline: Instant, actor: Actor | None = None, /, **details: Any
) -> None:
    previous, order.deadline = order.deadline, deadline
    withdraw_close(order)
    times = {"deadline": rfc3339(deadline), "previous": rfc3339(previous)}
    _move(book, order, Status.PENDING, "order.extended", actor, **times, **details)


def close(book: Book, order: Order, **details: Any) -> None:
    order.closed_at = now = book.now
    if order.confirmed_at is None:
        book.stock_changes.release(order.id)
    else:
        book.stock_changes.take_back(order.id)
        order.confirmed_at = None
    book.counts["closed"] += 1
    book.counts[f"closed_by:{order.close_source}"] += 1
    timed_out = order.close_source in TRIGGERS
    account = order.attempts[-1].account if order.attempts else NO_PROVIDER
    book.ended[now, CLOSED_AS[timed_out], account, order.currency].append(order.amount)
    if timed_out:
        tallies.count_lateness(book.counts, now - max(order.deadline, order.created_at))
    if order.close_reason:
        details["reason"] = order.close_reason
    order.withdraw_acceptance(now)
    _move(book, order, Status.CLOSED, "order.closed", _closer(order), closed_by=order.close_source, **details)
    order.close_wanted_at = order.close_actor = order.close_reason = order.shop_agrees = None


def pay(book: Book, order: Order) -> None:
    source = order.payments[-1].source if order.payments else "free"
    answered = {"shop_answered": "paid"} if book.actor == SHOPS_ANSWER else {}
    # Nobody told us of this money: without asking before closing, a paid order would have been closed.
    rescued = order.close_wanted_at is not None and (source == Source.CHECK or bool(answered))
    order.paid_at = book.now
    withdraw_close(order)
    book.counts.update(paid=1, rescued=int(rescued))
    accounts = [*(each.account for each in order.attempts), *(each.account for each in order.payments[-1:])]
    account = next(filter(None, reversed(accounts)), NO_PROVIDER)
    outcome = Outcome.RESCUED if rescued else Outcome.PAID
    book.ended[book.now, outcome, account, order.currency].append(order.amount)
    status = Status.PAID if order.confirmed_at is None else Status.CONFIRMED
    _move(book, order, status, "order.paid", source=source, rescued=rescued, **answered)


def confirm(book: Book, order: Order, **details: Any) -> None:
    order.confirmed_at = book.now
    withdraw_close(order)
    book.stock_changes.sell(order.id)
    book.counts["confirmed"] += 1
    _move(book, order, Status.CONFIRMED, "order.confirmed", **details)


def reopen(book: Book, order: Order, **details: Any) -> None:
    if closed_at := order.closed_at:
        accounts = [NO_PROVIDER, *(each.account for each in order.attempts if each.created_at <= closed_at)]
        outcome = CLOSED_AS[order.close_source in TRIGGERS]
        book.undone[closed_at, outcome, accounts[-1], order.currency].append(order.amount)
    order.closed_at = order.paid_at = None
    for question in order.questions:  # an answer that is still on its way is about the close before
        question.tried_at, question.leased_until, question.unanswered = None, None, False
    withdraw_close(order)
    _move(book, order, Status.PENDING, "order.reopened", **details)


def _closer(order: Order) -> Actor:
    return Actor(order.close_actor)


def _move(
    book: Book, order: Order, status: Status, event: str, actor: Actor | None = None, /, **details: Any
) -> None:
    book.counts[STATUS_TALLY[order.status]] -= 1
    book.counts[STATUS_TALLY[status]] += 1
    order.status = str(status)
    order.version += 1
    book.record(order, event, actor, **details)
