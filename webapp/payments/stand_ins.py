"""A report stands in the ledger until the payment itself is named. Then it gives way, and so counts once."""

from sqlalchemy import delete

from webapp.orders import money
from webapp.orders.book import Book
from webapp.orders.model import Order, Payment, Source, Status
from webapp.providers.protocol import State
from webapp.store.tables.orders import payments

ANY_ACCOUNT = "*"  # as a `stands_for`: any payment that may have been made by then
_NO_MONEY = (State.OPEN, State.NOT_FOUND, State.CLOSED)


def names(reference: str | None, payment: Payment) -> bool:
    return reference in (payment.transaction_id, payment.reference)


def may_be(report: Payment, payment: Payment) -> bool:
    """For a report that does not name the provider's payment."""
    if report.stands_for:
        return report.stands_for == payment.account
    return report.currency == payment.currency and report.amount in (payment.amount, payment.subtotal)


def claim(payment: Payment, report: Payment) -> None:
    payment.reported_as, payment.reported_amount = report.reference, report.reported_amount
    named = names(report.reference, payment)
    payment.stands_for = None if named else report.stands_for
    payment.unclear = not (named or report.stands_for)


def replace(book: Book, order: Order, payment: Payment) -> list[Payment]:
    """Take out what stood for this payment, which is about to join the order, and return that."""
    reports = _reports_of(order, payment)
    for report in reports:
        claim(payment, report)
        remove(book, order, report, payment)
    return reports or _replace_shops_word(book, order, payment)


def _reports_of(order: Order, payment: Payment) -> list[Payment]:
    reports = [each for each in order.payments if each.awaits_provider and payment.account]
    named = [each for each in reports if names(each.reference, payment)]
    if named or payment.reported_as:
        return named
    possible = (each for each in reports if each.amount and may_be(each, payment))
    return sorted(possible, key=lambda each: (not each.stands_for, each.amount != payment.amount))[:1]


def _replace_shops_word(book: Book, order: Order, payment: Payment) -> list[Payment]:
    """A bare "paid" may stand for several payments, so it gives way only as far as this one goes."""
    left, replaced = payment.amount, []
    is_reported = payment.source == Source.REPORT or bool(payment.reported_as)
    for word in [each for each in order.payments if each.source == Source.SHOP and _may_mean(each, payment)]:
        rest = money.unrefunded(word, order.refunds)
        whole = left >= word.amount or payment.currency != word.currency
        # Once that money has gone back and the order is open again, what comes is a new payment.
        if whole and (rest == word.amount or order.status == Status.CLOSED):
            share = word.amount
            _hand_on_refunds(order, word, payment)
        else:
            share = min(left, rest)
        word.amount, left = word.amount - share, max(left - share, 0)
        if share:
            replaced.append(word)
        if share and not is_reported and _may_be_other_money(order, word, payment):
            word.reported_amount, word.unclear = word.unclear_amount + share, True
        elif word.unclear and is_reported:
            explained = min(left, word.unclear_amount)
            explain(book, order, word, explained)
            left -= explained
        elif share and not (word.amount or word.unclear):
            _delete(book, order, word)
    return replaced


def _may_be_other_money(order: Order, word: Payment, payment: Payment) -> bool:
    """Then the buyer may have paid twice."""
    if word.stands_for != ANY_ACCOUNT:
        return word.stands_for is None
    # Its provider did not have this payment yet, when asked after the shop had said "paid".
    its = (a for a in order.attempts if (a.account, a.reference) == (payment.account, payment.reference))
    return any(each.state in _NO_MONEY and each.answered_since(word.received_at) for each in its)


def _may_mean(word: Payment, payment: Payment) -> bool:
    if payment.source == Source.SHOP:
        return False
    is_separate = payment.source == Source.REPORT and not payment.awaits_provider
    taken_by = "" if is_separate else payment.account or payment.stands_for
    return taken_by is None or word.stands_for in (None, ANY_ACCOUNT, taken_by)


def explain(book: Book, order: Order, word: Payment, amount: int) -> None:
    """So much of what a bare "paid" left unclear is now known."""
    word.reported_amount = max(word.unclear_amount - amount, 0) or None
    word.unclear = bool(word.reported_amount)
    if not (word.amount or word.unclear):
        _delete(book, order, word)


def remove(book: Book, order: Order, report: Payment, successor: Payment) -> None:
    _delete(book, order, report)
    _hand_on_refunds(order, report, successor)


def _delete(book: Book, order: Order, report: Payment) -> None:
    """History keeps it."""
    order.payments.remove(report)
    book.tx.execute(delete(payments).where(payments.c.id == report.id))


def _hand_on_refunds(order: Order, report: Payment, successor: Payment) -> None:
    for refund in order.refunds:
        if (refund.payment_id, refund.currency) == (report.id, successor.currency):
            refund.payment_id = successor.id
