"""The demo's one process. It serves a world, and puts a new one in its place at each reset."""

import secrets
import signal
import socket
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIEnvironment

import gevent
from gevent.event import Event
from gevent.lock import Semaphore
from gevent.pool import Group, Pool

from webapp.demo.gateway import PromptServer
from webapp.demo.scratch import scratch_folder
from webapp.demo.site import Site
from webapp.demo.world import World
from webapp.logs import configure_logging
from webapp.serving import server

LOOK_EVERY_SECONDS = 5
LAST_REPLIES_SECONDS = 1


class Options(NamedTuple):
    history_days: int
    pace: float


class Host:
    def __init__(self, folder: Path, url: str, options: Options) -> None:
        self.api_key = f"owk_{secrets.token_hex(24)}"
        self._folder, self._url, self._options = folder, url, options
        self._resets = count()
        self._cookie_secret = secrets.token_urlsafe(32)
        self._resetting = Semaphore()
        self._retiring = Group()
        self.site = self._new_site()
        self.site.world.open()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self.site.app(environ, start_response)

    def reset(self) -> None:
        """Those who ask at the same time share one reset."""
        old = self.site
        with self._resetting:
            if self.site is old:
                self._retiring.join()
                new = self._new_site()
                old.stop_acting()
                self.site = new
                new.world.open()
                self._retiring.add(gevent.spawn_later(LAST_REPLIES_SECONDS, old.close))

    def reset_if_worn_out(self) -> None:
        if self.site.world.is_worn_out():
            self.reset()

    def close(self) -> None:
        with self._resetting:
            self._retiring.join()
            self.site.close()

    def _new_site(self) -> Site:
        world = World(self._folder, self._url, self.api_key, self._options.history_days)
        return Site(world, self._cookie_secret, self._options.pace, next(self._resets), self.reset)


def run(address: str, port: int, options: Options, announce: Callable[[str, str], None]) -> None:
    """Until a signal ends it. `announce` is given the URL and an API key, once both work."""
    configure_logging("warning")
    ending = Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        gevent.signal_handler(number, ending.set)
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    url = server.url(address, port)
    with socket.create_server((address, port), family=family) as listener, scratch_folder() as folder:
        host = Host(folder, url, options)
        http = PromptServer(listener, host, spawn=Pool(server.worker_connections), log=None)
        try:
            http.start()
            announce(url, host.api_key)
            while not ending.wait(LOOK_EVERY_SECONDS):
                host.reset_if_worn_out()
        finally:
            host.site.stop_acting()
            http.stop(timeout=0)
            host.close()
