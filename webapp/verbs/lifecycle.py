"""What a shop or a person can ask of one locked order. A verb refuses before it changes anything."""

from webapp.clock import Duration, Instant, rfc3339
from webapp.orders import cases, confirming, money, transitions
from webapp.orders.book import Book
from webapp.orders.model import OPEN, Actor, Attempt, Item, Order, Status, is_the_shop
from webapp.orders.reasons import Reason
from webapp.payments import attempts, refunds, reports, unmatched
from webapp.payments.attempts import NewAttempt
from webapp.queries import changes
from webapp.refusals import Refusal
from webapp.verbs.placing import check_life


def check_version(book: Book, order: Order, version: int | None) -> None:
    if version is None or version == order.version:
        return
    since = changes.after_version(book.tx, order.id, version)
    told = "; ".join(f"{event} by {actor} at {rfc3339(at)}" for event, actor, at in since)
    message = f"The order has changed since version {version}: {told or f'it is at {order.version}'}."
    raise Refusal("stale", message, version=order.version, changes=since)


def close(book: Book, order: Order, reason: str | None) -> None:
    book.refuse_if_watching()
    if order.status == Status.CLOSED:
        return
    if order.status not in OPEN:
        raise already_paid(order)
    if money.holds(order):
        raise holds_money()
    is_repeat = (
        transitions.close_is_requested(order)
        and order.close_actor == book.actor
        and reason in (None, order.close_reason)
    )
    if order.close_wanted_at is not None:
        ask_again(book, order)
    transitions.want_close(book, order, source_of(book.actor), reason or order.close_reason)
    order.shop_agrees = order.shop_agrees or is_the_shop(book.actor) or None
    must_wait = any(not each.finished for each in order.attempts) or (
        book.asks_shop and not order.shop_agrees
    )
    if must_wait and not is_repeat:
        order.version += 1
        book.record(order, "order.close_requested", reason=reason)


def undo_close(book: Book, order: Order, items: list[Item], timeout: Duration, reason: str | None) -> None:
    """Reopen it, or withdraw a close that still waits. Either way the buyer has this long at least."""
    if not may_withdraw_close(order):
        reopen(book, order, items, timeout, reason)
        return
    deadline = book.now + timeout
    check_life(order.created_at, deadline)
    transitions.withdraw_request(book, order, reason=reason)
    if deadline > order.deadline:
        transitions.keep_open(book, order, deadline)


def may_withdraw_close(order: Order) -> bool:
    return order.status == Status.PENDING and transitions.close_is_requested(order)


def force_close(book: Book, order: Order, reason: str | None) -> None:
    """With nobody asked. Its attempts are still closed and watched; any money becomes surplus."""
    book.refuse_if_watching()
    if order.status == Status.CONFIRMED:
        raise already_paid(order)
    _close_at_once(book, order, reason, forced=True)


def cancel(book: Book, order: Order, reason: str | None, refunded: int | bool) -> None:
    """The shop has cancelled it already, paid or not, so there is nobody left to ask."""
    if timed_out(order):
        order.shop_agrees = True
        book.record(order, "order.cancelled", reason=reason)
    _close_at_once(book, order, reason, cancelled=True, refunded=refunded or None)
    if refunded:
        refunds.made_by_shop(book, order, refunded)


def timed_out(order: Order) -> bool:
    """Only its deadline stands against it: the shop has not cancelled it since."""
    return order.closed_by in transitions.TRIGGERS and not order.shop_agrees


def _close_at_once(book: Book, order: Order, reason: str | None, **details: object) -> None:
    if order.status != Status.CLOSED:
        transitions.want_close(book, order, source_of(book.actor), reason)
        payable = any(attempt.payable for attempt in order.attempts)
        transitions.close(book, order, still_payable=payable, **details)


def already_paid(order: Order) -> Refusal:
    if order.awaits_payment_on_delivery:
        return Refusal("already_paid", "The order is confirmed unpaid, so it was not closed.", unpaid=True)
    doubt = {"shop_may_cancel": True} if order.shop_may_have_cancelled else {}
    return Refusal("already_paid", "The order is paid, so it was not closed.", **doubt)


def holds_money() -> Refusal:
    return Refusal(
        "amount_mismatch", "The order holds money that does not match its amount. Keep it, or give it back."
    )


def not_pending(order: Order) -> Refusal:
    return Refusal("not_pending", f"The order is {order.status}, not pending.", status=order.status)


def not_closed(order: Order) -> Refusal:
    return Refusal("not_closed", f"The order is {order.status}, not closed.", status=order.status)


def extend(book: Book, order: Order, by: Duration | None, until: Instant | None, reason: str | None) -> None:
    if order.status != Status.PENDING:
        raise not_pending(order)
    _require_shop_has_it_open(book, order)
    deadline = max(order.deadline, book.now) + (by or 0) if until is None else until
    if deadline < order.deadline or deadline <= book.now:
        raise Refusal("not_later", "deadline: it must be in the future, and no earlier than the present one.")
    check_life(order.created_at, deadline)
    if deadline != order.deadline or order.close_wanted_at is not None:
        transitions.keep_open(book, order, deadline, reason=reason)


