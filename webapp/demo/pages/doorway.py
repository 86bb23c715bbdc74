"""One-click sign-in, Reset, and carrying visitors over a reset."""

from flask import (
    Blueprint,
    Response,
    abort,
    flash,
    jsonify,
    make_response,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import PEOPLES_ROLES, Role
from webapp.console import forms, guard
from webapp.console.cookies import is_for_programs
from webapp.console.guard import needs, public
from webapp.demo import staff
from webapp.demo.pages.current import demo
from webapp.web import services

blueprint = Blueprint("doorway", __name__, url_prefix="/demo")


@blueprint.before_app_request
def carry_over_a_reset() -> ResponseReturnValue | None:
    if session.get("world", demo().world.id) == demo().world.id:
        return None
    _sign_in(Role(session["role"]))
    if request.method == "POST" and request.endpoint != "doorway.sign_in":
        return _start_again(gettext("The demo was reset."))  # it was meant for the old world's orders
    flash(gettext("The demo was reset."), "good")
    return None


@blueprint.after_app_request
def leave_what_went_with_a_reset(response: Response) -> Response:
    is_gone = response.status_code == 404 and request.url_rule and not is_for_programs(request.path)
    if not (is_gone and demo().resets):
        return response
    session.pop("_flashes", None)
    return guard.protect(
        make_response(_start_again(gettext("The demo was reset, and has no such page now.")))
    )


def _start_again(message: str) -> ResponseReturnValue:
    start = "storefront.shelf" if request.blueprint == "storefront" else "overview.overview"
    return forms.done(message, go=url_for(start))


@blueprint.post("/sign-in")
@public
def sign_in() -> ResponseReturnValue:
    if (role := request.form.get("role", "")) not in PEOPLES_ROLES:
        abort(400)
    _sign_in(Role(role))
    # The sign-in page sends a signed-in person on, and only ever to a page of ours.
    return redirect(url_for("signing_in.login", next=request.form.get("next") or None), 303)


def _sign_in(role: Role) -> None:
    """The visitor's other tabs hold the CSRF token, so it stays. Anyone may have any role here."""
    kept = {name: session[name] for name in ("csrf_token", "_flashes") if name in session}
    services().database.write(staff.appoint)
    guard.sign_in(staff.NAMES[role])
    session.update(kept, world=demo().world.id, role=role.value)


@blueprint.route("/reset", methods=["GET", "POST"])
@needs(Role.VIEWER)
def reset() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("demo/reset.html")
    demo().reset()
    return jsonify(ok=True, go=url_for("overview.overview"))  # which says that it was reset
