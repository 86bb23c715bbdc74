"""Handing over and refunding the ticked rows of the stuck queue. The first post only shows what would be."""

from collections import Counter
from collections.abc import Callable, Iterable

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import ROLE_FOR
from webapp.actions import casework
from webapp.actions.money import refund_each
from webapp.actions.orders import OrderActions
from webapp.console import forms, guard, stuck
from webapp.console.guard import needs
from webapp.console.words import money as words
from webapp.limits import is_printable
from webapp.orders import money
from webapp.orders.model import OPEN, Order, Payment
from webapp.providers.protocol import RefundState
from webapp.queries import listing
from webapp.refusals import Refusal
from webapp.web import services

blueprint = Blueprint("stuck_in_bulk", __name__, url_prefix="/cases")

MOST_TICKED = 200


@blueprint.post("/hand-over")
@needs(ROLE_FOR["assign"])
def hand_over() -> ResponseReturnValue:
    if not forms.text("confirmed"):
        chosen, left_out = _sift(lambda order: order.open_cases)
        colleagues = [(name, name) for name in stuck.colleagues()]
        return _ask(chosen, left_out, colleagues=colleagues, claims=casework.claims(chosen))
    owner, seen = stuck.chosen_owner(), request.form.get("claims", "").splitlines()
    done = casework.assign_orders(
        services(), guard.person().actor, _ticked(), owner, seen, forms.text("note")
    )
    return forms.done(gettext("Cases handed over to %(name)s: %(count)s.", name=owner, count=done))


@blueprint.post("/refund")
@needs(ROLE_FOR["refund"])
def refund() -> ResponseReturnValue:
    if not forms.text("confirmed"):
        chosen, left_out = _sift(money.refundable)
        each = {order.number: _sums(money.refundable(order)) for order in chosen}
        still_open = [order.number for order in chosen if order.status in OPEN]
        sums = sum(each.values(), Counter())
        return _ask(chosen, left_out, each=each, sums=sums, still_open=still_open)
    numbers, seen, reason = _ticked(), request.form.getlist("version", int), forms.text("reason") or None
    if len(numbers) != len(seen):
        raise _nothing_ticked()
    actions = OrderActions(services(), guard.person().actor, dict(zip(numbers, seen, strict=True)))
    sent = refund_each(actions, reason)
    every = [refund for refunds in sent.values() for refund in refunds]
    settled = all(sent.values()) and all(refund.state == RefundState.SUCCEEDED for refund in every)
    return forms.done(words.bulk_refund(sent), tone="good" if settled else "warn")


def _sums(shares: Iterable[tuple[Payment, int]]) -> Counter[str]:
    return sum((Counter({payment.currency: amount}) for payment, amount in shares), Counter())


def _ticked() -> list[str]:
    numbers = [number for number in request.form.getlist("number") if is_printable(number)]
    if not 0 < len(numbers) <= MOST_TICKED:
        raise _nothing_ticked()
    return numbers


def _nothing_ticked() -> Refusal:
    return forms.invalid(gettext("Tick from 1 to %(most)s orders.", most=MOST_TICKED))


def _sift(applies: Callable[[Order], object]) -> tuple[list[Order], list[str]]:
    numbers = list(dict.fromkeys(_ticked()))
    with services().database.read() as tx:
        able = {n: order for n, order in listing.by_number(tx, numbers).items() if applies(order)}
    if not able:
        raise forms.invalid(gettext("That does not apply to any of these orders."))
    return list(able.values()), [number for number in numbers if number not in able]


def _ask(chosen: list[Order], left_out: list[str], **values: object) -> ResponseReturnValue:
    return forms.show(render_template("stuck/many.html", chosen=chosen, left_out=left_out, **values))
