"""Which buttons an order or a case offers. The rules still judge each press."""

from dataclasses import dataclass

from flask_babel import lazy_gettext

from webapp.access.roles import Role
from webapp.console.viewer import may
from webapp.orders import money
from webapp.orders.model import OPEN, Case, Order, Reason, Status


@dataclass(frozen=True, eq=False)
class Way:
    action: str
    label: str
    role: Role


CONFIRM = Way("confirm", lazy_gettext("Confirm"), Role.AGENT)
CONFIRM_UNPAID = Way("confirm_unpaid", lazy_gettext("Confirm unpaid"), Role.AGENT)
HOLD = Way("hold", lazy_gettext("Hold"), Role.AGENT)
RELEASE = Way("release", lazy_gettext("Release"), Role.AGENT)
REOPEN = Way("reopen", lazy_gettext("Reopen"), Role.AGENT)
REFUND = Way("refund", lazy_gettext("Refund"), Role.ADMIN)
RETRY = Way("refund", lazy_gettext("Retry refund"), Role.ADMIN)
ACCEPT = Way("accept", lazy_gettext("Accept"), Role.ADMIN)
MARK_PAID = Way("mark_paid", lazy_gettext("Mark paid"), Role.ADMIN)
FORCE_CLOSE = Way("force_close", lazy_gettext("Force close"), Role.ADMIN)
ATTACH = Way("attach", lazy_gettext("Attach"), Role.ADMIN)
DISMISS = Way("dismiss", lazy_gettext("Dismiss"), Role.ADMIN)
SETTLE = Way("settle", lazy_gettext("Settled elsewhere"), Role.ADMIN)

# The usual one comes first. Close, Extend and Re-query are on every order besides.
_OF_CASE: dict[str, tuple[Way, ...]] = {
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


def ways_out(case: Case, order: Order | None) -> list[Way]:
    ways = [way for way in _OF_CASE[case.reason] if may(way.role)]
    return [way for way in ways if order is None or _applies(way, case, order)]


def _applies(way: Way, case: Case, order: Order) -> bool:
    if way is ACCEPT and case.reason == Reason.REFUND_FAILED:
        return order.status != Status.CLOSED and bool(money.surplus(order))
    if way is RELEASE and case.reason == Reason.SHOP_UNREACHABLE:
        return order.status == Status.PAID and Reason.ON_HOLD not in order.stuck  # a hold is released first
    return way is not REFUND or bool(money.surplus(order))


def other_ways(order: Order) -> list[Way]:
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
    offered = [way for case in order.open_cases for way in ways_out(case, order)]
    return [way for way, allowed in possible.items() if allowed and may(way.role) and way not in offered]
