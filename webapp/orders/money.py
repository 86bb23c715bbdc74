"""What an order's ledger adds up to. Sums are by currency."""

from collections import Counter
from collections.abc import Sequence

from webapp.orders.model import OPEN, Order, Payment, Refund, RefundKind, Source, Status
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
    """What was given back elsewhere on the word of a report, beyond what the provider then said had come."""
    left = Counter({payment.id: payment.amount for payment in order.payments})
    excess = []
    for refund in order.refunds:
        if refund.kind == RefundKind.ELSEWHERE:
            covered = min(refund.amount, left[refund.payment_id])
            left[refund.payment_id] -= covered
            if covered < refund.amount:
                excess.append((refund, refund.amount - covered))
    return excess


def holds(order: Order) -> bool:
    """Then an open order must not close. A checkout completed for nothing, as with a coupon, counts too."""
    return bool(order.payments) and (bool(net(order)) or any(not each.amount for each in order.payments))


def price(order: Order) -> Counter[str]:
    """The order's amount, or the money that an admin accepted in its place."""
    accepted = {each.currency: each.amount for each in order.acceptances if each.withdrawn_at is None}
    return Counter(accepted or {order.currency: order.total})


def covers(order: Order) -> bool:
    if not order.payments:
        return not order.total
    have = net(order)
    return have[order.currency] >= order.total or have >= price(order)


def surplus(order: Order) -> Counter[str]:
    """What the order does not need: late, short, foreign or extra money."""
    if order.status == Status.CLOSED or (order.status in OPEN and not covers(order)):
        return net(order)
    return net(order) - price(order)


def balance(order: Order) -> int:
    """Still to pay in the order's own currency; negative when the buyer has paid too much."""
    return order.total - net(order)[order.currency]


def still_unnamed(order: Order) -> int:
    """What is due, or paid only on the shop's word."""
    stand_ins = [each for each in order.payments if each.source == Source.SHOP]
    return max(balance(order) + sum(rest for _, rest in _rests(stand_ins, order.refunds)), 0)


def surplus_by_payment(order: Order) -> list[tuple[Payment, int]]:
    """Where the surplus would be returned from: a payment of just that size, else the newest ones."""
    left = surplus(order)
    rests = _rests(order.payments[::-1], order.refunds)
    shares = []
    for payment, rest in sorted(rests, key=lambda pair: pair[1] != left[pair[0].currency]):
        if share := min(rest, left[payment.currency]):
            shares.append((payment, share))
            left[payment.currency] -= share
    return shares
