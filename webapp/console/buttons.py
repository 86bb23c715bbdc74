"""Which buttons an order or a case offers. The rules still judge each press."""

from dataclasses import dataclass

from flask_babel import lazy_gettext

from webapp.access.roles import Role
from webapp.console.viewer import may
from webapp.orders import money
from webapp.orders.model import OPEN, Case, Order, Reason, Status


@dataclass(frozen=True, eq=False)
class Button:
    action: str
    label: str
    role: Role


CONFIRM = Button("confirm", lazy_gettext("Confirm"), Role.AGENT)
CONFIRM_UNPAID = Button("confirm_unpaid", lazy_gettext("Confirm unpaid"), Role.AGENT)
HOLD = Button("hold", lazy_gettext("Hold"), Role.AGENT)
RELEASE = Button("release", lazy_gettext("Release"), Role.AGENT)
REOPEN = Button("reopen", lazy_gettext("Reopen"), Role.AGENT)
REFUND = Button("refund", lazy_gettext("Refund"), Role.ADMIN)
RETRY = Button("refund", lazy_gettext("Retry refund"), Role.ADMIN)
ACCEPT = Button("accept", lazy_gettext("Accept"), Role.ADMIN)
MARK_PAID = Button("mark_paid", lazy_gettext("Mark paid"), Role.ADMIN)
FORCE_CLOSE = Button("force_close", lazy_gettext("Force close"), Role.ADMIN)
ATTACH = Button("attach", lazy_gettext("Attach"), Role.ADMIN)
DISMISS = Button("dismiss", lazy_gettext("Dismiss"), Role.ADMIN)
SETTLE = Button("settle", lazy_gettext("Settled elsewhere"), Role.ADMIN)

# The usual one comes first. Close, Extend and Re-query are on every order besides.
_OF_CASE: dict[str, tuple[Button, ...]] = {
    Reason.PROVIDER_UNREACHABLE: (FORCE_CLOSE,),
    Reason.SHOP_UNREACHABLE: (RELEASE, FORCE_CLOSE),
    Reason.UNSETTLED: (FORCE_CLOSE,),
    Reason.PAID_AFTER_CLOSE: (REOPEN, REFUND, SETTLE),
    Reason.AMOUNT_MISMATCH: (ACCEPT, REFUND, SETTLE),
    Reason.OVERPAID: (REFUND, ACCEPT, SETTLE),
    Reason.UNMATCHED_PAYMENT: (ATTACH, DISMISS, SETTLE),
    Reason.REFUND_FAILED: (RETRY, ACCEPT, SETTLE),
    Reason.ON_HOLD: (RELEASE,),
    Reason.PROCESSING_ERROR: (),
}


def case_buttons(case: Case, order: Order | None) -> list[Button]:
    buttons = [button for button in _OF_CASE[case.reason] if may(button.role)]
    return [button for button in buttons if order is None or _applies(button, case, order)]


def _applies(button: Button, case: Case, order: Order) -> bool:
    if button is ACCEPT and case.reason == Reason.REFUND_FAILED:
        return order.status != Status.CLOSED and bool(money.surplus(order))
    if button is RELEASE and case.reason == Reason.SHOP_UNREACHABLE:
        return order.status == Status.PAID and Reason.ON_HOLD not in order.stuck  # a hold is released first
    return button is not REFUND or bool(money.surplus(order))


def order_buttons(order: Order) -> list[Button]:
    """What its status allows, and none of its cases already offers."""
    paid = order.status == Status.PAID
    may_be_held_up = bool(order.attempts or order.payments or order.cases or order.close_wanted_at)
    possible = {
        CONFIRM: paid and not order.stuck,
        CONFIRM_UNPAID: order.status == Status.PENDING and not order.stuck,
        HOLD: paid and Reason.ON_HOLD not in order.stuck,
        REOPEN: order.status == Status.CLOSED,
        MARK_PAID: (order.status in (*OPEN, Status.CLOSED) or order.awaits_payment_on_delivery)
        and money.balance(order) > 0,
        FORCE_CLOSE: paid or (order.status in OPEN and may_be_held_up),
    }
    offered = [button for case in order.open_cases for button in case_buttons(case, order)]
    return [
        button
        for button, allowed in possible.items()
        if allowed and may(button.role) and button not in offered
    ]
