"""Money that the shop or a person tells us of. It stands in the ledger until a provider names the same."""

from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import bindparam, select

from webapp.clock import SECOND, Instant
from webapp.orders import money
from webapp.orders.book import Book
from webapp.orders.model import Order, Payment, Source, is_the_shop
from webapp.payments import matching, unmatched
from webapp.payments.unmatched import Unmatched
from webapp.refusals import Refusal
from webapp.store.tables.orders import orders, payments

COUNTING_TIME = 15 * SECOND
_OWNER = (
    select(orders.c.number)
    .join_from(payments, orders, orders.c.id == payments.c.order_id)
    .where(payments.c.transaction_id == bindparam("transaction_id"), payments.c.account.is_not(None))
)


@dataclass(frozen=True, slots=True)
class Report:
    reference: str
    amount: int | None
    at: Instant  # when it came, which is before its order's providers were asked
    separate: bool = False  # it is known to be no payment at a provider


def count(book: Book, order: Order, report: Report) -> None:
    if known := matching.known_as(order, report.reference):
        _claim(book, order, known, report)
    else:
        _count_new(book, order, report)
    order.counting_until = None
    if order.question and is_the_shop(book.actor):
        order.question.unanswered = False  # a shop that reports money has not cancelled


def stand_in(book: Book, order: Order, total: int | None) -> None:
    """The shop has the order's money, and does not say which payment that is."""
    known = money.net(order)[order.currency]
    if (amount := (order.amount if total is None else total) - known) > 0:
        id = f"/{order.id}/shop/{book.now}"
        payment = Payment(id, None, None, "", "", amount, order.currency, Source.SHOP, book.now)
        book.add(None, payment)
        unmatched.attach(book, Unmatched(payment), order)


def _count_new(book: Book, order: Order, report: Report) -> None:
    if entry := _unmatched_named(book, report):
        entry.payment.reported_as = report.reference
        unmatched.attach(book, entry, order)
    else:
        # After unmatched money was locked, so that of two orders that name it at once, one is refused.
        refuse_if_taken(book, report.reference)
        _match_or_enter(book, order, report)


def refuse_if_taken(book: Book, reference: str) -> None:
    """For a reference that the order itself does not have."""
    if number := book.tx.execute(_OWNER, {"transaction_id": reference}).scalar():
        message = f"The provider's transaction {reference} is already recorded on order {number}."
        raise Refusal("transaction_taken", message, number=number)


def _claim(book: Book, order: Order, payment: Payment, report: Report) -> None:
    """Once a report names a transaction, an earlier one that was only taken for it is further money."""
    earlier = payment.reported_as
    if payment.account and matching.names(report.reference, payment) and not matching.names(earlier, payment):
        payment.reported_as = report.reference
        if earlier and not matching.known_as(order, earlier):
            with suppress(Refusal):  # unless it names what has paid another order since
                _count_new(book, order, replace(report, reference=earlier, amount=payment.amount))


def _unmatched_named(book: Book, report: Report) -> Unmatched | None:
    found = unmatched.lock_by_transaction(book, [report.reference])
    return min(found, key=lambda entry: entry.payment.amount != report.amount, default=None)


def _match_or_enter(book: Book, order: Order, report: Report) -> None:
    same = [] if report.separate else matching.transactions_for(order, report.amount)
    if book.actor.kind == "user":
        # A person has the order's payments before them, so theirs can only be one that was found since.
        same = [each for each in same if each.received_at >= report.at]
    if same:
        same[0].reported_as = report.reference
        book.record(order, "payment.matched", **unmatched.describe(same[0]), reported_as=report.reference)
        return
    reference = report.reference
    amount = (money.still_unnamed(order) or order.amount) if report.amount is None else report.amount
    id = f"/{order.id}:{reference}"
    payment = Payment(id, None, None, reference, reference, amount, order.currency, Source.REPORT, report.at)
    payment.reported_as = None if report.separate else reference
    book.add(None, payment)
    unmatched.attach(book, Unmatched(payment), order)


def withdraw(book: Book, order: Order, report: Payment, owner: Order) -> None:
    """The transaction that it named has paid another order. It stays in the ledger, for nothing."""
    if report.amount:
        order.version += 1
        book.record(order, "payment.withdrawn", **unmatched.describe(report), belongs_to=owner.number)
        report.amount = 0
        order.withdraw_acceptance(book.now)
