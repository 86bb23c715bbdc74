"""What follows from an order's facts: its status, its cases, its next provider calls and its timers.

Whatever changes an order (a timer, a callback, a click) records only that fact and then calls `review`.
"""

from collections.abc import Sequence

from webapp.clock import HOUR, Instant
from webapp.orders import after_outage, cases, confirming, money, schedule, transitions
from webapp.orders.book import Book
from webapp.orders.model import OPEN, Attempt, Order, Question, Status
from webapp.orders.reasons import Reason
from webapp.orders.timers import Timer, Trigger
from webapp.providers.protocol import State


def settle_due(book: Book, timer: Timer, trigger: Trigger, due: Sequence[Order]) -> None:
    for order in due:
        if timer is Timer.CONFIRM:
            if order.status == Status.PAID and not order.open_cases:
                confirming.add_missing_attempts(book, order)
                if not confirming.awaited(order, book.now):
                    transitions.confirm(book, order)
        elif order.status == Status.PENDING and order.close_wanted_at is None and order.deadline <= book.now:
            transitions.want_close(book, order, trigger)
        review(book, order)


def review(book: Book, order: Order) -> None:
    waits_for_shop = False
    if order.status in OPEN:
        waits_for_shop = _advance(book, order)
    elif order.has_related_rows and order.awaits_payment_on_delivery and money.covers(order):
        transitions.pay(book, order)
    if order.has_related_rows:
        if (question := order.question) and not waits_for_shop:
            question.waiting, question.failures, question.requery_at = False, 0, None
        cases.reconcile(book, order)
        schedule.plan_calls(book, order)
    waits_for_a_person = order.has_related_rows and Reason.PROCESSING_ERROR in order.stuck
    order.close_due_at = None if waits_for_a_person else _close_due_at(book, order)
    order.confirm_due_at = _confirm_due_at(order, book.now)


def _advance(book: Book, order: Order) -> bool:
    """Money first, then the providers, then the shop. Return whether only the shop's word is missing."""
    if money.covers(order):
        transitions.pay(book, order)
        return False
    wanted_at = order.close_wanted_at
    if wanted_at is None or (order.counting_until and order.counting_until > book.now):
        return False
    if order.has_related_rows and after_outage.give_more_time(book, order):
        return False
    live = [attempt for attempt in order.attempts if not attempt.finished]
    if book.watching:
        transitions.withdraw_close(order)
        if order.status == Status.CLOSING:
            transitions.defer_closing(book, order, "watching")
    elif _is_paused(book, order, live):
        transitions.withdraw_close(order)
    elif money.holds(order):
        _give_way_to_money(book, order)
    elif live and any(attempt.state == State.PROCESSING for attempt in live):
        if order.status == Status.CLOSING:
            transitions.defer_closing(book, order, "processing")
    elif live and not all(each.closed_unseen and each.answered_since(wanted_at) for each in live):
        if order.status == Status.CLOSING and _only_silence(order, live, wanted_at):
            transitions.defer_closing(book, order, "provider_unreachable")
    elif _needs_shops_word(book, order):
        _wait_for_shop(book, order)
        return True
    elif live:
        transitions.close(book, order, still_payable=True)
    else:
        transitions.close(book, order)
    return False


def _give_way_to_money(book: Book, order: Order) -> None:
    """Whoever asked for the close is refused, so it must not happen later, when the money has gone back."""
    if order.status == Status.CLOSING:
        transitions.defer_closing(book, order, "money")
    if transitions.close_is_requested(order):
        transitions.withdraw_request(book, order, cause="money")


def _only_silence(order: Order, live: list[Attempt], wanted_at: Instant) -> bool:
    """The close went to a provider that turns out to be down. While it is, the order can be extended."""
    return not order.shop_may_have_cancelled and any(
        a.failures and not a.answered_since(wanted_at) for a in live
    )


def _is_paused(book: Book, order: Order, live: list[Attempt]) -> bool:
    if book.pause is None or order.status != Status.PENDING or order.close_source not in transitions.TRIGGERS:
        return False
    return order.deadline <= book.paused_through or (book.in_grace and not live)


def _needs_shops_word(book: Book, order: Order) -> bool:
    """Removing the endpoint is no answer for an order that already waits for one."""
    if order.shop_agrees:
        return False
    return book.asks_shop or (order.has_related_rows and any(each.waiting for each in order.questions))


def _wait_for_shop(book: Book, order: Order) -> None:
    question = order.question
    if question is None:
        book.add(order, question := Question(None, order.id))
    question.waiting = True
    if question.unanswered and order.status == Status.PENDING:
        transitions.start_closing(book, order)
    elif question.failures and not question.unanswered and order.status == Status.CLOSING:
        transitions.defer_closing(book, order, "shop_unreachable")


def _close_due_at(book: Book, order: Order) -> Instant | None:
    if order.status not in OPEN:
        return None
    now = book.now
    if order.deadline <= now and book.watching:
        # Put off, so that closing does not seem behind. Going live makes it due again.
        return order.close_due_at if (order.close_due_at or 0) > now else now + HOUR
    if order.close_wanted_at is None:
        return order.deadline
    if order.counting_until and order.counting_until > now:
        return order.counting_until
    unsettled_at = cases.unsettled_at(order)
    return unsettled_at if unsettled_at and unsettled_at > now else None


def _confirm_due_at(order: Order, now: Instant) -> Instant | None:
    """The timer rings twice: to have the providers asked, and once they have answered."""
    if order.status != Status.PAID or order.open_cases or confirming.awaited(order, now):
        return None
    return confirming.check_at(order)
