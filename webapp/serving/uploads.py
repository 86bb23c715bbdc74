"""Request bodies that cost little, whoever sends them.

gunicorn reads a body without ever yielding, and reads a refused one to its end to keep the connection.
"""

import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from io import RawIOBase
from typing import Any
from wsgiref.types import InputStream, StartResponse, WSGIApplication, WSGIEnvironment

import gevent
from werkzeug.wsgi import ClosingIterator, get_content_length

from webapp.runtime.turns import Pace

PIECE = 1024  # a sender may make a chunk of every byte, and each takes microseconds
CHEAP_TO_SKIP = 16 * 1024
LINGER_SECONDS = 2
SIP, SIP_EVERY_SECONDS = 256 * 1024, 0.01


class _Body(RawIOBase):
    def __init__(self, source: InputStream, length: int | None) -> None:
        self._source = source
        self._pace = Pace()
        self.unread = float("inf") if length is None else length

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        while filled < len(buffer) and self.unread:
            piece = self._pace.keep(self._source.read(min(len(buffer) - filled, PIECE)))
            buffer[filled : filled + len(piece)] = piece
            filled += len(piece)
            self.unread = self.unread - len(piece) if piece else 0
        return filled


class Uploads:
    """A body is read in turns. If much of it is left when we answer, the connection ends instead."""

    def __init__(self, app: WSGIApplication) -> None:
        self._app = app

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        length = get_content_length(environ)
        if "HTTP_TRANSFER_ENCODING" not in environ and (length or 0) <= CHEAP_TO_SKIP:
            return self._app(environ, start_response)
        body = environ["wsgi.input"] = _Body(environ["wsgi.input"], length)
        answer = self._app(environ, start_response)
        if body.unread <= CHEAP_TO_SKIP:
            return answer
        # gunicorn drops an application's own "Connection: close". It sends the headers with the first bytes.
        start_response.__self__.force_close()  # type: ignore[attr-defined]
        return ClosingIterator(answer, partial(_linger, environ["gunicorn.socket"]))


def _linger(connection: socket.socket) -> None:
    """Closing amid an upload resets the connection, and the sender might never see our answer."""
    with suppress(OSError), gevent.Timeout(LINGER_SECONDS, False):
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(SIP):
            gevent.sleep(SIP_EVERY_SECONDS)