def requery(book: Book, order: Order) -> None:
    book.record(order, "order.requeried")
    if case := cases.find(order, Reason.PROCESSING_ERROR):
        cases.end(book, order, case)
    ask_again(book, order, finished_too=True)


def ask_again(book: Book, order: Order, *, finished_too: bool = False) -> None:
    for attempt in order.attempts:
        if finished_too or not attempt.finished:
            attempt.requery_at = book.now
    if order.question and order.question.waiting:
        order.question.requery_at = book.now


def ask_before_counting(book: Book, order: Order) -> None:
    """The order must not close on the answers, since the money that is about to be counted may pay it."""
    ask_again(book, order)
    order.counting_until = book.now + reports.COUNTING_TIME


def confirm(book: Book, order: Order, reason: str | None, unpaid: bool = False) -> None:
    """An order that is left paid has had its providers asked. `confirm_if_answered` follows."""
    if order.status == Status.CONFIRMED:
        return
    if unpaid and order.status != Status.PAID:
        _confirm_unpaid(book, order, reason)
        return
    _require_confirmable(order)
    confirming.add_missing_attempts(book, order)
    if to_ask := confirming.unchecked(order, book.now + 1):
        for attempt in to_ask:
            attempt.requery_at = book.now
    else:
        transitions.confirm(book, order, reason=reason)


def confirm_if_answered(book: Book, order: Order, reason: str | None, asked_at: Instant) -> None:
    if order.status == Status.CONFIRMED:
        return
    _require_confirmable(order)
    if silent := confirming.unchecked(order, asked_at):
        raise unanswered(silent[0])
    transitions.confirm(book, order, reason=reason)


def force_confirm(book: Book, order: Order, reason: str | None) -> None:
    """With no provider asked: a person vouches for the money."""
    if order.status != Status.CONFIRMED:
        _require_confirmable(order)
        transitions.confirm(book, order, reason=reason, forced=True)


def _require_confirmable(order: Order) -> None:
    require_paid(order)
    if stuck := [reason for reason in order.stuck if reason != Reason.PROVIDER_UNREACHABLE]:
        raise Refusal("open_case", f"The order has an open case: {', '.join(stuck)}.", reasons=stuck)


def unanswered(attempt: Attempt) -> Refusal:
    error = attempt.error if attempt.requery_at is None and attempt.error else "No answer yet."
    message = f"{attempt.account}: {error}"
    return Refusal("provider_unreachable", message, provider=attempt.account, error=error)


def _confirm_unpaid(book: Book, order: Order, reason: str | None) -> None:
    """Only the shop can know that it has not cancelled an order that is closing."""
    if order.status not in (OPEN if is_the_shop(book.actor) else {Status.PENDING}):
        raise not_pending(order)
    _require_shop_has_it_open(book, order)
    transitions.confirm(book, order, reason=reason, unpaid=True)


def _require_shop_has_it_open(book: Book, order: Order) -> None:
    """Money or a payment under way makes an order pending again, though its question had no reply."""
    if order.shop_may_have_cancelled and not is_the_shop(book.actor):
        error = "It was asked to cancel this order, and may have. Only the shop can keep it going."
        raise Refusal("shop_unreachable", f"The shop has not answered. {error}", error=error)


def require_paid(order: Order) -> None:
    if order.status != Status.PAID:
        raise Refusal("not_paid", f"The order is {order.status}, not paid.", status=order.status)


def reopen(book: Book, order: Order, items: list[Item], timeout: Duration, reason: str | None) -> None:
    """The items' stock is already locked. A paid order that has lost its money still holds its own."""
    if not is_the_shop(book.actor):
        book.refuse_if_watching()  # the shop would never hear of it
    if order.status == Status.PAID and not money.covers(order):
        order.deadline = max(order.deadline, book.now + timeout)
        order.withdraw_acceptance(book.now)
        transitions.reopen(book, order, deadline=rfc3339(order.deadline), unchecked_skus=[], reason=reason)
        return
    if order.status != Status.CLOSED:
        raise not_closed(order)
    deadline = order.deadline
    if not money.covers(order):
        deadline = book.now + timeout
        check_life(order.created_at, deadline)
    book.stock_changes.hold(order.id, book.stock_changes.take(items))
    order.deadline = deadline
    unchecked = book.stock_changes.untracked(items)
    transitions.reopen(book, order, deadline=rfc3339(deadline), unchecked_skus=unchecked, reason=reason)


def add_attempt(book: Book, order: Order, new: NewAttempt) -> None:
    if known := attempts.find(order, new.account.name, new.reference):
        if order.status == Status.PENDING and attempts.is_spent(order, known):
            message = (
                f"The {known.account} attempt {known.reference} is over, and would not be checked again. "
                "Begin a payment under a new reference."
            )
            raise Refusal("attempt_closed", message)
        known.late = known.late and order.status != Status.PENDING
        return
    if attempts.owners(book.tx, new.account.name, [new.reference]):
        raise attempts.taken(new)
    attempts.register(book, order, new)
    unmatched.collect(book, [order])


def source_of(actor: Actor) -> str:
    return "staff" if actor.kind == "user" else "api"
