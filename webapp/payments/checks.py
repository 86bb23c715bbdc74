"""Our calls about an attempt: beginning one, and how far its answer is believed."""

from collections.abc import Sequence
from typing import NamedTuple

from webapp.clock import Instant
from webapp.orders import money, schedule, transitions
from webapp.orders.book import Book
from webapp.orders.model import Attempt, Call, Order, Source, Status
from webapp.orders.review import review
from webapp.payments.answers import apply_answer
from webapp.payments.attempts import AccountPolicy
from webapp.payments.ledger import Ledger
from webapp.providers.protocol import Answer, NoAnswer, State


class Check(NamedTuple):
    """One call about one attempt."""

    asked_at: Instant
    attempt_id: int
    order_id: int
    reference: str
    call: str


CheckResult = tuple[Check, Answer | NoAnswer]


def begin_check(book: Book, order: Order, attempt: Attempt, *, sending: bool, close_first: bool) -> Check:
    """Committed before the call leaves, so that no order is extended whose payment is being closed."""
    call = Call.CLOSE if close_first and schedule.may_close_unasked(order, attempt) else attempt.next_call
    if not sending:
        call = Call.QUERY  # it counts as no answer, not as a refusal
    if (
        call == Call.CLOSE
        and order.status == Status.PENDING
        and order.close_wanted_at
        and not money.holds(order)
    ):
        transitions.start_closing(book, order)
    return Check(book.now, attempt.id or 0, order.id, attempt.reference, call)


def record_checks(
    book: Book, account: AccountPolicy, outcomes: Sequence[CheckResult], *, proven: bool
) -> None:
    """`proven`: these credentials have found some attempt, so that their "not found" means something."""
    orders = book.lock(check.order_id for check, _ in outcomes)
    paid = [result.money for _, result in outcomes if isinstance(result, Answer) and result.money]
    ledger = Ledger(book, account.name, {each.transaction_id for each in paid}, shared=account.shared)
    for check, result in outcomes:
        order = orders[check.order_id]
        attempt = next((each for each in order.attempts if each.id == check.attempt_id), None)
        if attempt is None:
            continue  # it has moved to another order, with its payment
        attempt.leased_until = None
        if isinstance(result, NoAnswer):
            _note_call(attempt, account, check, str(result))
        elif doubt := _doubt(ledger, order, attempt, check, result, proven):
            _note_call(attempt, account, check, doubt)
        else:
            _believe(book, ledger, order, attempt, check, result)
            _note_call(attempt, account, check, None)
        review(book, order)


def _doubt(
    ledger: Ledger, order: Order, attempt: Attempt, check: Check, answer: Answer, proven: bool
) -> str | None:
    # Wrong credentials look just like "not found".
    if answer.state == State.NOT_FOUND and attempt.found:
        return "The provider knew this payment before and now does not. Check the account's credentials."
    if answer.state == State.NOT_FOUND and not proven:
        return "Not found, and this account has never found a payment. Check its credentials."
    if answer.state == State.OPEN and check.call == Call.CLOSE:
        return "The provider left the payment open."
    owner = ledger.owner(answer.money.transaction_id) if answer.money else None
    if owner and owner is not order:
        return f"The provider names a transaction that is already recorded on order {owner.number}."
    return _contradiction(ledger, order, attempt, check, answer)


def _contradiction(
    ledger: Ledger, order: Order, attempt: Attempt, check: Check, answer: Answer
) -> str | None:
    """Such an answer must not pass for "the money is still there"."""
    if paid := answer.money:
        known = ledger.payment(paid.transaction_id)
        if known and known.currency != paid.currency:
            return f"The provider gave this payment in {known.currency}, and now gives it in {paid.currency}."
    elif attempt.state == State.PAID and not answer.closed_means_refunded:
        its = (p for p in order.payments if (p.account, p.reference) == (attempt.account, attempt.reference))
        if any(payment.received_at < check.asked_at for payment in its):
            return f"The provider called this payment paid, and now calls it {answer.state}."
    return None


def _believe(
    book: Book, ledger: Ledger, order: Order, attempt: Attempt, check: Check, answer: Answer
) -> None:
    if check.call == Call.CLOSE and answer.state == State.CLOSED and not attempt.found:
        # A provider may agree to close what it has never heard of, and still take the money later.
        answer = Answer(answer.reference, State.NOT_FOUND)
    overtaken = attempt.tried_since(check.asked_at + 1)
    if not overtaken or answer.state in (State.PAID, State.CLOSED):
        apply_answer(
            book, ledger, order, attempt, answer, Source.CHECK, None if overtaken else check.asked_at
        )
    if not overtaken:
        attempt.answered_at = check.asked_at
        attempt.closed_unseen = attempt.state == State.NOT_FOUND and (
            attempt.closed_unseen or check.call == Call.CLOSE
        )


def _note_call(attempt: Attempt, account: AccountPolicy, check: Check, error: str | None) -> None:
    if attempt.tried_since(check.asked_at + 1):
        return  # its lease ran out, and a later call has been recorded
    attempt.tried_at, attempt.error = check.asked_at, error
    if check.call == Call.CLOSE:
        attempt.refusals += bool(error) or attempt.state == State.PROCESSING
        return
    attempt.checks += 1
    attempt.failures = attempt.failures + 1 if error else 0
    attempt.poll_at = check.asked_at + account.gap_after(attempt.checks)
    if attempt.requery_at is not None and attempt.requery_at <= check.asked_at:
        attempt.requery_at = None
