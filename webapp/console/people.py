"""An admin's page of the people who sign in."""

from collections.abc import Callable, Collection
from typing import Any

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access import two_step, users
from webapp.access.roles import PEOPLES_ROLES, Role
from webapp.access.strength import hash_new_password
from webapp.actions.access import change_access
from webapp.console import forms, guard
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.console.words.terms import ROLES
from webapp.web import services

blueprint = Blueprint("people", __name__, url_prefix="/admin/people")


def chosen_role(allowed: Collection[Role]) -> Role:
    if (role := forms.text("role")) in allowed:
        return Role(role)
    raise forms.invalid(gettext("Choose a role."))


@blueprint.get("")
@needs(Role.ADMIN)
@live("admin/people.html")
def everyone() -> dict[str, Any]:
    with services().database.read() as tx:
        return {"members": users.everyone(tx), "two_step_required": two_step.is_required(tx)}


@blueprint.route("/add", methods=["GET", "POST"])
@needs(Role.ADMIN)
def add() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("admin/dialogs/add_person.html")
    actor, name, role = guard.person().actor, forms.text("name"), chosen_role(PEOPLES_ROLES)
    password_hash = hash_new_password(request.form.get("password", ""), name)
    change_access(services(), lambda tx: users.add(tx, actor, name, role, password_hash))
    return forms.done(gettext("Added %(name)s as %(role)s.", name=name, role=ROLES[role]))


@blueprint.route("/require-two-step", methods=["GET", "POST"], defaults={"required": True})
@blueprint.route("/optional-two-step", methods=["GET", "POST"], defaults={"required": False})
@needs(Role.ADMIN)
def require_two_step(required: bool) -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("admin/dialogs/require_two_step.html", required=required)
    actor = guard.person().actor
    with services().database.read() as tx:
        admin = users.find(tx, actor.name)
    if required and admin and not (admin.two_step or admin.single_sign_on):
        raise forms.invalid(gettext("Turn on your own two-step sign-in first, from your account's menu."))
    change_access(services(), lambda tx: two_step.set_required(tx, actor, required))
    if required:
        return forms.done(gettext("Two-step sign-in is required."))
    return forms.done(gettext("Two-step sign-in is optional."))


def about_one(act: Callable[[str], str]) -> Callable[[str], str]:
    """GET gives the dialog. POST acts on the person's name, and says what `act` returns."""

    @needs(Role.ADMIN)
    def view(user_id: int) -> ResponseReturnValue:
        with services().database.read() as tx:
            member = next((each for each in users.everyone(tx) if each.id == user_id), None) or abort(404)
        if request.method == "POST":
            return forms.done(act(member.name))
        return render_template(f"admin/dialogs/{act.__name__}.html", member=member)

    blueprint.add_url_rule(f"/<int:user_id>/{act.__name__}", act.__name__, view, methods=["GET", "POST"])
    return act


@about_one
def set_role(name: str) -> str:
    actor, role = guard.person().actor, chosen_role(PEOPLES_ROLES)
    change_access(services(), lambda tx: users.set_role(tx, actor, name, role))
    return str(gettext("The role of %(name)s is now %(role)s.", name=name, role=ROLES[role]))


@about_one
def reset_password(name: str) -> str:
    actor, password_hash = guard.person().actor, hash_new_password(request.form.get("password", ""), name)
    change_access(services(), lambda tx: users.set_password(tx, actor, name, password_hash, guard.token()))
    return str(gettext("Set a new password for %(name)s.", name=name))


@about_one
def reset_two_step(name: str) -> str:
    actor = guard.person().actor
    change_access(services(), lambda tx: two_step.turn_off(tx, actor, name, guard.token()))
    return str(gettext("Turned off two-step sign-in for %(name)s.", name=name))


@about_one
def remove(name: str) -> str:
    actor = guard.person().actor
    change_access(services(), lambda tx: users.remove(tx, actor, name))
    return str(gettext("Removed %(name)s.", name=name))
