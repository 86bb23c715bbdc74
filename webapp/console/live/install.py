"""Who may open a socket. It says which page it shows as it connects, and has no other message to send."""

from typing import Any, cast

from flask import Flask, request
from flask_socketio import ConnectionRefusedError

from webapp.console import guard
from webapp.console.live.channel import Channel, Watcher
from webapp.console.live.views import SURROUNDINGS, ViewKey, may_watch
from webapp.console.live.wire import Wire
from webapp.console.viewer import viewer
from webapp.runtime.services import Services
from webapp.store.database import DatabaseUnavailable


def install_live_channel(app: Flask, services: Services) -> None:
    wire = Wire(app)
    channel = app.extensions["channel"] = Channel(app, services, wire)
    wire.socketio.on_event("connect", lambda auth=None: channel.join(_sid(), _admit(app, auth)))
    wire.socketio.on_event("disconnect", lambda _reason=None: channel.leave(_sid()))


def _sid() -> str:
    return str(cast(Any, request).sid)


def _admit(app: Flask, auth: object) -> Watcher:
    try:
        person = guard.signed_in()
    except DatabaseUnavailable:
        raise ConnectionRefusedError("unavailable") from None
    page = str(auth.get("page") or SURROUNDINGS) if isinstance(auth, dict) else SURROUNDINGS
    keys = [ViewKey(each, request.environ.get("SCRIPT_NAME", ""), viewer()) for each in {SURROUNDINGS, page}]
    if person is None or not all(may_watch(app, key) for key in keys):
        raise ConnectionRefusedError("forbidden")
    return Watcher(guard.token(), person, keys)
