"""Who is calling the API."""

import time
from contextlib import suppress

import gevent
from flask import current_app, request

from webapp.access import keys
from webapp.access.keys import Caller
from webapp.access.roles import Role
from webapp.refusals import Refusal
from webapp.runtime.services import ACCESS_CHANGED, Services
from webapp.store.database import DatabaseUnavailable

REMEMBER_SECONDS = 1.0
NOTE_USE_EVERY_SECONDS = 60


class Callers:
    """Remembers a good key for a second, which saves a query on nearly every request."""

    def __init__(self, services: Services) -> None:
        self._database = services.database
        self._known: dict[str, tuple[Caller, float]] = {}
        self._noted_until: dict[str, float] = {}
        services.broadcast.listen(ACCESS_CHANGED, self._known.clear)

    def identify(self, key: str) -> Caller | None:
        caller, until = self._known.get(key, (None, 0.0))
        if time.monotonic() < until:
            return caller
        with self._database.read() as tx:
            caller = keys.identify(tx, key)
        if caller:
            self._known[key] = caller, time.monotonic() + REMEMBER_SECONDS
            if time.monotonic() >= self._noted_until.get(key, 0.0):
                self._noted_until[key] = time.monotonic() + NOTE_USE_EVERY_SECONDS
                gevent.spawn(self._note_use, key)  # no request waits for this write
        return caller

    def _note_use(self, key: str) -> None:
        with suppress(DatabaseUnavailable):
            self._database.write(lambda tx: keys.note_use(tx, key))


def authorize(needed: Role) -> Caller:
    scheme, _, key = request.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    callers: Callers = current_app.extensions["callers"]
    caller = callers.identify(key.strip()) if scheme.lower() == "bearer" else None
    if caller is None:
        raise Refusal("unauthorized", "Send a valid API key as `Authorization: Bearer KEY`.")
    require(caller, needed)
    return caller


def require(caller: Caller, needed: Role) -> None:
    if not caller.role.may(needed):
        raise Refusal("forbidden", f"This needs the {needed} role; the key has {caller.role}.")
