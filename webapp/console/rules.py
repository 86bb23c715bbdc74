"""The admin's page of rules. Each has a dialog of its own, so that saving one changes no other."""

from typing import Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import ROLE_FOR
from webapp.actions import rules as actions
from webapp.clock import MINUTE, SECOND
from webapp.console import forms, guard
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.console.words import rules as words
from webapp.currencies import known_currencies
from webapp.orders import rules
from webapp.web import services

blueprint = Blueprint("rules", __name__, url_prefix="/admin/rules")
DIALOG = ["GET", "POST"]


@blueprint.get("")
@needs(ROLE_FOR["set_rules"])
@live("rules/page.html")
def every_rule() -> dict[str, Any]:
    return {"rules": _current(), "words": words}


@blueprint.route("/reopen", methods=DIALOG)
@needs(ROLE_FOR["set_rules"])
def reopen() -> ResponseReturnValue:
    if request.method != "POST":
        return _dialog(rules.REOPEN)
    return _set(rules.REOPEN, forms.text("on") == "true")


@blueprint.route("/refund", methods=DIALOG)
@needs(ROLE_FOR["set_rules"])
def refund() -> ResponseReturnValue:
    if request.method != "POST":
        return _dialog(rules.REFUND)
    if (currency := forms.text("currency", 40).upper()) not in known_currencies():
        raise forms.invalid(gettext("Enter a currency's code, such as USD or CNY."))
    return _set(rules.REFUND, _current()[rules.REFUND] | {currency: forms.amount("amount", currency, 0)})


@blueprint.route("/outage", methods=DIALOG)
@needs(ROLE_FOR["set_rules"])
def outage() -> ResponseReturnValue:
    if request.method != "POST":
        return _dialog(rules.MORE_TIME)
    minute = MINUTE // SECOND
    return _set(rules.MORE_TIME, forms.whole_number("minutes", 0, rules.MOST_SECONDS // minute) * minute)


def _current() -> dict[str, Any]:
    with services().database.read() as tx:
        return rules.current(tx).as_set()


def _dialog(rule: str) -> str:
    return render_template("rules/dialog.html", rule=rule, value=_current()[rule], words=words)


def _set(rule: str, value: object) -> ResponseReturnValue:
    now = actions.change(services(), guard.person().actor, {rule: value})
    return forms.done(words.now_set(rule, now[rule]))
