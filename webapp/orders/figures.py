"""The one account of an order's money, for pages, dialogs, exports and the API. In each currency,

received - gone_back - going_back - to_give_back - kept + written_off + still_to_pay = due
"""

from typing import NamedTuple

from webapp.orders import money
from webapp.orders.model import OPEN, Order, RefundKind, Status
from webapp.orders.reasons import MONEY_CASES, Reason
from webapp.providers.protocol import RefundState


class Figures(NamedTuple):
    currency: str
    due: int = 0  # nothing, once the order is closed
    received: int = 0  # less what has moved to other orders
    gone_back: int = 0
    going_back: int = 0  # refunds that are under way, or whose outcome is unknown
    written_off: int = 0
    kept: int = 0  # beyond what is due
    still_to_pay: int = 0
    to_give_back: int = 0


def of(order: Order) -> list[Figures]:
    """The order's own currency comes first."""
    others = sorted({payment.currency for payment in order.payments if payment.amount} - {order.currency})
    return [_in(order, currency) for currency in (order.currency, *others)]


def own(order: Order) -> Figures:
    return _in(order, order.currency)


def balance(order: Order) -> int:
    """Negative when the buyer has paid too much. For a closed order, as if it were reopened."""
    if order.status == Status.CLOSED:
        return money.balance(order)
    figures = own(order)
    return figures.still_to_pay - figures.to_give_back


def _in(order: Order, currency: str) -> Figures:
    its_own, ended = currency == order.currency, money.needs_nothing(order)
    due = order.total if its_own and not ended else 0
    if not order.payments:
        return Figures(currency, due, still_to_pay=due)
    refunds = [r for r in order.refunds if r.currency == currency and r.kind != RefundKind.MOVED]
    gone_back = sum(each.amount for each in refunds if each.state == RefundState.SUCCEEDED)
    going_back = sum(each.amount for each in refunds if each.state == RefundState.PENDING)
    received = order.received_in(currency)
    is_part_payment = its_own and order.status in OPEN and not ended
    to_give_back = 0 if is_part_payment else money.surplus(order)[currency]
    over = received - gone_back - going_back - to_give_back - due
    short = max(-over, 0)
    to_pay = min(short, _owed(order, its_own, short))
    return Figures(
        currency, due, received, gone_back, going_back, short - to_pay, max(over, 0), to_pay, to_give_back
    )


def _owed(order: Order, its_own: bool, short: int) -> int:
    expects_more = order.status in OPEN or order.awaits_payment_on_delivery
    if not expects_more and {*MONEY_CASES, Reason.MONEY_WENT_BACK}.isdisjoint(order.stuck):
        return 0  # it was accepted as it is, or the goods were returned
    if its_own and not money.needs_nothing(order) and not money.returned_in_excess(order):
        return money.shortfall(order)
    return short
