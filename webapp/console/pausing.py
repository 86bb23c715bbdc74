"""The switch that pauses automatic closing."""

from datetime import datetime
from typing import Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import ROLE_FOR
from webapp.actions import pausing
from webapp.clock import MINUTE, Instant, from_datetime
from webapp.console import forms, guard
from webapp.console.formats import when
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.console.viewer import viewer
from webapp.orders import pauses
from webapp.web import services

blueprint = Blueprint("pausing", __name__, url_prefix="/admin/pause")


@blueprint.get("")
@needs(ROLE_FOR["pause"])
@live("admin/pause.html")
def switch() -> dict[str, Any]:
    with services().database.read() as tx:
        return {"pause": pauses.current(tx)}


@blueprint.route("/begin", methods=["GET", "POST"])
@needs(ROLE_FOR["pause"])
def begin() -> ResponseReturnValue:
    if request.method != "POST":
        with services().database.read() as tx:
            return render_template("admin/dialogs/pause.html", reason=pausing.present_reason(tx))
    until = _chosen_end()
    pausing.pause(services(), guard.person().actor, until, forms.text("reason") or None)
    return forms.done(gettext("Automatic closing is paused until %(when)s.", when=when(until)))


def _chosen_end() -> Instant:
    if forms.one_of("minutes", "until") == "minutes":
        return services().now() + forms.whole_number("minutes", 1, pausing.LONGEST_PAUSE // MINUTE) * MINUTE
    try:
        moment = datetime.fromisoformat(forms.text("until", 40))
    except ValueError:
        raise forms.invalid(gettext("Enter a date and a time.")) from None
    return from_datetime(moment.replace(tzinfo=moment.tzinfo or viewer().zone))


@blueprint.route("/end", methods=["GET", "POST"])
@needs(ROLE_FOR["pause"])
def end() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("admin/dialogs/resume.html")
    pausing.resume(services(), guard.person().actor)
    watching = services().watch.last_seen
    return forms.done(gettext("Watching only.") if watching else gettext("Automatic closing is on."))
