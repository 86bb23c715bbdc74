"""Signing in and out, changing one's own password, and creating the first admin."""

import re

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access import first_run, passwords, users
from webapp.access.roles import Role
from webapp.actions.access import change_access
from webapp.clock import SECOND
from webapp.console import forms, guard
from webapp.console.guard import needs, public
from webapp.console.layout import layout_of
from webapp.console.words.refusals import explain
from webapp.refusals import Refusal
from webapp.web import services

blueprint = Blueprint("signing_in", __name__)

# Browsers read `//host` and `/\host` as another site, and skip tabs and newlines on the way.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")


@blueprint.route("/login", methods=["GET", "POST"])
@public
def login() -> ResponseReturnValue:
    if request.method != "POST":
        return _onward() if guard.signed_in() else _login_page()
    name = request.form.get("username", "")[:200]
    try:
        _check_password(name, request.form.get("password", ""))
    except Refusal as refusal:
        page = _login_page(name, explain(refusal))
        return (
            (page, 429, {"Retry-After": str(passwords.WINDOW // SECOND)})
            if refusal.code == "throttled"
            else page
        )
    guard.sign_in(name)
    return _onward()


def _login_page(name: str = "", error: str | None = None) -> str:
    with services().database.read() as tx:
        has_people = first_run.has_people(tx)
    return render_template(layout_of(current_app).sign_in_page, name=name, error=error, has_people=has_people)


def _check_password(name: str, password: str) -> None:
    passwords.check(services().database, name, password, request.remote_addr or "")


def _onward() -> ResponseReturnValue:
    wanted = request.values.get("next", "")
    return redirect(request.script_root + (wanted if _OWN_PATH.fullmatch(wanted) else "/"))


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
    try:
        _check_password(person.name, request.form.get("current", ""))
    except Refusal as refusal:
        if refusal.code == "throttled":
            raise
        raise forms.invalid(gettext("The current password is wrong.")) from None
    password_hash = _new_password_hash()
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
        password_hash = _new_password_hash()
        services().database.write(lambda tx: first_run.add_first_admin(tx, token, name, password_hash))
    except Refusal as refusal:
        return render_template("setup.html", name=name, error=explain(refusal))
    guard.sign_in(name)
    return _onward()


def _new_password_hash() -> str:
    password = request.form.get("password", "")
    if request.form.get("again", password) != password:
        raise forms.invalid(gettext("The two new passwords differ."))
    return users.hash_password(password)
