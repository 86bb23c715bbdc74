"""One-click sign-in, and Reset."""

from flask import Blueprint, abort, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import PEOPLES_ROLES, Role
from webapp.console import forms, guard
from webapp.console.guard import needs, public
from webapp.demo import staff
from webapp.demo.pages.current import demo
from webapp.web import services

blueprint = Blueprint("doorway", __name__, url_prefix="/demo")


@blueprint.before_app_request
def carry_over_a_reset() -> None:
    if request.method == "GET" and session.get("world", demo().world.id) != demo().world.id:
        _sign_in(Role(session["role"]))
        flash(gettext("The demo was reset."), "good")


@blueprint.post("/sign-in")
@public
def sign_in() -> ResponseReturnValue:
    if (role := request.form.get("role", "")) not in PEOPLES_ROLES:
        abort(400)
    _sign_in(Role(role))
    # The sign-in page sends a signed-in person on, and only ever to a page of ours.
    return redirect(url_for("signing_in.login", next=request.form.get("next") or url_for("tour.tour")), 303)


def _sign_in(role: Role) -> None:
    services().database.write(staff.appoint)
    guard.sign_in(staff.NAMES[role])
    session.update(world=demo().world.id, role=role.value)


@blueprint.route("/reset", methods=["GET", "POST"])
@needs(Role.VIEWER)
def reset() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("demo/reset.html")
    demo().reset()
    return forms.done(gettext("The demo was reset."), go=url_for("tour.tour"))
