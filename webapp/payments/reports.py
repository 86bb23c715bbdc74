"""Money that the shop or a person tells us of. What it says decides what it is: no clock takes part."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select

from webapp.clock import SECOND
from webapp.orders import money
from webapp.orders.book import Book
from webapp.orders.model import Order, Payment, Source, is_the_shop
from webapp.payments import stand_ins, transaction_locks, unmatched, vague_reports
from webapp.payments.stand_ins import names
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
    reference: str  # empty for the shop's bare "paid"
    amount: int | None = None
    separate: bool = False  # it is no payment at a provider
    provider: str | None = None  # the account that took it
    request_id: str | None = None  # tells apart separate payments that share a reference


def count(book: Book, order: Order, report: Report) -> None:
    if not report.reference:
        _count_shops_word(book, order, report)
    elif earlier := _earlier(order, report):
        _repeat(book, order, earlier, report)
    else:
        _count_new(book, order, report)
    order.counting_until = None
    if order.question and is_the_shop(book.actor):
        order.question.unanswered = False  # a shop that reports money has not cancelled


def is_known(order: Order, report: Report) -> bool:
    """Then nothing that its providers could say would change what it is."""
    return bool(_earlier(order, report) or _named(order, report))


def refuse_if_taken(book: Book, report: Report) -> None:
    """For a reference that the order itself does not have."""
    if report.separate:
        return
    if number := book.tx.execute(_OWNER, {"transaction_id": report.reference}).scalar():
        message = f"The provider's transaction {report.reference} is already recorded on order {number}."
        raise Refusal("transaction_taken", message, number=number)


def clarify(
    book: Book, order: Order, separate: bool, reference: str | None = None, amount: int | None = None
) -> None:
    """The answer to "the same payment, or another?", for this report or the oldest in doubt.

    `amount` is that of another payment, whose report gave none.
    """
    unclear = (each for each in order.payments if each.unclear)
    payment = next((p for p in unclear if reference in (None, p.reported_as or p.reference)), None)
    if payment is None:
        raise Refusal("nothing_to_clarify", "The order has no such report that is unclear.")
    if amount is not None and not (separate and payment.source == Source.REPORT):
        raise Refusal("invalid", "amount: only for another payment, whose report gave no amount.")
    order.version += 1
    if payment.account is None:
        vague_reports.clarify(book, order, payment, separate, amount)
        return
    payment.unclear = False
    facts = {**unmatched.describe(payment), "reported_as": payment.reported_as, "separate": separate}
    book.record(order, "payment.clarified", **facts)
    if separate:
        # It is not this payment, but may still be one that its provider has yet to name.
        amount = payment.reported_amount or payment.amount
        row = _row(book, order, Report(str(payment.reported_as), amount))
        row.reported_amount, payment.reported_as, payment.reported_amount = (
            payment.reported_amount,
            None,
            None,
        )
        for refund in order.refunds:
            if (refund.payment_id, refund.account) == (payment.id, None):  # it was made of the report
                refund.payment_id = row.id
        _enter(book, order, row)


def refuse_if_unclear(order: Order) -> None:
    if any(payment.unclear for payment in order.payments):
        raise Refusal("unclear_payment", "First say whether the report is the same payment or another.")


def withdraw(book: Book, order: Order, report: Payment, owner: Order) -> None:
    """The transaction that it named has paid another order. It stays in the ledger, for nothing."""
    if report.amount:
        order.version += 1
        book.record(order, "payment.withdrawn", **unmatched.describe(report), belongs_to=owner.number)
        report.reported_amount, report.amount = report.amount, 0
        order.withdraw_acceptance(book.now)


def _count_shops_word(book: Book, order: Order, report: Report) -> None:
    total = order.amount if report.amount is None else report.amount
    if (amount := total - money.net(order)[order.currency]) > 0:
        id = f"/{order.id}/shop/{book.now}"
        row = Payment(id, None, None, "", "", amount, order.currency, Source.SHOP, book.now)
        row.stands_for = "" if report.separate else report.provider
        _enter(book, order, row)


def _named(order: Order, report: Report) -> Payment | None:
    real = (each for each in order.payments if each.account or (each.moved_from and each.amount))
    return None if report.separate else next((p for p in real if names(report.reference, p)), None)


def _earlier(order: Order, report: Report) -> Payment | None:
    """What the same request has led to already."""
    if report.request_id:
        return next((each for each in order.payments if each.id == _id(order, report)), None)
    found = [
        each
        for each in order.payments
        if each.reported_as == report.reference and not (report.separate and names(report.reference, each))
    ]
    if not found and not _named(order, report):
        found = [p for p in order.payments if p.source == Source.REPORT and p.reference == report.reference]
    return min(found, key=lambda each: each.amount != report.amount, default=None)


def _repeat(book: Book, order: Order, earlier: Payment, report: Report) -> None:
    if earlier.unclear and earlier.account is None:
        if report.amount is not None or report.provider:
            vague_reports.complete(book, order, earlier, report.amount, report.provider)
        return
    if _has_another_amount(order, earlier, report):
        said = earlier.reported_amount or earlier.amount
        message = (
            f"reference: {report.reference} has been reported with the amount {said}. "
            "Give further money a reference of its own."
        )
        raise Refusal("reference_reused", message, reference=report.reference)
    # It may now say what it left out.
    if earlier.unclear and (report.separate or report.provider == earlier.account):
        clarify(book, order, report.separate, report.reference)
        earlier = _earlier(order, report) or earlier
    if earlier.awaits_provider and not earlier.stands_for:
        earlier.stands_for = report.provider
        earlier.reported_as = None if report.separate else earlier.reported_as


def _has_another_amount(order: Order, earlier: Payment, report: Report) -> bool:
    named = bool(earlier.account) and names(report.reference, earlier)
    if report.amount is None:
        had_one = earlier.amount > 0 and earlier.reported_amount is not None
        return had_one and not named and money.still_unnamed(order) > 0
    if named and earlier.reported_amount is None:
        return False
    return report.amount not in (earlier.amount, earlier.reported_amount)


def _count_new(book: Book, order: Order, report: Report) -> None:
    row = _row(book, order, report)
    row.unclear = vague_reports.may_not_be_the_rest(order, row) or None
    if report.separate:
        _enter(book, order, row)
    elif named := _named(order, report):
        if named.account and (named.reported_as is None or named.unclear or named.stands_for):
            _claim(book, order, named, row)
    elif entry := _unmatched_named(book, report):
        stand_ins.claim(entry.payment, row)
        unmatched.attach(book, entry, order)
    else:
        refuse_if_taken(book, report)
        _match_or_enter(book, order, row)


def _unmatched_named(book: Book, report: Report) -> Unmatched | None:
    transaction_locks.for_report(book.tx, report.reference)
    found = unmatched.lock_by_transaction(book, [report.reference])
    return min(found, key=lambda entry: entry.payment.amount != report.amount, default=None)


def _match_or_enter(book: Book, order: Order, row: Payment) -> None:
    free = (p for p in order.payments if p.account and (not p.reported_as or (p.unclear and row.stands_for)))
    payment = min(
        (each for each in free if stand_ins.may_be(row, each)),
        key=lambda p: (not money.unrefunded(p, order.refunds), p.amount != row.amount, bool(p.unclear)),
        default=None,
    )
    if payment is None:
        _enter(book, order, row)
        return
    _claim(book, order, payment, row)
    unmatched.record_match(book, order, payment, row.reference)


def _claim(book: Book, order: Order, payment: Payment, row: Payment) -> None:
    """A report that says more takes the payment from one that said less, which is then judged anew."""
    ousted = None
    if payment.reported_as:
        amount = payment.reported_amount or payment.amount
        ousted = _row(book, order, Report(payment.reported_as, amount, provider=payment.stands_for))
        ousted.reported_amount = payment.reported_amount
    # The shop has now said which payment its bare "paid" was for.
    words = [each for each in order.payments if each.source == Source.SHOP and each.unclear and not ousted]
    for word in words[:1]:
        same_currency = payment.currency == word.currency
        stand_ins.explain(book, order, word, payment.amount if same_currency else word.unclear_amount)
    stand_ins.claim(payment, row)
    order.version += bool(ousted or words or payment.unclear)
    if ousted is None or _named(order, Report(ousted.reference)):
        return
    if entry := _unmatched_named(book, Report(ousted.reference)):
        stand_ins.claim(entry.payment, ousted)
        unmatched.attach(book, entry, order)
    elif not book.tx.execute(_OWNER, {"transaction_id": ousted.reference}).scalar():
        _match_or_enter(book, order, ousted)


def _id(order: Order, report: Report) -> str:
    return f"/{order.id}#{report.request_id}" if report.request_id else f"/{order.id}:{report.reference}"


def _row(book: Book, order: Order, report: Report) -> Payment:
    due = money.still_unnamed(order) or money.price(order)[order.currency] or order.amount
    amount, reference = due if report.amount is None else report.amount, report.reference
    row = Payment(
        _id(order, report), None, None, reference, reference, amount, order.currency, Source.REPORT, book.now
    )
    row.reported_as = None if report.separate else reference
    row.reported_amount, row.stands_for = report.amount, report.provider
    return row


def _enter(book: Book, order: Order, row: Payment) -> None:
    book.add(None, row)
    unmatched.attach(book, Unmatched(row), order)
