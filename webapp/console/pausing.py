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
from webapp.console.words.refusals import pause_in_words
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
        return _dialog("pause")
    until = _chosen_end()
    pausing.pause(
        services(), guard.person().actor, until, forms.text("reason") or None, request.form.get("mark")
    )
    return forms.done(gettext("Automatic closing is paused until %(when)s.", when=when(until)))


def _dialog(name: str) -> str:
    with services().database.read() as tx:
        pause = pauses.current(tx)
    facts = {
        "present": pause and pause_in_words(pause),
        "mark": pausing.mark(pause),
        "reason": pausing.reason_of(pause),
    }
    return render_template(f"admin/dialogs/{name}.html", **facts)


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
        return _dialog("resume")
    ended = pausing.resume(services(), guard.person().actor, request.form.get("mark"))
    said = gettext("Watching only.") if services().watch.last_seen else gettext("Automatic closing is on.")
    if ended:
        return forms.done(said)
    return forms.done(" ".join([said, gettext("Nothing has changed.")]), tone="warn")
