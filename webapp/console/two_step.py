"""Two-step sign-in: the pages after the password, and the dialogs for one's own."""

from typing import Any

import pyotp
import segno
from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext
from flask_wtf.csrf import CSRFError
from markupsafe import Markup

from webapp.access import two_step, users
from webapp.access.roles import Role
from webapp.access.users import Member
from webapp.actions.access import change_access
from webapp.console import forms, guard, signing_in
from webapp.console.guard import needs, public
from webapp.console.words.refusals import explain
from webapp.refusals import Refusal
from webapp.web import services

blueprint = Blueprint("two_step", __name__)
blueprint.register_error_handler(CSRFError, signing_in.start_again)


@blueprint.route("/login/code", methods=["GET", "POST"])
@public
def second_step() -> ResponseReturnValue:
    if (member := signing_in.past_the_password()) is None:
        return redirect(url_for("signing_in.login", next=request.args.get("next")))
    if request.method != "POST":
        return _second_step_page(member)
    code, wanted = request.form.get("code", ""), signing_in.wanted_page()
    try:
        if member.two_step:
            return signing_in.admit(member.name, two_step.check(services().database, member.id, code), wanted)
        codes = change_access(services(), lambda tx: two_step.turn_on(tx, member.name, _secret(), code))
    except Refusal as refusal:
        signing_in.note_failure(member.name, refusal)
        return _second_step_page(member, explain(refusal))
    onward = signing_in.admit(member.name, "code", wanted).location
    return render_template("two_step/first_codes.html", codes=codes, onward=onward)


def _second_step_page(member: Member, error: str | None = None) -> str:
    if member.two_step:
        return render_template("two_step/code.html", error=error)
    return render_template("two_step/required.html", error=error, **_for_the_app(member.name))


@blueprint.route("/two-step", methods=["GET", "POST"])
@needs(Role.VIEWER)
def own() -> ResponseReturnValue:
    person, token = guard.person(), guard.token()
    with services().database.read() as tx:
        member = users.with_a_password(tx, person.name)
        left, required = two_step.recovery_codes_left(tx, person.id), two_step.is_required(tx)
    if request.method != "POST" and member.two_step:
        return render_template("two_step/manage.html", left=left, required=required)
    if request.method != "POST":
        return render_template("two_step/turn_on.html", **_for_the_app(person.name))
    signing_in.check_current_password()
    code = request.form.get("code", "")
    if "secret" in request.form:
        codes = change_access(
            services(), lambda tx: two_step.turn_on(tx, person.name, _secret(), code, token)
        )
        return forms.show(render_template("two_step/codes.html", codes=codes))
    two_step.check(services().database, person.id, code)
    if forms.text("change") == "off":
        change_access(services(), lambda tx: two_step.turn_off(tx, person.actor, person.name, token))
        return forms.done(gettext("Two-step sign-in is off."), tone="warn")
    codes = change_access(services(), lambda tx: two_step.renew_recovery_codes(tx, person.actor, person.id))
    return forms.show(render_template("two_step/codes.html", codes=codes))


def _secret() -> str:
    """It travels in the form, so that nothing is stored until a code has proved it."""
    sent = request.form.get("secret", "")
    return sent if two_step.SECRET.fullmatch(sent) else pyotp.random_base32()


def _for_the_app(name: str) -> dict[str, Any]:
    secret = _secret()
    link = pyotp.TOTP(secret).provisioning_uri(name.replace(":", " "), issuer_name="Orderwatch")
    picture = segno.make_qr(link).svg_inline(omitsize=True, light="#fff", title=gettext("QR code"))
    return {"secret": secret, "picture": Markup(picture)}
