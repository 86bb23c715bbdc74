"""The buttons on an order. GET gives a dialog with the facts that matter; POST acts, and says how it went."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import ROLE_FOR
from webapp.actions import casework
from webapp.actions.orders import OrderActions, only
from webapp.clock import MINUTE, Duration
from webapp.console import formats, forms, guard
from webapp.console.formats import when
from webapp.console.guard import needs
from webapp.console.words.money import changed
from webapp.console.words.terms import ATTEMPT_STATES, STATUSES, title
from webapp.orders import money, stock, went_back
from webapp.orders.model import LONGEST_LIFE, Case, FullOrder, Status
from webapp.queries import history, listing
from webapp.store.database import Transaction
from webapp.verbs import holding
from webapp.web import services
from webapp.webhooks import endpoints

blueprint = Blueprint("order_actions", __name__, url_prefix="/order-actions")

Act = Callable[[OrderActions], ResponseReturnValue]
_MINUTES = ("minutes", "minute", "mins", "min", "分钟", "分")


def action(act: Act) -> Act:
    """Named as its function is. The order is in the query, since a number may itself end in `/close`."""

    @needs(ROLE_FOR[act.__name__])
    def view() -> ResponseReturnValue:
        return act(_actions()) if request.method == "POST" else _dialog(act.__name__)

    blueprint.add_url_rule(f"/{act.__name__}", act.__name__, view, methods=["GET", "POST"])
    return act


def _actions() -> OrderActions:
    version = request.form.get("version", type=int)
    return OrderActions(services(), guard.person().actor, {forms.exact("order"): version})


def _dialog(name: str) -> str:
    with services().database.read() as tx:
        order = listing.get(tx, forms.exact("order"))
        facts: dict[str, Any] = {
            "shop_is_asked": endpoints.asking(tx) is not None,
            "unsized": went_back.unsized(order),
            "held": stock.held_by(tx, order.id),
            "levels": stock.levels(tx, [item["sku"] for item in order.items]),
        }
        version = _version_known(tx, order)
    return render_template(f"orders/dialogs/{name}.html", order=order, version=version, ledger=money, **facts)


def _version_known(tx: Transaction, order: FullOrder) -> int:
    """The one on the page, which may be older than this dialog. But people know what they did themselves."""
    seen = request.args.get("version", order.version, type=int)
    if seen == order.version:
        return seen
    since = {event.actor for event in history.timeline(tx, order.id) if (event.version or 0) > seen}
    return order.version if since == {guard.person().actor} else seen


@blueprint.app_template_global()
def holds(case: Case) -> list[holding.Hold]:
    with services().database.read() as tx:
        return holding.holds(tx, case)


def _reason() -> str | None:
    return forms.text("reason") or None


def chosen_minutes() -> Duration:
    field = forms.one_of("minutes", "other_minutes")
    return forms.whole_number(field, 1, LONGEST_LIFE // MINUTE, _MINUTES) * MINUTE


def _standing(order: FullOrder) -> str:
    if order.awaits_payment_on_delivery:
        due = formats.money(money.balance(order), order.currency)
        return str(
            gettext(
                "Order %(number)s is confirmed, with %(money)s still due.", number=order.number, money=due
            )
        )
    return str(gettext("Order %(number)s: %(status)s.", number=order.number, status=STATUSES[order.status]))


def _done(actions: OrderActions, order: FullOrder, said: str = "") -> ResponseReturnValue:
    """Someone who sends a form again, after a colleague did the same thing, has done nothing."""
    if order.version == actions.versions[order.number]:
        return forms.done(f"{_standing(order)} {gettext('Nothing has changed.')}", tone="warn")
    return forms.done(said or _standing(order))


@action
def close(actions: OrderActions) -> ResponseReturnValue:
    order = only(actions.close(_reason()))
    if order.status == Status.CLOSED:
        return _done(actions, order, gettext("Order %(number)s is closed.", number=order.number))
    if order.question and order.question.waiting:
        waiting = gettext("Order %(number)s will close once the shop agrees.", number=order.number)
    else:
        waiting = gettext(
            "Order %(number)s will close once its provider confirms that it is unpaid.", number=order.number
        )
    return forms.done(waiting, tone="warn")


@action
def extend(actions: OrderActions) -> ResponseReturnValue:
    order = only(actions.extend(by=chosen_minutes(), reason=_reason()))
    return forms.done(
        gettext("Order %(number)s is now due %(when)s.", number=order.number, when=when(order.deadline))
    )


@blueprint.post("/requery")
@needs(ROLE_FOR["requery"])
def requery() -> ResponseReturnValue:
    with services().database.read() as tx:
        began, before = tx.now, listing.get(tx, forms.exact("order"))
    order = only(_actions().requery())
    answers = [
        gettext(
            "%(provider)s says: %(state)s.", provider=attempt.account, state=ATTEMPT_STATES[attempt.state]
        )
        for attempt in order.attempts
    ]
    if order.question and (order.question.tried_at or 0) >= began:
        answers.append(gettext("The shop has answered."))
    nobody = gettext("No payment has been started, so there is no provider to ask.")
    opened = [
        gettext("Case opened: %(case)s.", case=title(reason, order))
        for reason in order.stuck
        if reason not in before.stuck
    ]
    said = [_standing(order), *(dict.fromkeys(answers) or [nobody]), *changed(before, order), *opened]
    return forms.done(" ".join(said), tone="warn" if opened else "good")


@action
def confirm(actions: OrderActions) -> ResponseReturnValue:
    return _done(actions, only(actions.confirm(_reason())))


@action
def confirm_unpaid(actions: OrderActions) -> ResponseReturnValue:
    return _done(actions, only(actions.confirm(_reason(), unpaid=True)))


@action
def force_confirm(actions: OrderActions) -> ResponseReturnValue:
    return _done(actions, only(actions.force_confirm(_reason())))


@action
def acknowledge(actions: OrderActions) -> ResponseReturnValue:
    (number,) = actions.versions
    with services().database.read() as tx:
        unsized = went_back.unsized(listing.get(tx, number))
    refunded = forms.amount("refunded", unsized[0].currency, least=0) if unsized else None
    order = only(actions.acknowledge(refunded, _reason()))
    if order.stuck:
        said = gettext("Acknowledged. Order %(number)s still has an open case.", number=order.number)
        return forms.done(said, tone="warn")
    return forms.done(_standing(order))


@action
def hold(actions: OrderActions) -> ResponseReturnValue:
    return forms.done(gettext("Order %(number)s is on hold.", number=only(actions.hold(_reason())).number))


@action
def release(actions: OrderActions) -> ResponseReturnValue:
    order = only(actions.release(_reason()))
    if order.stuck and order.version != actions.versions[order.number]:
        return forms.done(
            gettext("Order %(number)s is released, but has another open case.", number=order.number),
            tone="warn",
        )
    return _done(actions, order, gettext("Order %(number)s is released.", number=order.number))


@action
def reopen(actions: OrderActions) -> ResponseReturnValue:
    return forms.done(_standing(only(actions.reopen(chosen_minutes(), _reason()))))


@action
def force_close(actions: OrderActions) -> ResponseReturnValue:
    return _done(actions, only(actions.force_close(_reason())))


@blueprint.post("/note")
@needs(ROLE_FOR["note"])
def add_note() -> ResponseReturnValue:
    casework.note_on_order(services(), guard.person().actor, forms.exact("order"), forms.note())
    return forms.done(gettext("Note added."))
