"""What a provider's word on an attempt does to it, be it a callback or the answer to a call."""

from webapp.clock import SECOND, Instant
from webapp.orders.book import Book
from webapp.orders.model import Attempt, Order, Payment, RefundKind, Source
from webapp.payments.ledger import Ledger
from webapp.providers.protocol import Answer, RefundState, State

_THROUGH_PROVIDER = (RefundKind.OURS, RefundKind.AT_PROVIDER)


def apply_answer(
    book: Book,
    ledger: Ledger,
    order: Order,
    attempt: Attempt,
    answer: Answer,
    source: Source,
    asked_at: Instant | None = None,
) -> None:
    was_paid = attempt.state == State.PAID
    attempt.found = attempt.found or answer.state != State.NOT_FOUND
    if answer.money:
        if source == Source.CALLBACK and attempt.state == State.CLOSED:
            attempt.requery_at = book.now  # late money, or old news of money that has since gone back
        _heed_changed_total(book, ledger, attempt, answer, asked_at)
        ledger.receive(order, answer, answer.money, source)  # which looks at the attempt's earlier state
        attempt.state, attempt.closed_unseen = State.PAID, False
        if answer.refunded_total and (attempt.requery_at or 0) <= (asked_at or 0):
            _ask_after_our_refund(book, order, attempt, ledger.payment(answer.money.transaction_id), answer)
    elif was_paid and answer.closed_means_refunded and answer.state == State.CLOSED:
        for payment in order.payments:
            if (payment.account, payment.reference) == (attempt.account, attempt.reference):
                ledger.hear_all_returned(payment.transaction_id, answer)
    elif not attempt.finished and attempt.state != answer.state:
        if attempt.state != State.UNKNOWN or answer.state != State.OPEN:
            facts = {"provider": attempt.account, "reference": attempt.reference, "state": answer.state}
            book.record(order, "attempt.changed", **facts)
        attempt.state, attempt.closed_unseen = answer.state, False


def _ask_after_our_refund(
    book: Book, order: Order, attempt: Attempt, payment: Payment | None, answer: Answer
) -> None:
    """While ours is pending, a running total may mean that one, or one made in the dashboard."""
    its = [each for each in order.refunds if payment and each.payment_id == payment.id]
    done = sum(r.amount for r in its if r.state == RefundState.SUCCEEDED and r.kind in _THROUGH_PROVIDER)
    pending = [r.due_at or 0 for r in its if (r.kind, r.state) == (RefundKind.OURS, RefundState.PENDING)]
    if pending and (answer.refunded_total or 0) > done:
        attempt.requery_at = max(book.now, *pending) + 5 * SECOND


def _heed_changed_total(
    book: Book, ledger: Ledger, attempt: Attempt, answer: Answer, asked_at: Instant | None
) -> None:
    """A smaller total may be old news, so only a question put after all other news settles it."""
    paid = answer.money
    known = ledger.payment(paid.transaction_id) if paid else None
    if not (paid and known) or answer.captured or answer.authorised:
        return
    if (paid.amount, paid.currency) == (known.amount, known.currency):
        return
    if asked_at is None or asked_at < max(known.received_at, attempt.requery_at or 0):
        attempt.requery_at = book.now
    elif paid.amount < known.amount:
        ledger.hear_smaller_total(answer, paid)
