"""The shop has the last word on a close: what follows from asking it, and from its answer."""

from typing import Literal, NamedTuple

from webapp.clock import Instant, rfc3339
from webapp.orders import money, transitions
from webapp.orders.book import Book
from webapp.orders.model import OPEN, Order, Status
from webapp.orders.review import review
from webapp.payments import reports
from webapp.payments.reports import Report
from webapp.providers.protocol import NoAnswer
from webapp.refusals import Refusal
from webapp.verbs import lifecycle
from webapp.verbs.placing import check_life


class Proposal(NamedTuple):
    """What the shop is told."""

    number: str
    amount: int
    currency: str
    deadline: Instant
    version: int
    actor: str


class ShopAnswer(NamedTuple):
    state: Literal["closed", "paid", "open"]
    deadline: Instant | None = None
    reference: str | None = None
    amount: int | None = None
    separate: bool = False
    provider: str | None = None


class Asking(NamedTuple):
    """One try at an order's question."""

    asked_at: Instant
    order_id: int
    proposal: Proposal
    unanswered_before: bool


class NotSent(NoAnswer):
    """The shop has certainly seen nothing of this try."""


def begin(book: Book, order: Order, *, sending: bool) -> Asking:
    """Committed before the question leaves, so that no order is extended that the shop may have cancelled."""
    question = order.questions[0]
    before, question.tried_at = question.unanswered, book.now
    question.unanswered = before or sending
    if sending and order.status == Status.PENDING:
        transitions.start_closing(book, order)
    facts = (order.number, order.amount, order.currency, order.deadline, book.version_to_tell(order))
    return Asking(book.now, order.id, Proposal(*facts, str(order.close_actor)), before)


def record(book: Book, order: Order, asking: Asking, result: ShopAnswer | NoAnswer) -> None:
    question = order.questions[0]
    if question.tried_at != asking.asked_at:
        return  # a later try has begun, or the order has been reopened
    question.leased_until = None
    error = str(result) if isinstance(result, NoAnswer) else _obey(book, order, result)
    if error is None:
        question.unanswered = False
    elif isinstance(result, NotSent):
        question.unanswered = question.unanswered and asking.unanswered_before
    question.error, question.failures = error, question.failures + 1 if error else 0
    if question.requery_at is not None and question.requery_at <= asking.asked_at:
        question.requery_at = None
    review(book, order)


def _obey(book: Book, order: Order, answer: ShopAnswer) -> str | None:
    """Return what makes the answer unusable, if anything does."""
    try:
        if answer.state == "closed":
            _close(book, order)
        elif answer.state == "paid":
            _pay(book, order, answer)
        elif answer.deadline is not None:
            _keep_open(book, order, answer.deadline)
    except Refusal as refusal:
        return f'The shop answered "{answer.state}". {refusal}'
    return None


def _close(book: Book, order: Order) -> None:
    """Even if money has come meanwhile: the shop has cancelled, so that money is late."""
    if order.status == Status.CLOSED:
        return
    if order.close_wanted_at is None:
        transitions.want_close(book, order, lifecycle.source_of(book.actor))
    payable = any(attempt.payable for attempt in order.attempts) or None
    transitions.close(book, order, shop_answered="closed", still_payable=payable)


def _pay(book: Book, order: Order, answer: ShopAnswer) -> None:
    report = Report(answer.reference or "", answer.amount, answer.separate, answer.provider)
    reports.count(book, order, report)
    if order.status in OPEN and not money.holds(order):
        raise Refusal("no_money", "The payment that it names is of nothing, or has been given back.")


def _keep_open(book: Book, order: Order, deadline: Instant) -> None:
    if order.status not in OPEN or order.close_wanted_at is None or order.shop_agrees:
        return
    if deadline <= book.now:
        raise Refusal("not_later", f"Its deadline, {rfc3339(deadline)}, is not in the future.")
    check_life(order.created_at, deadline)
    transitions.keep_open(book, order, deadline, shop_answered="open")
