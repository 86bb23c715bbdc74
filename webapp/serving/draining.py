"""Stopping within five seconds of SIGTERM, without dropping a request.

gunicorn would wait for every connection, and idle ones and WebSockets never end by themselves.
"""

import atexit
import gc
import logging
import signal
import sys
import time
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import gevent
from werkzeug.wsgi import ClosingIterator

from webapp.api.problems import refuse
from webapp.refusals import Refusal

log = logging.getLogger(__name__)

REQUESTS_SECONDS = 2.5
BACKGROUND_SECONDS = 1.5


class _OutOfTime(BaseException):
    """Not an Exception, so that it unwinds a request without being taken for a fault in it."""


class Draining:
    def __init__(self, app: WSGIApplication, stop_background: Callable[[], None]) -> None:
        self._app = app
        self._stop_background = stop_background
        self._working: set[Any] = set()  # the greenlets inside the application
        self._unanswered = 0  # those, and replies that are still being sent
        self._refusing = self._exiting = False
        self._drain = gevent.Greenlet(self._finish)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if self._refusing:
            return _come_back(environ, start_response)
        if "HTTP_SEC_WEBSOCKET_KEY" in environ:  # it drops when we exit, and the browser reconnects
            return self._app(environ, start_response)
        self._unanswered += 1
        try:
            return ClosingIterator(self._work(environ, start_response), self._answered)
        except BaseException:
            self._answered()
            raise

    def _work(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        self._working.add(worker := gevent.getcurrent())
        try:
            return self._app(environ, start_response)
        except _OutOfTime:
            return _come_back(environ, start_response)
        finally:
            self._working.discard(worker)

    def _answered(self) -> None:
        self._unanswered -= 1

    def watch_for_the_end(self) -> None:
        stop_accepting = signal.getsignal(signal.SIGTERM)
        leaving = gevent.Greenlet(self._drain_and_exit)

        def on_signal(number: int, frame: FrameType | None) -> None:
            if callable(stop_accepting):
                stop_accepting(number, frame)
            leaving.start()

        # Ctrl-C reaches a worker twice: as SIGINT from the terminal, and as SIGQUIT from its master.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, on_signal)
        atexit.register(self._at_exit)

    def _drain_and_exit(self) -> None:
        self._drain_once()
        if not self._exiting:
            sys.exit(0)

    def _at_exit(self) -> None:
        self._exiting = True
        self._drain_once()

    def _drain_once(self) -> None:
        self._drain.start()  # does nothing the second time
        self._drain.join()

    def _finish(self) -> None:
        self._wait_for_replies(REQUESTS_SECONDS)
        self._refusing = True
        for worker in list(self._working):
            gevent.get_hub().loop.run_callback(self._interrupt, worker)
        self._wait_for_replies(0.1)
        with gevent.Timeout(BACKGROUND_SECONDS, False):
            self._stop_background()
        log.info("Stopped")
        gc.freeze()  # or Python would spend much of the time left on collecting garbage as it exits

    def _interrupt(self, worker: Any) -> None:
        if worker in self._working:
            worker.throw(_OutOfTime())

    def _wait_for_replies(self, seconds: float) -> None:
        give_up = time.monotonic() + seconds
        while self._unanswered and time.monotonic() < give_up:
            gevent.sleep(0.01)


def _come_back(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    return refuse(Refusal("shutting_down", "This instance is stopping. Try again."))(environ, start_response)
