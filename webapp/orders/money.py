"""What an order's ledger adds up to. Sums are by currency."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from webapp.orders.model import OPEN, Order, Payment, Refund, RefundKind, Source, Status, Sum
from webapp.providers.protocol import RefundState


def unrefunded(payment: Payment, refunds: Sequence[Refund]) -> int:
    """Money stops counting when its refund is requested, and counts again only if that is refused."""
    return _rests([payment], refunds)[0][1]


def _rests(payments: Sequence[Payment], refunds: Sequence[Refund]) -> list[tuple[Payment, int]]:
    returned: dict[str, int] = {}
    for refund in refunds:
        if refund.state != RefundState.FAILED:
            returned[refund.payment_id] = returned.get(refund.payment_id, 0) + refund.amount
    return [(payment, max(payment.amount - returned.get(payment.id, 0), 0)) for payment in payments]


def net(order: Order) -> Counter[str]:
    sums: Counter[str] = Counter()
    for payment, rest in _rests(order.payments, order.refunds):
        sums[payment.currency] += rest
    return +sums


def returned_in_excess(order: Order) -> list[tuple[Refund, int]]:
    """What was given back elsewhere or moved, beyond what the provider then said there was."""
    left = Counter({payment.id: payment.amount for payment in order.payments})
    for refund in order.refunds:
        if refund.kind == RefundKind.AT_PROVIDER and refund.state != RefundState.FAILED and not refund.cause:
            left[refund.payment_id] = max(left[refund.payment_id] - refund.amount, 0)
    excess = []
    for refund in order.refunds:
        if refund.kind == RefundKind.ELSEWHERE:
            covered = min(refund.amount, left[refund.payment_id])
            left[refund.payment_id] -= covered
            if covered < refund.amount:
                excess.append((refund, refund.amount - covered))
    for payment in order.payments:
        its = [r for r in order.refunds if r.payment_id == payment.id and r.state != RefundState.FAILED]
        over = sum(r.amount for r in its) - payment.amount - sum(n for r, n in excess if r in its)
        for refund in its:
            if refund.kind == RefundKind.MOVED and (share := min(over, refund.amount)) > 0:
                excess.append((refund, share))
                over -= share
    return excess


def holds(order: Order) -> bool:
    """Then an open order must not close. A checkout completed for nothing, as with a coupon, counts too."""
    if not order.payments:
        return False
    in_doubt = any(each.unclear or _is_for_nothing(each) for each in order.payments)
    return in_doubt or bool(net(order) - Counter(order.kept_on_closing))


def _is_for_nothing(payment: Payment) -> bool:
    """Unlike an entry that has been emptied since."""
    return not payment.amount and bool(payment.account or not payment.reported_amount)


def needs_nothing(order: Order) -> bool:
    """It is closed, or a person has chosen to close it and keep its money."""
    return order.status == Status.CLOSED or bool(order.kept_on_closing)


def price(order: Order) -> Counter[str]:
    """The order's amount, or the money that a person accepted in its place."""
    accepted = {
        each.currency: each.amount for each in order.acceptances if not (each.withdrawn_at or each.on_closing)
    }
    return Counter(accepted or {order.currency: order.total})


def covers(order: Order) -> bool:
    if not order.payments:
        return not order.total
    have = net(order)
    return have[order.currency] >= order.total or have >= price(order)


def surplus(order: Order) -> Counter[str]:
    """What the order does not need: late, short, foreign or extra money."""
    if order.status == Status.CLOSED or (order.status in OPEN and not covers(order)):
        return net(order) - Counter(order.kept_on_closing)
    needed = price(order)
    if needed.keys() == {order.currency}:  # what was written off is welcome if it comes after all
        needed |= Counter({order.currency: order.total})
    return net(order) - needed


def shortfall(order: Order) -> int:
    """In the order's currency, against what was accepted if that was all in this currency."""
    needed = price(order)
    amount = needed[order.currency] if needed.keys() == {order.currency} else order.total
    return 0 if covers(order) else amount - net(order)[order.currency]


def foremost(order: Order, sums: Mapping[str, int]) -> Sum:
    currency = order.currency if order.currency in sums else min(sums, default=order.currency)
    return Sum(sums.get(currency, 0), currency)


def balance(order: Order) -> int:
    """The order's amount less its money in that currency, whatever has been accepted."""
    return order.total - net(order)[order.currency]


def still_unnamed(order: Order) -> int:
    """What is due, or paid only on the shop's word."""
    stand_ins = [each for each in order.payments if each.source == Source.SHOP]
    due = balance(order) if order.status == Status.CLOSED else shortfall(order) or min(balance(order), 0)
    return max(due + sum(rest for _, rest in _rests(stand_ins, order.refunds)), 0)


def shares(
    order: Order, sums: Mapping[str, int], first: Callable[[Payment], bool]
) -> list[tuple[Payment, int]]:
    """Where these sums come from: the `first` kind, then a payment of just that size, then the newest."""
    left = Counter(sums)
    rests = _rests(order.payments[::-1], order.refunds)
    found = []
    for payment, rest in sorted(rests, key=lambda it: (not first(it[0]), it[1] != left[it[0].currency])):
        if share := min(rest, left[payment.currency]):
            found.append((payment, share))
            left[payment.currency] -= share
    return found


def surplus_by_payment(order: Order) -> list[tuple[Payment, int]]:
    """The order holds on to what providers have confirmed, since a report may be mistaken."""
    return shares(order, surplus(order), first=lambda each: each.account is None)


def surplus_on_a_report(order: Order) -> list[tuple[Payment, int]]:
    return [it for it in surplus_by_payment(order) if it[0].source in (Source.REPORT, Source.SHOP)]


def refundable(order: Order) -> list[tuple[Payment, int]]:
    """What Refund would give back. A paid order is never left with nothing but somebody's word."""
    if not order.payments:
        return []
    found = [(payment, amount) for payment, amount in surplus_by_payment(order) if payment.account]
    confirmed = sum(rest for payment, rest in _rests(order.payments, order.refunds) if payment.account)
    takes_all = sum(amount for _, amount in found) == confirmed
    return (
        []
        if takes_all and order.status not in (*OPEN, Status.CLOSED) and any(price(order).values())
        else found
    )


def to_refund(order: Order) -> int:
    return sum(amount for payment, amount in refundable(order) if payment.currency == order.currency)
