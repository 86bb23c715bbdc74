"""Payment attempts, and what their providers say about them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import bindparam, select

from webapp.clock import SECOND, Duration, Instant
from webapp.orders import money, schedule, transitions
from webapp.orders.book import Book
from webapp.orders.model import Attempt, Call, Order, Payment, RefundKind, Source, Status
from webapp.orders.review import review
from webapp.payments.deleted import still_news
from webapp.payments.ledger import Ledger
from webapp.providers.protocol import Answer, NoAnswer, RefundNotice, RefundState, State
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.orders import attempts

MOST_ATTEMPTS = 100
_THROUGH_PROVIDER = (RefundKind.OURS, RefundKind.AT_PROVIDER)
_OWNERS = select(attempts.c.reference, attempts.c.order_id).where(
    attempts.c.account == bindparam("account"), among(attempts.c.reference, listed("references"))
)


@dataclass(frozen=True, slots=True)
class AccountPolicy:
    """What the rules need to know of a provider account."""

    name: str
    check_gaps: Sequence[Duration]
    longest_life: Duration
    shared: bool = False

    def gap_after(self, checks: int) -> Duration:
        return self.check_gaps[min(checks, len(self.check_gaps) - 1)]


@dataclass(frozen=True, slots=True)
class NewAttempt:
    account: AccountPolicy
    reference: str
    expires_at: Instant | None = None


class Check(NamedTuple):
    """One call about one attempt."""

    asked_at: Instant
    attempt_id: int
    order_id: int
    reference: str
    call: str


CheckResult = tuple[Check, Answer | NoAnswer]


def owners(tx: Transaction, account: str, references: Collection[str]) -> dict[str, int]:
    rows = tx.execute(_OWNERS, {"account": account, "references": references})
    return dict(rows.all())


def taken(new: NewAttempt) -> Refusal:
    return Refusal("reference_taken", f"Another order has the {new.account.name} reference {new.reference}.")


def find(order: Order, account: str, reference: str) -> Attempt | None:
    return next((a for a in order.attempts if (a.account, a.reference) == (account, reference)), None)


def is_spent(order: Order, attempt: Attempt) -> bool:
    """Closed at its provider, about to be, or paid and given back."""
    if attempt.state != State.PAID:
        return attempt.state == State.CLOSED or attempt.withdrawn_at is not None
    its = [
        each
        for each in order.payments
        if (each.account, each.reference) == (attempt.account, attempt.reference)
    ]
    return not any(money.unrefunded(payment, order.refunds) for payment in its)


def register(book: Book, order: Order, new: NewAttempt) -> Attempt:
    """An attempt that comes too late is stored all the same, so that it is closed at its provider."""
    if len(order.attempts) >= MOST_ATTEMPTS:
        raise Refusal("too_many_attempts", f"An order can have {MOST_ATTEMPTS} payment attempts at most.")
    account, now = new.account, book.now
    expires_at = new.expires_at or now + account.longest_life
    attempt = Attempt(
        None, order.id, account.name, new.reference, now, expires_at, now + account.gap_after(0)
    )
    if any((each.account, each.reference) == (account.name, new.reference) for each in order.payments):
        attempt.state, attempt.found = State.PAID, True  # its callback came first
    has_paid = attempt.state == State.PAID and order.status in (Status.PAID, Status.CONFIRMED)
    attempt.late = order.status != Status.PENDING and not has_paid
    book.add(order, attempt)
    book.findable.ids(order, account.name, new.reference)
    book.record(order, "attempt.registered", provider=account.name, reference=new.reference)
    return attempt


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
        _apply(book, ledger, order, attempt, answer, Source.CHECK, None if overtaken else check.asked_at)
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


def record_callback(
    book: Book,
    account: AccountPolicy,
    news: Sequence[Answer | RefundNotice],
    source: Source = Source.CALLBACK,
) -> None:
    answers = [item for item in news if isinstance(item, Answer)]
    references = {reference for each in answers for reference in (each.reference, each.replaces) if reference}
    order_ids = owners(book.tx, account.name, references)
    by_id = book.lock(order_ids.values())
    orders = {reference: by_id[order_id] for reference, order_id in order_ids.items() if order_id in by_id}
    if numbers := {answer.reference for answer in answers if answer.money} - orders.keys():
        orders |= book.lock_numbers(numbers)
    # After the locks, so that an order cannot be deleted between this look and the rest.
    news = still_news(book.tx, account.name, news)
    answers = [item for item in news if isinstance(item, Answer)]
    notices = [item for item in news if isinstance(item, RefundNotice)]
    transaction_ids = {notice.transaction_id for notice in notices}
    transaction_ids |= {answer.money.transaction_id for answer in answers if answer.money}
    transaction_ids |= {answer.reference for answer in answers if answer.closed_means_refunded}
    ledger = Ledger(book, account.name, transaction_ids, shared=account.shared)
    for answer in answers:
        order = orders.get(answer.reference) or orders.get(answer.replaces or "")
        _hear(book, ledger, account, order, answer, source)
    for notice in notices:
        ledger.hear_refund(notice)
        if order := ledger.owner(notice.transaction_id):
            review(book, order)


def _hear(
    book: Book, ledger: Ledger, account: AccountPolicy, order: Order | None, answer: Answer, source: Source
) -> None:
    attempt = find(order, account.name, answer.reference) if order else None
    owner = ledger.owner(answer.money.transaction_id) if answer.money else None
    if order and attempt:
        if answer.state in (State.PAID, State.CLOSED) and (owner is None or owner is order):
            _apply(book, ledger, order, attempt, answer, source)
        else:
            # Callbacks come in any order, so a passing state is only a reason to ask.
            attempt.poll_at = min(attempt.poll_at, book.now)
    elif answer.money:
        ledger.receive(order, answer, answer.money, source)
        order = ledger.owner(answer.money.transaction_id)
    elif answer.closed_means_refunded:
        # No attempt has this reference, but a transaction may: that of a checkout, or unmatched money.
        ledger.hear_all_returned(answer.reference, answer)
        order = ledger.owner(answer.reference)
    if order:
        review(book, order)


def _apply(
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
