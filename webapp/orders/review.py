"""What follows from an order's facts: its status, its cases, its next provider calls and its timers.

Whatever changes an order (a timer, a callback, a click) records only that fact and then calls `review`.
"""

from collections.abc import Sequence

from webapp.clock import Instant
from webapp.orders import cases, money, schedule, transitions
from webapp.orders.book import Book
from webapp.orders.model import OPEN, Attempt, Order, Reason, Status
from webapp.providers.protocol import State
from webapp.timers.names import Timer, Trigger


def settle_due(book: Book, timer: Timer, trigger: Trigger, due: Sequence[Order]) -> None:
    for order in due:
        if timer is Timer.CONFIRM:
            if order.status == Status.PAID and not order.open_cases:
                transitions.confirm(book, order)
        elif order.status == Status.PENDING and order.close_wanted_at is None and order.deadline <= book.now:
            transitions.want_close(book, order, trigger)
        review(book, order)


def review(book: Book, order: Order) -> None:
    if order.status in OPEN:
        _advance(book, order)
    if order.has_records:
        cases.reconcile(book, order)
        schedule.plan_calls(book, order)
    waits_for_a_person = order.has_records and Reason.PROCESSING_ERROR in order.stuck
    order.close_due_at = None if waits_for_a_person else _close_due_at(order, book.now)
    order.confirm_due_at = _confirm_due_at(order)


def _advance(book: Book, order: Order) -> None:
    if money.covers(order):
        transitions.pay(book, order)
    elif order.close_wanted_at is None or (order.counting_until and order.counting_until > book.now):
        return
    elif _is_paused(book, order):
        transitions.withdraw_close(order)
    elif live := [attempt for attempt in order.attempts if not attempt.finished]:
        _advance_with_attempts(book, order, live, order.close_wanted_at)
    elif not money.holds(order):
        transitions.close(book, order)
    elif order.status == Status.CLOSING:
        transitions.defer_closing(book, order)


def _advance_with_attempts(book: Book, order: Order, live: list[Attempt], wanted_at: Instant) -> None:
    if money.holds(order) or any(attempt.state == State.PROCESSING for attempt in live):
        if order.status == Status.CLOSING:
            transitions.defer_closing(book, order)
        return
    if order.status == Status.PENDING and all((each.answered_at or 0) >= wanted_at for each in live):
        transitions.start_closing(book, order)
    if order.status == Status.CLOSING and all(attempt.shut for attempt in live):
        transitions.close(book, order, still_payable=True)


def _is_paused(book: Book, order: Order) -> bool:
    by_timer = order.status == Status.PENDING and order.close_source in transitions.TRIGGERS
    return by_timer and order.deadline <= book.paused_through


def _close_due_at(order: Order, now: Instant) -> Instant | None:
    if order.status not in OPEN:
        return None
    if order.close_wanted_at is None:
        return order.deadline
    if order.counting_until and order.counting_until > now:
        return order.counting_until
    needs_a_person_at = order.close_wanted_at + cases.UNSETTLED_AFTER
    return needs_a_person_at if needs_a_person_at > now else None


def _confirm_due_at(order: Order) -> Instant | None:
    if order.status != Status.PAID or order.paid_at is None or order.open_cases:
        return None
    return order.paid_at + order.confirm_after
