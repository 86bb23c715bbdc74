"""Deciding about an order's money."""

from functools import partial

from webapp.access.keys import Caller
from webapp.access.roles import ROLE_FOR
from webapp.actions.money import MoneyActions, Rule
from webapp.api import answers, fields, requests
from webapp.api.orders import ANY_ACTION, ORDER
from webapp.api.routing import Routes
from webapp.orders.model import FullOrder, Order, Status
from webapp.payments import moving, refunds, reports
from webapp.verbs import outcomes
from webapp.web import services

routes = Routes()


def _decide(
    caller: Caller, number: str, body: requests.Action, rule: Rule, *others: str
) -> tuple[Order, FullOrder]:
    seen = [(number, body.version), *((other, None) for other in others)]
    return MoneyActions(services(), caller.actor, seen).decide(rule)[0]


@routes.add(
    f"POST {ORDER}/refund",
    ROLE_FOR["refund"],
    *ANY_ACTION,
    *("nothing_to_refund", "no_provider", "refund_failed", "watching_only"),
    statuses=(200, 202),
)
def refund_order(caller: Caller, number: fields.Number, body: requests.Reasoned) -> tuple[answers.Order, int]:
    """Give back the money that the order does not need: its `to_refund`. Repeating it is harmless.

    202: the provider has not finished, and Orderwatch follows the refund to its end.
    """
    before, order = _decide(caller, number, body, partial(refunds.request, reason=body.reason))
    if refusal := refunds.refusal_between(before, order):
        raise refusal
    return answers.order(order), 202 if refunds.in_flight(order) else 200


@routes.add(f"POST {ORDER}/accept", ROLE_FOR["accept"], *ANY_ACTION, "nothing_to_accept")
def accept_money(caller: Caller, number: fields.Number, body: requests.Reasoned) -> answers.Order:
    """Keep short, foreign or surplus money as the order's full payment."""
    return answers.order(_decide(caller, number, body, partial(outcomes.accept, reason=body.reason))[1])


@routes.add(
    f"POST {ORDER}/keep",
    ROLE_FOR["keep"],
    *ANY_ACTION,
    *("nothing_to_keep", "unclear_payment", "watching_only"),
    statuses=(200, 202),
)
def keep_money(caller: Caller, number: fields.Number, body: requests.Reasoned) -> tuple[answers.Order, int]:
    """Keep the money and close the order, as with a deposit.

    202: it is not closed. A provider or the shop has yet to answer, or has said otherwise.
    """
    _, order = _decide(caller, number, body, partial(outcomes.keep_and_close, reason=body.reason))
    return answers.order(order), 200 if order.status == Status.CLOSED else 202


@routes.add(f"POST {ORDER}/settle", ROLE_FOR["settle"], *ANY_ACTION, "nothing_to_settle", "outcome_needed")
def settle_order_elsewhere(
    caller: Caller, number: fields.Number, body: requests.SettleElsewhere
) -> answers.Order:
    """Record how the order's money case ended outside Orderwatch."""
    rule = partial(outcomes.settle, reference=body.reference, outcome=body.outcome)
    return answers.order(_decide(caller, number, body, rule)[1])


@routes.add(
    f"POST {ORDER}/move", ROLE_FOR["move"], *ANY_ACTION, "same_order", "not_that_much", "unclear_payment"
)
def move_money(caller: Caller, number: fields.Number, body: requests.Move) -> answers.Order:
    """Move all or part of the order's money to another order."""
    rule = partial(moving.move, amount=body.amount, currency=body.currency, reason=body.reason)
    return answers.order(_decide(caller, number, body, rule, body.to)[1])


@routes.add(f"POST {ORDER}/clarify", ROLE_FOR["clarify"], *ANY_ACTION, "nothing_to_clarify")
def clarify_payment(caller: Caller, number: fields.Number, body: requests.Clarify) -> answers.Order:
    """Say whether an unclear report is the provider's payment, or another."""
    rule = partial(reports.clarify, separate=body.separate, reference=body.reference, amount=body.amount)
    return answers.order(_decide(caller, number, body, rule)[1])
