"""Which buttons an order or a case offers. The rules still judge each press."""

from collections.abc import Callable

from flask import g

from webapp.access import users
from webapp.access.roles import ROLE_FOR, Role
from webapp.console.viewer import may, may_do
from webapp.orders import cases, figures, money
from webapp.orders.model import OPEN, Case, Order, Status
from webapp.orders.reasons import REASONS, Button, Reason
from webapp.queries import restocking
from webapp.verbs import outcomes
from webapp.web import services

_NEEDS: dict[Button, Callable[[Order], object]] = {
    Button.REFUND: money.refundable,
    Button.RETRY: lambda order: money.refundable(order) and not cases.stalled_refunds(order),
    Button.ASK_AGAIN: cases.stalled_refunds,
    Button.REFUND_ARRIVED: cases.stalled_refunds,
    Button.RETURNED: money.surplus,
    Button.NEVER_CAME: money.surplus_on_a_report,
    Button.ACCEPT: outcomes.may_accept,
    Button.KEEP: lambda order: order.status in OPEN and outcomes.may_keep(order),
    Button.KEEP_CLOSED: lambda order: order.status == Status.CLOSED and outcomes.may_keep(order),
    Button.REST_PAID: lambda order: figures.own(order).still_to_pay,
    Button.MOVE: money.net,
    Button.FORCE_CONFIRM: lambda order: order.status == Status.PAID,
    Button.REOPEN: lambda order: (
        order.status == Status.CLOSED or (order.status == Status.PAID and not money.covers(order))
    ),
}


def case_buttons(case: Case, order: Order | None, supply: str | None = None) -> list[Button]:
    """The way that can work comes first. A list gives the `supply` of each order; its own page need not."""
    ways = [button for button in _ways_out(case, order) if may_do(button.action)]
    if order is None or order.status != Status.CLOSED or Button.REOPEN not in ways:
        return ways
    if (_supply(order) if supply is None else supply) == "short":
        return [button for button in ways if button is not Button.REOPEN]
    return ways if money.covers(order) else sorted(ways, key=lambda button: button is Button.REOPEN)


def _supply(order: Order) -> restocking.Supply | None:
    with services().database.read() as tx:
        return restocking.supplies(tx, [order.id]).get(order.id)


def _ways_out(case: Case, order: Order | None) -> list[Button]:
    return [each for each in REASONS[case.reason].buttons if order is None or _applies(each, case, order)]


def _applies(button: Button, case: Case, order: Order) -> bool:
    if button is Button.RELEASE and case.reason == Reason.SHOP_UNREACHABLE:
        return order.status == Status.PAID and Reason.ON_HOLD not in order.stuck  # a hold is released first
    return button not in _NEEDS or bool(_NEEDS[button](order))


def needs_a_lead(case: Case, order: Order | None) -> bool:
    """It is about money, which the viewer may not decide about."""
    about_money = order is None or REASONS[case.reason].money
    return about_money and not may(ROLE_FOR["refund"])


def leads() -> list[str]:
    """Who may decide about money: leads, and then admins."""
    if "leads" not in g:
        with services().database.read() as tx:
            able = [each for each in users.everyone(tx) if Role(each.role).may(ROLE_FOR["refund"])]
        g.leads = [each.name for each in sorted(able, key=lambda each: each.role != Role.LEAD)]
    return list(g.leads)


def order_buttons(order: Order) -> list[Button]:
    """What its status allows, and none of its cases already offers."""
    paid = order.status == Status.PAID
    may_be_held_up = bool(order.attempts or order.payments or order.cases or order.close_wanted_at)
    possible = {
        Button.CONFIRM: paid and not order.stuck,
        Button.CONFIRM_UNPAID: order.status == Status.PENDING and not order.stuck,
        Button.HOLD: paid and Reason.ON_HOLD not in order.stuck,
        Button.REOPEN: order.status == Status.CLOSED and _supply(order) != "short",
        Button.MARK_PAID: (order.status in (*OPEN, Status.CLOSED) or order.awaits_payment_on_delivery)
        and money.balance(order) > 0,
        Button.MOVE: bool(order.payments and money.net(order)) and Reason.UNCLEAR_PAYMENT not in order.stuck,
        Button.FORCE_CLOSE: paid or (order.status in OPEN and may_be_held_up),
    }
    offered = [button for case in order.open_cases for button in case_buttons(case, order)]
    return [
        button
        for button, allowed in possible.items()
        if allowed and may_do(button.action) and button not in offered
    ]
