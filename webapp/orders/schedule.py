"""Which calls an order needs next, and when.

For each attempt: ask, then close; after a refused close, ask again. Then the shop is asked.
"""

from zlib import crc32

from webapp.clock import HOUR, MINUTE, SECOND, Duration, Instant
from webapp.orders import confirming, money
from webapp.orders.book import Book
from webapp.orders.cases import FAILURES_UNTIL_STUCK
from webapp.orders.model import OPEN, Attempt, Call, Order, Priority, Question, Status
from webapp.orders.transitions import TRIGGERS
from webapp.providers.protocol import State

Plan = tuple[Call, Priority, Instant | None]
NOTHING: Plan = (Call.QUERY, Priority.ROUTINE, None)


def back_off(key: str, failures: int, longest: Duration) -> Duration:
    """Half a second, doubling. The jitter is drawn from the key, so planning twice gives the same time."""
    if not failures:
        return 0
    gap = min(SECOND // 2 << min(failures - 1, 20), longest)
    return gap - crc32(f"{key}/{failures}".encode()) % (gap // 2)


def plan_calls(book: Book, order: Order) -> None:
    plan = _plan_watching if book.watching else _plan
    for attempt in order.attempts:
        attempt.next_call, attempt.priority, attempt.due_at = plan(order, attempt, book.now)
    for question in order.questions:
        question.priority, question.due_at = _plan_question(order, question)
    note_calls(book, order)


def note_calls(book: Book, order: Order) -> None:
    """Whose worker the commit must wake."""
    for attempt in order.attempts:
        if attempt.due_at is not None and attempt.due_at <= book.now + SECOND and not attempt.leased_until:
            book.accounts_to_call.add(attempt.account)
    for refund in order.refunds:
        if refund.account and refund.due_at is not None and refund.due_at <= book.now + SECOND:
            book.accounts_to_call.add(refund.account)
    for question in order.questions:
        book.shop_to_ask |= question.due_at is not None and not question.leased_until


def may_close_unasked(order: Order, attempt: Attempt) -> bool:
    """A provider refuses to close what is paid. So for a payment seen open, the close is the question."""
    wanted_at = order.close_wanted_at
    if (
        wanted_at is None
        or attempt.requery_at is not None
        or attempt.tried_since(wanted_at)
        or money.holds(order)
    ):
        return False
    for each in order.attempts:
        seen_open = each.state == State.OPEN and not each.error
        asked = each.answered_since(wanted_at) and each.state != State.PROCESSING
        if not (seen_open or asked or each.finished):
            return False
    return True


def _all_were_asked(order: Order, wanted_at: Instant) -> bool:
    live = (each for each in order.attempts if not each.finished)
    return all(each.answered_since(wanted_at) and each.state != State.PROCESSING for each in live)


def _plan_question(order: Order, question: Question) -> tuple[Priority, Instant | None]:
    if not question.waiting or order.close_wanted_at is None:
        return Priority.DEADLINE, None
    if question.requery_at is not None:
        return Priority.WAITED_FOR, question.requery_at
    tried_at = question.tried_at or 0
    if question.failures:
        priority = Priority.STUCK if question.failures >= FAILURES_UNTIL_STUCK else Priority.DEADLINE
        return priority, tried_at + back_off(order.number, question.failures, 30 * SECOND)
    if order.close_source not in TRIGGERS:
        return Priority.WAITED_FOR, order.close_wanted_at
    # However soon a shop wants to be asked again, one order is asked about once a second at most.
    return Priority.DEADLINE, max(order.close_wanted_at, tried_at + SECOND)


def _plan(order: Order, attempt: Attempt, now: Instant) -> Plan:
    if attempt.requery_at is not None:
        return Call.QUERY, Priority.WAITED_FOR, attempt.requery_at
    if attempt.finished:
        return _plan_before_confirming(order, attempt, now)
    if order.status not in OPEN:
        settled_at = _settled_at(order)
        if settled_at > now:  # the clock has stepped back since
            settled_at = min(attempt.tried_at or now, now)
        return _plan_after_settling(attempt, settled_at)
    if order.close_wanted_at is None or money.holds(order):
        if attempt.withdrawn_at is not None:
            return _plan_after_settling(attempt, attempt.withdrawn_at)
        return Call.QUERY, Priority.ROUTINE, attempt.poll_at
    return _plan_before_closing(order, attempt, order.close_wanted_at)


def _plan_watching(order: Order, attempt: Attempt, now: Instant) -> Plan:
    """Queries only: as usual, and at the deadline, and where a close would have gone."""
    call, priority, due_at = _plan(order, attempt, now)
    if call == Call.CLOSE:
        return _keep_looking(attempt, attempt.withdrawn_at or _settled_at(order))
    if (
        due_at
        and order.deadline < due_at
        and order.status in OPEN
        and not attempt.tried_since(order.deadline)
    ):
        return Call.QUERY, Priority.DEADLINE, order.deadline
    return call, priority, due_at


def _settled_at(order: Order) -> Instant:
    return order.closed_at or order.paid_at or order.confirmed_at or 0


def _plan_before_closing(order: Order, attempt: Attempt, wanted_at: Instant) -> Plan:
    someone_waits = order.close_source not in TRIGGERS and not attempt.refusals
    first_go = Priority.WAITED_FOR if someone_waits else Priority.DEADLINE
    if attempt.tried_at is None or attempt.tried_at < wanted_at:
        return Call.QUERY, first_go, wanted_at
    if attempt.error:
        return _plan_retry(attempt)
    if not attempt.closed_unseen and (order.status == Status.CLOSING or _all_were_asked(order, wanted_at)):
        # Due since the close was wanted, so that in a backlog an order is finished before the next is begun.
        due_at = _retry_at(attempt, attempt.refusals, MINUTE) if attempt.refusals else wanted_at - 1
        return Call.CLOSE, first_go, due_at
    gap = min(max((attempt.tried_at - wanted_at) // 2, 2 * SECOND), 2 * MINUTE)
    return Call.QUERY, Priority.DEADLINE, attempt.tried_at + gap


def _plan_before_confirming(order: Order, attempt: Attempt, now: Instant) -> Plan:
    if attempt not in confirming.awaited(order, now):
        return NOTHING
    since = confirming.check_at(order) or 0
    return _plan_retry(attempt) if attempt.tried_since(since) else (Call.QUERY, Priority.DEADLINE, since)


def _plan_retry(attempt: Attempt) -> Plan:
    priority = Priority.STUCK if attempt.failures >= FAILURES_UNTIL_STUCK else Priority.DEADLINE
    return Call.QUERY, priority, _retry_at(attempt, attempt.failures, 30 * SECOND)


def _plan_after_settling(attempt: Attempt, settled_at: Instant) -> Plan:
    """The order has no more use for this attempt: close it, and watch it until it cannot be paid."""
    if attempt.tried_at is None or (attempt.tried_at < settled_at and not attempt.closed_unseen):
        return Call.QUERY, Priority.DEADLINE, settled_at
    if attempt.error:
        return Call.QUERY, Priority.ROUTINE, _retry_at(attempt, attempt.failures, HOUR)
    if (
        attempt.state != State.PROCESSING
        and not attempt.closed_unseen
        and (attempt.payable or not attempt.refusals)
    ):
        return Call.CLOSE, Priority.DEADLINE, _retry_at(attempt, attempt.refusals, HOUR)
    return _keep_looking(attempt, settled_at)


def _keep_looking(attempt: Attempt, settled_at: Instant) -> Plan:
    if not attempt.payable:
        return NOTHING
    tried_at = attempt.tried_at or 0
    due_at = tried_at + min(max(tried_at - settled_at, 5 * SECOND), HOUR)
    expires_first = tried_at < attempt.expires_at < due_at
    return Call.QUERY, Priority.ROUTINE, attempt.expires_at if expires_first else due_at


def _retry_at(attempt: Attempt, failures: int, longest: Duration) -> Instant:
    return (attempt.tried_at or 0) + back_off(attempt.reference, failures, longest)
