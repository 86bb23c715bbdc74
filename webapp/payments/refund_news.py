"""What providers say about refunds: ours, and those made without us."""

from webapp.clock import DAY, HOUR, MINUTE, SECOND, Duration, Instant
from webapp.orders.book import Book
from webapp.orders.model import Order, Payment, Refund, RefundKind
from webapp.orders.schedule import back_off
from webapp.payments import returns_by_hand
from webapp.providers.protocol import Cause, NoAnswer, RefundAnswer, RefundNotice, RefundState

# News can come out of order. A refund that succeeded can still bounce; one that failed is over.
_PROGRESS: list[str] = [RefundState.PENDING, RefundState.SUCCEEDED, RefundState.FAILED]
_EVENTS: dict[str, str] = {
    RefundState.PENDING: "payment.refund_requested",
    RefundState.SUCCEEDED: "payment.refunded",
    RefundState.FAILED: "payment.refund_failed",
}
_DISPUTE_CHANGES: dict[str, str] = {
    RefundState.PENDING: "disputed",
    RefundState.SUCCEEDED: "dispute_lost",
    RefundState.FAILED: "dispute_won",
}


def record_call(
    book: Book,
    order: Order,
    refund: Refund,
    result: RefundAnswer | NoAnswer,
    asked_at: Instant,
    gap: Duration = 0,
) -> None:
    """`gap`: how long the provider wants between a refund and asking about it."""
    too_soon = refund.tried_at is not None and asked_at - refund.tried_at < gap
    refund.tried_at = asked_at
    if refund.state != RefundState.PENDING:
        return
    if isinstance(result, NoAnswer):
        refund.failures, refund.detail = refund.failures + 1, str(result)
        refund.due_at = book.now + max(back_off(refund.id, refund.failures, 5 * MINUTE), gap)
        return
    refund.failures, refund.detail = 0, result.detail or None
    if result.state == RefundState.PENDING and refund.overdue:
        days = (asked_at - refund.requested_at) // DAY
        refund.detail = f"Still pending at the provider after {days} days. {result.detail or ''}".strip()
    refund.due_at = book.now + min(max((book.now - refund.requested_at) // 2, 2 * SECOND, gap), HOUR)
    # A person's Retry comes at once, when a refusal may only mean that the first call is being served.
    if not (too_soon and result.state == RefundState.FAILED):
        progress(book, order, refund, result.state)
    if refund.state == RefundState.FAILED:
        _ask_what_is_left(book, order, refund)


def _ask_what_is_left(book: Book, order: Order, refused: Refund) -> None:
    """The money may have gone back in the provider's dashboard, and must not be returned once more."""
    payment = next(each for each in order.payments if each.id == refused.payment_id)
    for attempt in order.attempts:
        if (attempt.account, attempt.reference) == (payment.account, payment.reference):
            attempt.requery_at = book.now


def hear(
    book: Book,
    order: Order | None,
    known: list[Refund],
    account: str,
    payment_id: str,
    currency: str,
    notice: RefundNotice,
) -> None:
    theirs = f"{account}:{notice.refund_id}"
    if refund := next((each for each in known if each.id in (notice.refund_id, theirs)), None):
        if refund.kind == RefundKind.OURS and _is_progress(refund, notice.state):
            refund.detail = notice.detail  # in place of what our last call met
        progress(book, order, refund, notice.state)
        return
    order_id, kind = order.id if order else None, RefundKind.AT_PROVIDER
    refund = Refund(
        theirs, order_id, payment_id, account, kind, notice.amount, currency, book.now, notice.state
    )
    refund.detail, refund.cause = notice.detail, notice.cause
    book.add(None, refund)
    known.append(refund)
    returns_by_hand.give_way(book, order, known, refund)
    announce(book, order, refund)


def adopt(book: Book, order: Order, payment: Payment, refund: Refund) -> None:
    """A refund that was heard of before we knew that this is its payment."""
    refund.order_id, refund.payment_id = order.id, payment.id
    order.refunds.append(refund)
    returns_by_hand.give_way(book, order, order.refunds, refund)
    announce(book, order, refund)


def _is_progress(refund: Refund, state: str) -> bool:
    return _PROGRESS.index(state) > _PROGRESS.index(refund.state)


def progress(book: Book, order: Order | None, refund: Refund, state: str) -> None:
    if _is_progress(refund, state):
        refund.state, refund.settled_at, refund.due_at = state, book.now, None
        refund.seen_at = None  # a dispute that was seen while open is news again when it is lost
        announce(book, order, refund)


def announce(book: Book, order: Order | None, refund: Refund, reason: str | None = None) -> None:
    if order and refund.cause == Cause.DISPUTE:
        payment = next(each for each in order.payments if each.id == refund.payment_id)
        announce_change(book, order, payment, _DISPUTE_CHANGES[refund.state], refund.amount, refund.detail)
    elif order:
        order.version += 1
        facts = {"refund_id": refund.id, "amount": refund.amount, "currency": refund.currency}
        book.record(
            order, _EVENTS[refund.state], **facts, kind=refund.kind, detail=refund.detail, reason=reason
        )


def announce_change(
    book: Book, order: Order, payment: Payment, change: str, amount: int, detail: str | None = None
) -> None:
    order.version += 1
    facts = {"transaction_id": payment.transaction_id, "amount": amount, "currency": payment.currency}
    book.record(order, "payment.changed", **facts, change=change, detail=detail)
