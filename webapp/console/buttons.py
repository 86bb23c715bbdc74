"""Which buttons an order or a case offers. The rules still judge each press."""

from webapp.console.viewer import may_do
from webapp.orders import money
from webapp.orders.model import OPEN, Case, Order, Status
from webapp.orders.reasons import REASONS, Button, Reason


def case_buttons(case: Case, order: Order | None) -> list[Button]:
    buttons = [button for button in REASONS[case.reason].buttons if may_do(button.action)]
    return [button for button in buttons if order is None or _applies(button, case, order)]


def _applies(button: Button, case: Case, order: Order) -> bool:
    if button is Button.ACCEPT and case.reason == Reason.REFUND_FAILED:
        return order.status != Status.CLOSED and bool(money.surplus(order))
    if button is Button.FORCE_CONFIRM:
        return order.status == Status.PAID
    if button is Button.RELEASE and case.reason == Reason.SHOP_UNREACHABLE:
        return order.status == Status.PAID and Reason.ON_HOLD not in order.stuck  # a hold is released first
    return button is not Button.REFUND or bool(money.surplus(order))


def order_buttons(order: Order) -> list[Button]:
    """What its status allows, and none of its cases already offers."""
    paid = order.status == Status.PAID
    may_be_held_up = bool(order.attempts or order.payments or order.cases or order.close_wanted_at)
    possible = {
        Button.CONFIRM: paid and not order.stuck,
        Button.CONFIRM_UNPAID: order.status == Status.PENDING and not order.stuck,
        Button.HOLD: paid and Reason.ON_HOLD not in order.stuck,
        Button.REOPEN: order.status == Status.CLOSED,
        Button.MARK_PAID: (order.status in (*OPEN, Status.CLOSED) or order.awaits_payment_on_delivery)
        and money.balance(order) > 0,
        Button.FORCE_CLOSE: paid or (order.status in OPEN and may_be_held_up),
    }
    offered = [button for case in order.open_cases for button in case_buttons(case, order)]
    return [
        button
        for button, allowed in possible.items()
        if allowed and may_do(button.action) and button not in offered
    ]
