"""Webhook endpoints and their delivery logs. Only admins see a whole URL, since it may hold a password."""

from typing import Any

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import ROLE_FOR, Role
from webapp.actions import webhooks
from webapp.clock import DAY
from webapp.console import forms, guard
from webapp.console.formats import count
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.console.words.causes import in_own_language
from webapp.limits import LARGEST_ID
from webapp.web import services
from webapp.webhooks import client, endpoints, log
from webapp.webhooks.endpoints import Endpoint
from webapp.webhooks.event_types import EVENT_TYPES
from webapp.webhooks.outbox import State

blueprint = Blueprint("webhooks", __name__, url_prefix="/webhooks")

PAGE_SIZE = 50
ID = f"<int(max={LARGEST_ID}):id>"


@blueprint.get("")
@needs(Role.VIEWER)
@live("webhooks/list.html")
def endpoint_list() -> dict[str, Any]:
    with services().database.read() as tx:
        return {"backlogs": log.backlogs(tx), "may_add": services().may_call_out}


@blueprint.get(f"/{ID}")
@needs(Role.VIEWER)
@live("webhooks/endpoint.html")
def endpoint_page(id: int) -> dict[str, Any]:
    chosen = [state for state in State if state == request.args.get("state")]
    before = forms.whole_number("before", 1, LARGEST_ID) if "before" in request.args else None
    with services().database.read() as tx:
        backlog = log.backlog(tx, endpoints.get(tx, id))
        found = log.of_endpoint(tx, id, chosen or list(State), PAGE_SIZE + 1, before)
    return {
        "backlog": backlog,
        "asking": asking_endpoint(),
        "state": chosen[0] if chosen else None,
        "deliveries": found[:PAGE_SIZE],
        "more": len(found) > PAGE_SIZE,
        "kept_days": log.KEEP_DELIVERED // DAY,
    }


@blueprint.route("/add", methods=["GET", "POST"])
@needs(ROLE_FOR["edit_webhooks"])
def add() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("webhooks/add.html", event_types=EVENT_TYPES, asking=asking_endpoint())
    url, types, name = _typed()
    endpoint = webhooks.add_endpoint(
        services(), guard.person().actor, url, types, bool(forms.text("ask")), name
    )
    return _show_secret(endpoint.secret, asks=bool(endpoint.asks))


@blueprint.route(f"/{ID}/edit", methods=["GET", "POST"])
@needs(ROLE_FOR["edit_webhooks"])
def edit(id: int) -> ResponseReturnValue:
    if request.method != "POST":
        with services().database.read() as tx:
            endpoint = endpoints.get(tx, id)
        return render_template("webhooks/edit.html", event_types=EVENT_TYPES, endpoint=endpoint)
    webhooks.edit_endpoint(services(), guard.person().actor, id, *_typed())
    return forms.done(gettext("The endpoint was saved."), go=url_for(".endpoint_page", id=id))


def _typed() -> tuple[str, list[str], str]:
    return forms.text("url"), [forms.text("types")], forms.text("name")


@blueprint.route(f"/{ID}/start-asking", methods=["GET", "POST"], defaults={"asks": True})
@blueprint.route(f"/{ID}/stop-asking", methods=["GET", "POST"], defaults={"asks": False})
@needs(ROLE_FOR["edit_webhooks"])
def set_asking(id: int, asks: bool) -> ResponseReturnValue:
    if request.method != "POST":
        with services().database.read() as tx:
            return render_template("webhooks/asking.html", endpoint=endpoints.get(tx, id), asks=asks)
    webhooks.change(services(), lambda tx: endpoints.set_asking(tx, guard.person().actor, id, asks))
    if asks:
        return forms.done(gettext("This endpoint is now asked before each close."))
    return forms.done(gettext("This endpoint is no longer asked."), tone="warn")


@blueprint.route(f"/{ID}/rotate", methods=["GET", "POST"])
@needs(ROLE_FOR["edit_webhooks"])
def rotate(id: int) -> ResponseReturnValue:
    if request.method != "POST":
        with services().database.read() as tx:
            return render_template("webhooks/rotate.html", endpoint=endpoints.get(tx, id))
    overlap, actor = endpoints.SECRET_OVERLAP if request.form.get("overlap") else 0, guard.person().actor
    return _show_secret(webhooks.change(services(), lambda tx: endpoints.rotate(tx, actor, id, overlap)))


@blueprint.route(f"/{ID}/remove", methods=["GET", "POST"])
@needs(ROLE_FOR["edit_webhooks"])
def remove(id: int) -> ResponseReturnValue:
    if request.method != "POST":
        with services().database.read() as tx:
            return render_template("webhooks/remove.html", backlog=log.backlog(tx, endpoints.get(tx, id)))
    webhooks.change(services(), lambda tx: endpoints.remove(tx, guard.person().actor, id))
    return forms.done(gettext("The endpoint was removed."), go=url_for(".endpoint_list"))


@blueprint.post(f"/{ID}/enable")
@needs(ROLE_FOR["edit_webhooks"])
def enable(id: int) -> ResponseReturnValue:
    webhooks.change(services(), lambda tx: endpoints.enable(tx, guard.person().actor, id))
    return forms.done(gettext("The endpoint is enabled. Its backlog goes first."))


@blueprint.post(f"/{ID}/test")
@needs(ROLE_FOR["edit_webhooks"])
def send_test(id: int) -> ResponseReturnValue:
    result = client.send_test(services().database, guard.person().actor, id)
    if result.error:
        raise forms.invalid(
            gettext("The test event was not delivered: %(error)s", error=in_own_language(result.error))
        )
    return forms.done(gettext("The test event was delivered."))


@blueprint.post(f"/{ID}/resend")
@needs(ROLE_FOR["resend"])
def resend_exhausted(id: int) -> ResponseReturnValue:
    queued = webhooks.resend_exhausted(services(), guard.person().actor, id)
    return forms.done(gettext("Queued again: %(count)s.", count=count(queued)))


@blueprint.post(f"/deliveries/{ID}/resend")
@needs(ROLE_FOR["resend"])
def resend(id: int) -> ResponseReturnValue:
    webhooks.change(services(), lambda tx: log.resend(tx, guard.person().actor, id))
    return forms.done(gettext("The event is queued to be sent again."))


@blueprint.app_template_global()
def troubled_endpoints() -> list[log.Backlog]:
    with services().database.read() as tx:
        return [each for each in log.backlogs(tx, most_counted=1) if each.failing or each.exhausted]


@blueprint.app_template_global()
def shop_is_left_out() -> bool:
    """Not said in the demo, where no endpoint can be added, nor while nothing closes."""
    return services().may_call_out and not services().watch.last_seen and asking_endpoint() is None


@blueprint.app_template_filter()
def backlog_count(number: int) -> str:
    return count(number) + ("+" if number >= log.MOST_COUNTED else "")


@blueprint.app_template_global()
def asking_endpoint() -> Endpoint | None:
    with services().database.read() as tx:
        return endpoints.asking(tx)


def _show_secret(secret: str, *, asks: bool = False) -> ResponseReturnValue:
    return forms.show(render_template("webhooks/secret.html", secret=secret, asks=asks))
