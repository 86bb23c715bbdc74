"""When a report from the shop and a provider's transaction are one payment, whichever was heard first.

They are when the report names the transaction. A report under a reference that no provider knows is taken
for one transaction of the same amount that had been made by then. No transaction answers for two reports.
"""

from webapp.orders import money
from webapp.orders.model import Order, Payment
from webapp.providers.protocol import State


def names(reference: str | None, payment: Payment) -> bool:
    return reference in (payment.transaction_id, payment.reference)


def known_as(order: Order, reference: str) -> Payment | None:
    named = [each for each in order.payments if names(reference, each)]
    return next(iter(named or (each for each in order.payments if each.reported_as == reference)), None)


def transactions_for(order: Order, amount: int | None) -> list[Payment]:
    """Those that a new report under an unknown reference could be about."""
    unreported = (each for each in order.payments if each.account and each.reported_as is None)
    alike = (each for each in unreported if amount is None or _is_of(each, amount, order.currency))
    return [each for each in alike if not _has_gone_back(order, each)]


def reports_of(order: Order, payment: Payment) -> list[Payment]:
    """The order's reports that turn out to be this transaction, which is about to join it."""
    reports = [each for each in order.payments if each.account is None] if payment.account else []
    named = [each for each in reports if names(each.reference, payment)]
    if named or payment.reported_as:
        return named
    alike = (each for each in reports if each.reported_as and _is_of(each, payment.amount, payment.currency))
    return [each for each in alike if _was_made_by(order, payment, each) and not _has_gone_back(order, each)][
        :1
    ]


def _is_of(payment: Payment, amount: int, currency: str) -> bool:
    return (payment.amount, payment.currency) == (amount, currency)


def _has_gone_back(order: Order, payment: Payment) -> bool:
    return payment.amount > 0 and not money.unrefunded(payment, order.refunds)


def _was_made_by(order: Order, payment: Payment, report: Payment) -> bool:
    reported_at = report.received_at
    if payment.received_at <= reported_at:
        return True
    its = [a for a in order.attempts if (a.account, a.reference) == (payment.account, payment.reference)]
    # Having said since the report that no money had come outweighs a date, which may be rounded down.
    if any(attempt.state == State.CLOSED or (attempt.answered_at or 0) >= reported_at for attempt in its):
        return False
    if payment.paid_at is not None:
        return payment.paid_at <= reported_at
    return any(attempt.created_at <= reported_at for attempt in its)
