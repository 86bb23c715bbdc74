"""A provider's answers, and our requests, as an operator is told them."""

from collections.abc import Sequence
from urllib.parse import parse_qs

from webapp.currencies import in_major_units
from webapp.providers.protocol import Answer, Cause, Money, RefundAnswer, RefundState, State
from webapp.providers.transport import Exchange

_STATES = {
    State.OPEN: "it is unpaid, and can still be paid",
    State.PROCESSING: "a payment is under way",
    State.CLOSED: "it is closed, and cannot be paid",
    State.NOT_FOUND: "it knows no such payment",
}
_REFUND_STATES = {
    RefundState.SUCCEEDED: "the refund is done",
    RefundState.PENDING: "the refund is accepted, and not yet done",
    RefundState.FAILED: "the refund is refused",
}


def sum_of(paid: Money, amount: int | None = None) -> str:
    return f"{in_major_units(paid.amount if amount is None else amount, paid.currency):f} {paid.currency}"


def exchange(sent: Exchange) -> str:
    """Without the query, which may hold a signature. Alipay names its call there."""
    path, _, query = sent.target.partition("?")
    call = "".join(f" ({name})" for name in parse_qs(query).get("method", ()))
    return f"{sent.method} {path}{call}: {f'HTTP {sent.status}' if sent.status else 'no reply'}"


def answer(given: Answer | RefundAnswer | Sequence[str]) -> str:
    if isinstance(given, Sequence):
        return f"it is that of {', '.join(given)}" if given else "it has none"
    if isinstance(given, RefundAnswer):
        return _REFUND_STATES[given.state] + (f" ({given.detail})" if given.detail else "")
    if not given.money:
        return _STATES[given.state]
    how = "authorised" if given.authorised else "paid"
    said = f"it is {how}, {sum_of(given.money)}, as transaction {given.money.transaction_id}"
    return f"{said}; {back}" if (back := gone_back(given)) else said


def gone_back(given: Answer) -> str | None:
    standing = [each for each in given.refunds if each.state is not RefundState.FAILED]
    if any(each.cause is Cause.DISPUTE for each in standing):
        return "it is disputed"
    if given.money and (total := given.refunded_total or sum(each.amount for each in standing)):
        return f"refunds come to {sum_of(given.money, total)}"
    return "it has a refund" if given.unsized_refund else None
