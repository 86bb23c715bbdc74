"""Keeps every open page current. Each distinct view is rendered once, and only what differs is sent."""

import logging
import time
from dataclasses import dataclass, field

import gevent
from flask import Flask
from gevent.event import Event
from werkzeug.exceptions import HTTPException

from webapp.access import sessions
from webapp.access.sessions import Person
from webapp.clock import MILLISECOND
from webapp.console.live.views import Frame, ViewKey, render_frame
from webapp.console.live.wire import Wire
from webapp.queries.feed import NEWEST
from webapp.refusals import Refusal
from webapp.runtime.services import ACCESS_CHANGED, CHANGED, DELIVERIES_CHANGED, Services
from webapp.runtime.turns import let_others_run, work_between_deadlines
from webapp.store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

LOOK_EVERY_SECONDS = 1.0
SHORTEST_ROUND_SECONDS = 0.2
# For what changes without an event or a broadcast, such as the health of Redis.
REFRESH_EVERY_SECONDS = 3.0


@dataclass
class Watcher:
    token: str
    person: Person
    keys: list[ViewKey]


@dataclass
class Audience:
    """The sockets that show one view, and what it last looked like."""

    sids: set[str] = field(default_factory=set)
    current: set[str] = field(default_factory=set)  # those that have `frame`
    frame: Frame = field(default_factory=Frame)
    failing: bool = False
    gone: bool = False  # what it showed no longer exists


class Channel:
    def __init__(self, app: Flask, services: Services, wire: Wire) -> None:
        self._app, self._services, self._wire = app, services, wire
        self.watchers: dict[str, Watcher] = {}
        self._audiences: dict[ViewKey, Audience] = {}
        self._changed, self._access_changed = Event(), Event()
        self._latest_event: int | None = None
        self._drawing, self._looking = gevent.Greenlet(), gevent.Greenlet()
        services.broadcast.listen(CHANGED, self._changed.set)
        services.broadcast.listen(DELIVERIES_CHANGED, self._changed.set)
        services.broadcast.listen(ACCESS_CHANGED, self._access_changed.set)
        services.broadcast.listen(ACCESS_CHANGED, self._changed.set)

    def join(self, sid: str, watcher: Watcher) -> None:
        self.watchers[sid] = watcher
        for key in watcher.keys:
            self._audiences.setdefault(key, Audience()).sids.add(sid)
        # Both end with the last watcher, so nothing runs while nobody looks.
        self._drawing = self._drawing or gevent.spawn(self._keep_drawing)
        self._looking = self._looking or gevent.spawn(self._keep_looking)
        self._changed.set()

    def leave(self, sid: str) -> None:
        watcher = self.watchers.pop(sid, None)
        for key in watcher.keys if watcher else ():
            audience = self._audiences[key]
            audience.sids.discard(sid)
            if not audience.sids:
                del self._audiences[key]

    def _keep_drawing(self) -> None:
        work_between_deadlines(self._services.deadline_is_close)
        while self.watchers:
            self._changed.wait(REFRESH_EVERY_SECONDS)
            self._changed.clear()
            began = time.monotonic()
            for key, audience in list(self._audiences.items()):
                let_others_run()
                self._draw(key, audience)
            # However many views there are, a third of the time is left whole for closing orders.
            spent = time.monotonic() - began
            gevent.sleep(max(SHORTEST_ROUND_SECONDS - spent, spent / 2))

    def _draw(self, key: ViewKey, audience: Audience) -> None:
        try:
            frame = render_frame(self._app, key, audience.frame)
        except (Refusal, HTTPException):
            audience.gone = True
            return
        except Exception as error:
            if not audience.failing and not isinstance(error, DatabaseUnavailable):
                log.exception("The live view of %r failed", key.page)
            audience.failing = True
            return
        changed = {name: html for name, html in frame.parts.items() if audience.frame.parts.get(name) != html}
        ready = set(filter(self._wire.keeps_up, audience.sids))
        if changed:
            self._wire.send("frame", {"page": key.page, "parts": changed}, ready & audience.current)
        # Whoever is new, or was skipped, gets the whole state.
        self._wire.send("frame", {"page": key.page, "parts": frame.parts}, ready - audience.current)
        audience.frame, audience.current, audience.failing = frame, ready, False

    def _keep_looking(self) -> None:
        while self.watchers:
            self._access_changed.clear()
            try:
                self._look()
            except DatabaseUnavailable:
                gevent.sleep(LOOK_EVERY_SECONDS)  # the missing beats tell each page
            except Exception:
                log.exception("Looking after the open pages failed")
            self._access_changed.wait(LOOK_EVERY_SECONDS)

    def _look(self) -> None:
        """Needs no Redis: end the sockets of ended sessions, notice changes, and send the rest a beat."""
        watchers = dict(self.watchers)
        with self._services.database.read() as tx:
            people = sessions.people(tx, {watcher.token for watcher in watchers.values()})
            latest_event = tx.execute(NEWEST).scalar()
        gone = {sid for audience in self._audiences.values() if audience.gone for sid in audience.sids}
        for sid, watcher in watchers.items():
            if sid in gone or people.get(watcher.token) != watcher.person:
                self.leave(sid)
                self._wire.dismiss(sid)
        if latest_event != self._latest_event:
            self._latest_event = latest_event
            self._changed.set()
        stale = {sid for audience in self._audiences.values() if audience.failing for sid in audience.sids}
        well = set(filter(self._wire.keeps_up, self.watchers.keys() - stale))
        self._wire.send("beat", self._services.now() // MILLISECOND, well)
