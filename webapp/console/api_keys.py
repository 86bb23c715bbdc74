"""An admin's page of API keys."""

from typing import Any

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access import keys
from webapp.access.roles import Role
from webapp.actions.access import change_access
from webapp.console import forms, guard
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.console.people import chosen_role
from webapp.web import services

blueprint = Blueprint("api_keys", __name__, url_prefix="/admin/keys")


@blueprint.get("")
@needs(Role.ADMIN)
@live("admin/keys.html")
def every_key() -> dict[str, Any]:
    with services().database.read() as tx:
        return {"keys": keys.every_key(tx)}


@blueprint.route("/add", methods=["GET", "POST"])
@needs(Role.ADMIN)
def add() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("admin/dialogs/add_key.html")
    actor, name, role = guard.person().actor, forms.text("name"), chosen_role(list(Role))
    secret = change_access(services(), lambda tx: keys.add(tx, actor, name, role))
    return forms.show(render_template("admin/dialogs/new_key.html", secret=secret))


@blueprint.route("/<int:key_id>/revoke", methods=["GET", "POST"])
@needs(Role.ADMIN)
def revoke(key_id: int) -> ResponseReturnValue:
    with services().database.read() as tx:
        key = next((each for each in keys.every_key(tx) if each.id == key_id), None) or abort(404)
    if request.method != "POST":
        return render_template("admin/dialogs/revoke_key.html", key=key)
    actor = guard.person().actor
    change_access(services(), lambda tx: keys.revoke(tx, actor, key_id))
    return forms.done(gettext("Revoked the API key “%(name)s” (…%(hint)s).", name=key.name, hint=key.hint))
