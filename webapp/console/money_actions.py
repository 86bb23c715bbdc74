"""The buttons that decide about money. Each dialog shows a before and after, from the rule that will act."""

import secrets
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from flask import Blueprint, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import ROLE_FOR
from webapp.actions import unmatched_money
from webapp.actions.money import MoneyActions, Rule
from webapp.console import forms, guard
from webapp.console.guard import needs
from webapp.console.stuck import CASE, DIALOG
from webapp.console.words import money as words
from webapp.console.words.refusals import explain, meanwhile
from webapp.orders import figures, money
from webapp.orders.model import FullOrder
from webapp.payments import moving, refunds, reports, vague_reports
from webapp.payments.reports import Report
from webapp.queries import listing, queue
from webapp.queries.changes import by_others
from webapp.refusals import Refusal
from webapp.verbs import outcomes
from webapp.web import services

blueprint = Blueprint("money_actions", __name__)


class Plan(NamedTuple):
    rule: Rule
    orders: list[FullOrder]


def outcome(read_form: Callable[[FullOrder], Rule | Plan]) -> None:
    """Named as its function is, which makes the rule from what has been typed."""
    name = read_form.__name__

    @needs(ROLE_FOR[name])
    def view() -> ResponseReturnValue:
        with services().database.read() as tx:
            order = listing.get(tx, forms.exact("order"))

        def plan() -> Plan:
            made = read_form(order)
            return made if isinstance(made, Plan) else Plan(made, [order])

        usual = {"rest": _rest(order)}
        usual["to_move"], currency = moving.usual_sum(order)
        facts = {
            "order": order,
            "name": name,
            "currencies": [(code, code) for code in money.net(order)],
            "currency": currency,
            "unreported": vague_reports.unreported(order),
            **usual,
        }
        return _serve("orders/dialogs/money.html", plan, asks_for_order=name == "move", **facts)

    blueprint.add_url_rule(f"/order-actions/{name}", name, view, methods=DIALOG)


def _serve(template: str, plan: Callable[[], Plan], **facts: Any) -> ResponseReturnValue:
    """The person decides on the sums that they were shown. If those are not the sums now, they see these."""
    if request.method != "POST":
        return _dialog(template, plan, **facts)
    rule, orders = plan()
    versions = request.form.getlist("version", type=int)[: len(orders)]
    if facts["asks_for_order"] and request.form.get("shown") != orders[-1].number:
        message = gettext("Nothing was done yet. Check that this is the right order, then press again.")
        return jsonify(ok=False, message=message, html=_dialog(template, plan, **facts))
    seen = [(order.number, version) for order, version in zip_longest(orders, versions)]
    actor, began = guard.person().actor, services().now()
    try:
        changes = MoneyActions(services(), actor, seen).decide(rule)
        if refusal := refunds.refusal_between(*changes[0]):
            raise refusal
    except Refusal as refusal:
        return jsonify(ok=False, message=explain(refusal), html=_dialog(template, plan, **facts))
    with services().database.read() as tx:
        others = [each for each in by_others(tx, orders[0].id, actor, began) if each.is_a_decision]
    said = f"{words.result(changes)} {meanwhile(others)}".strip()
    return forms.done(said, tone="good" if words.is_settled(changes) and not others else "warn")


def _dialog(template: str, plan: Callable[[], Plan], **facts: Any) -> str:
    try:
        rule, orders = plan()
        actions = MoneyActions(services(), guard.person().actor, [(each.number, None) for each in orders])
        preview, obstacle = list(zip(orders, actions.preview(rule), strict=True)), None
    except Refusal as refusal:
        preview, obstacle = [], explain(refusal)
    return render_template(template, preview=preview, obstacle=obstacle, words=words, **facts)


def _reason() -> str | None:
    return forms.text("reason") or None


def _reference() -> str:
    """A preview does not wait for one, since it changes no figure."""
    return forms.reference() if request.method == "POST" else "-"


def _amount(currency: str) -> int | None:
    return forms.amount("amount", currency) if "amount" in request.values else None


def _rest(order: FullOrder) -> int:
    return figures.own(order).still_to_pay or max(money.balance(order), 0)


def _order_typed() -> FullOrder:
    typed = forms.required("number", gettext("Enter an order number."))
    with services().database.read() as tx:
        known = listing.by_number(tx, forms.spellings(typed))
    if number := next((each for each in forms.spellings(typed) if each in known), None):
        return known[number]
    raise forms.invalid(gettext("There is no order %(number)s.", number=typed))


@outcome
def refund(_order: FullOrder) -> Rule:
    return partial(refunds.request, reason=_reason())


@outcome
def returned(_order: FullOrder) -> Rule:
    return partial(outcomes.settle, reference=_reference(), outcome="returned")


@outcome
def refund_arrived(_order: FullOrder) -> Rule:
    return partial(outcomes.settle, reference=_reference(), outcome="refund_arrived")


@outcome
def never_came(_order: FullOrder) -> Rule:
    return partial(outcomes.settle, reference=_reference(), outcome="never_came")


@outcome
def accept(_order: FullOrder) -> Rule:
    return partial(outcomes.accept, reason=_reason())


@outcome
def keep(_order: FullOrder) -> Rule:
    return partial(outcomes.keep_and_close, reason=_reason())


@outcome
def mark_paid(order: FullOrder) -> Rule:
    """The order's version keeps a form that is sent twice from counting twice."""
    amount = _amount(order.currency) or _rest(order) or None  # the first preview is of the sum offered
    report = Report(_reference(), amount, separate=True, request_id=secrets.token_hex(8))
    return partial(reports.count, report=report)


@outcome
def same_payment(_order: FullOrder) -> Rule:
    return partial(reports.clarify, separate=False)


@outcome
def another_payment(order: FullOrder) -> Rule:
    return partial(reports.clarify, separate=True, amount=_amount(order.currency))


@outcome
def move(order: FullOrder) -> Plan:
    target = _order_typed()
    currency = forms.text("currency") if forms.text("currency") in money.net(order) else None
    currency = moving.usual_sum(order, currency).currency
    rule = partial(moving.move, amount=_amount(currency), currency=currency, reason=_reason())
    return Plan(rule, [order, target])


@blueprint.route(f"{CASE}/attach", methods=DIALOG)
@needs(ROLE_FOR["attach"])
def attach(case_id: int) -> ResponseReturnValue:
    with services().database.read() as tx:
        entry = queue.get(tx, case_id)

    def plan() -> Plan:
        return Plan(unmatched_money.attaching(case_id, _reason()), [_order_typed()])

    return _serve("stuck/attach.html", plan, asks_for_order=True, entry=entry)
