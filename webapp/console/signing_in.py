"""Signing in and out, changing one's own password, and creating the first admin."""

import re

from flask import Blueprint, current_app, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext
from flask_wtf.csrf import CSRFError
from werkzeug import Response

from webapp.access import first_run, passwords, sessions, sign_ins, two_step, users
from webapp.access.names import clean_name
from webapp.access.roles import Role
from webapp.access.sign_ins import Method
from webapp.access.strength import hash_new_password
from webapp.access.users import Member
from webapp.actions.access import change_access
from webapp.clock import MINUTE, SECOND, Duration
from webapp.console import forms, guard
from webapp.console.errors import http_error
from webapp.console.guard import needs, public
from webapp.console.layout import layout_of
from webapp.console.words.refusals import explain
from webapp.refusals import Refusal
from webapp.web import services

blueprint = Blueprint("signing_in", __name__)

SECOND_STEP_WITHIN = 15 * MINUTE
# Browsers read `//host` and `/\host` as another site, and skip tabs and newlines on the way.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")


@blueprint.route("/login", methods=["GET", "POST"])
@public
def login() -> ResponseReturnValue:
    if request.method != "POST":
        return _onward(wanted_page()) if guard.signed_in() else login_page()
    name = request.form.get("username", "")[:200]
    with services().database.read() as tx:
        member, required = users.find(tx, name), two_step.is_required(tx)
        # Read first, so that a password set while this one is being checked ends the sign-in.
        stamp = passwords.stamp(tx, member.id) if member else ""
    try:
        _check_password(name, request.form.get("password", ""))
    except Refusal as refusal:
        note_failure(member.name if member else None, refusal)
        page = login_page(name, explain(refusal))
        waiting = {"Retry-After": str(passwords.WINDOW // SECOND)}
        return (page, 429, waiting) if refusal.code == "throttled" else page
    if member and not (member.two_step or required):
        return admit(member.name, "password", wanted_page())
    session["past_password"] = name, stamp, services().now()
    return redirect(url_for("two_step.second_step", next=wanted_page()))


def past_the_password() -> Member | None:
    """Whoever has just given their password, and has yet to give a code."""
    name, stamp, at = session.get("past_password", ("", "", 0))
    if abs(services().now() - at) > SECOND_STEP_WITHIN:
        return None
    with services().database.read() as tx:
        member = users.find(tx, name)
        return member if member and passwords.stamp(tx, member.id) == stamp else None


def admit(name: str, method: Method, wanted: str, life: Duration = sessions.LIFE) -> Response:
    services().database.write(lambda tx: sign_ins.succeeded(tx, name, method, _address()))
    guard.sign_in(name, life)
    return _onward(wanted)


def note_failure(name: str | None, refusal: Refusal) -> None:
    services().database.write(lambda tx: sign_ins.failed(tx, name, refusal.code, _address()))


def login_page(name: str = "", error: str | None = None, wanted: str | None = None) -> str:
    with services().database.read() as tx:
        has_people = first_run.has_people(tx)
    return render_template(
        layout_of(current_app).sign_in_page,
        name=name,
        error=error,
        has_people=has_people,
        wanted=wanted or wanted_page(),
        offers_single_sign_on=services().settings.oidc is not None,
    )


@blueprint.errorhandler(CSRFError)
def start_again(error: CSRFError) -> ResponseReturnValue:
    """Signing in or out in one tab outdates the sign-in form in every other."""
    if forms.from_script() or not request.path.startswith("/login"):
        return http_error(error)
    if guard.signed_in():
        return _onward(wanted_page())
    return login_page(error=gettext("This form had expired. Please sign in again.")), 400


def _check_password(name: str, password: str) -> None:
    passwords.check(services().database, name, password, _address())


def check_current_password() -> None:
    try:
        _check_password(guard.person().name, request.form.get("current", ""))
    except Refusal as refusal:
        if refusal.code == "throttled":
            raise
        raise forms.invalid(gettext("The current password is wrong.")) from None


def _address() -> str:
    return (request.remote_addr or "")[:64]


def wanted_page() -> str:
    wanted = request.values.get("next", "")
    return wanted if _OWN_PATH.fullmatch(wanted) else "/"


def _onward(wanted: str) -> Response:
    return redirect(request.script_root + wanted)


@blueprint.post("/logout")
@needs(Role.VIEWER)
def logout() -> ResponseReturnValue:
    guard.sign_out()
    return redirect(url_for(".login"))


@blueprint.route("/password", methods=["GET", "POST"])
@needs(Role.VIEWER)
def change_password() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("password.html")
    person, token = guard.person(), guard.token()
    check_current_password()
    password_hash = _new_password_hash(person.name)
    change_access(
        services(), lambda tx: users.set_password(tx, person.actor, person.name, password_hash, token)
    )
    return forms.done(gettext("Password changed. You are signed out everywhere else."))


@blueprint.route("/setup", methods=["GET", "POST"])
@public
def setup() -> ResponseReturnValue:
    token, name = request.args.get("token", ""), request.form.get("username", "")
    with services().database.read() as tx:
        first_run.check_invitation(tx, token)
    if request.method != "POST":
        return render_template("setup.html", name="")
    try:
        password_hash = _new_password_hash(name)
        services().database.write(lambda tx: first_run.add_first_admin(tx, token, name, password_hash))
    except Refusal as refusal:
        return render_template("setup.html", name=name, error=explain(refusal))
    return admit(clean_name(name), "password", wanted_page())


def _new_password_hash(name: str) -> str:
    password = request.form.get("password", "")
    if request.form.get("again", password) != password:
        raise forms.invalid(gettext("The two new passwords differ."))
    return hash_new_password(password, name)
