"""Money that went back without us, as far as a person has yet to see it."""

from collections.abc import Iterator

from webapp.orders import money
from webapp.orders.model import Order, Payment, Refund, RefundKind, Status, Sum
from webapp.orders.reasons import N_
from webapp.providers.protocol import Cause, RefundState

_DETAILS: dict[str | None, str] = {
    Cause.DISPUTE: N_("The buyer disputes the payment. Answer in the provider's dashboard."),
    Cause.LAPSE: N_("The authorisation ended before the money was captured."),
    Cause.CORRECTION: N_("The provider now gives a smaller total for the payment."),
}


def findings(order: Order) -> Iterator[tuple[Sum, str]]:
    for refund in unseen(order):
        lost = refund.cause == Cause.DISPUTE and refund.state == RefundState.SUCCEEDED
        detail = N_("The buyer won the dispute.") if lost else _DETAILS[refund.cause]
        yield Sum(refund.amount, refund.currency), detail
    for payment in unsized(order):
        detail = N_("The payment was refunded at the provider, which does not say how much of it.")
        yield Sum(money.unrefunded(payment, order.refunds), payment.currency), detail


def unseen(order: Order) -> list[Refund]:
    """A dispute always needs a person. The rest matter only to an order that was counting on the money."""
    taken = [r for r in order.refunds if r.cause and r.seen_at is None and r.state != RefundState.FAILED]
    missed = taken and order.status in (Status.PAID, Status.CONFIRMED) and not money.covers(order)
    return [refund for refund in taken if missed or refund.cause == Cause.DISPUTE]


def unsized(order: Order) -> list[Payment]:
    """For a confirmed order such a refund is a return, and the shop's affair."""
    if order.status == Status.CONFIRMED:
        return []
    flagged = (payment for payment in order.payments if payment.unsized_refund)
    return [
        payment
        for payment in flagged
        if money.unrefunded(payment, order.refunds) and not has_known_refund(payment, order.refunds)
    ]


def has_known_refund(payment: Payment, refunds: list[Refund]) -> bool:
    """One that went through the provider, and so explains its saying "refunded"."""
    its = (r for r in refunds if r.payment_id == payment.id and r.state != RefundState.FAILED)
    return any(refund.kind in (RefundKind.OURS, RefundKind.AT_PROVIDER) for refund in its)
