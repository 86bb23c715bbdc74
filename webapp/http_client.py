"""HTTP to one server: kept-alive connections, bounded replies, no redirects.

Built on http.client, which takes less CPU per call than the libraries above it, and lets us tell a
connection that went stale from a server that failed.
"""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPSConnection
from urllib.parse import urlsplit

from gevent import monkey

# A firewall or NAT may drop a quiet connection without a word, and using it would then time out.
_LONGEST_IDLE_SECONDS = 30

_poll = monkey.get_original("select", "poll")  # gevent's own would wait a millisecond

Dial = Callable[[tuple[str, int]], socket.socket]


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: HTTPMessage
    body: bytes
    too_large: bool
    cut_short: bool


class NotConnected(OSError):
    """The server has seen nothing of the request."""


class Connections:
    def __init__(
        self, url: str, most_idle: int, largest_reply: int, dial: Dial = socket.create_connection
    ) -> None:
        parts = urlsplit(url)
        self._address = parts.netloc.rpartition("@")[2]
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._most_idle = most_idle
        self._largest_reply = largest_reply
        self._dial = dial
        self._idle: deque[tuple[HTTPConnection, float]] = deque()  # with the time of last use, oldest first

    def send(self, method: str, target: str, headers: Mapping[str, str], body: bytes | None) -> Response:
        """Call under a time limit, and only with a request that is safe to repeat.

        Raises OSError, or HTTPException or ValueError for a reply that is not HTTP.
        """
        request = (method, target, {"User-Agent": "Orderwatch", **headers}, body)
        kept = self._kept_connection()
        if kept is None:
            return self._exchange(self._connect(), *request)
        try:
            response = self._exchange(kept, *request)
            if response.status != 408:  # some servers' farewell to an idle connection
                return response
        except (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
            pass  # the server had closed it, which says nothing of its health
        try:
            return self._exchange(self._connect(), *request)
        except NotConnected as error:
            raise OSError(*error.args) from error  # the first try may have arrived

    def reach(self) -> None:
        """Make sure of one open connection, for the next request. Raises NotConnected."""
        while (kept := self._kept_connection()) and _was_dropped(kept):
            kept.close()
        self._idle.append((kept or self._connect(), time.monotonic()))

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _kept_connection(self) -> HTTPConnection | None:
        too_old = time.monotonic() - _LONGEST_IDLE_SECONDS
        while self._idle and self._idle[0][1] < too_old:
            self._idle.popleft()[0].close()
        return self._idle.pop()[0] if self._idle else None

    def _connect(self) -> HTTPConnection:
        tls = self._tls
        connection = HTTPSConnection(self._address, context=tls) if tls else HTTPConnection(self._address)
        try:
            connection.sock = self._dial((connection.host, connection.port))
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if tls:
                connection.sock = tls.wrap_socket(connection.sock, server_hostname=connection.host)
        except OSError as error:
            connection.close()
            raise NotConnected(error.errno, error.strerror or "no connection") from error
        return connection

    def _exchange(
        self,
        connection: HTTPConnection,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | None,
    ) -> Response:
        reusable = False
        try:
            connection.request(method, target, body, headers)
            with connection.getresponse() as reply:
                content = reply.read(self._largest_reply + 1)
                too_large = len(content) > self._largest_reply
                cut_short = bool(reply.length) and not too_large
                reusable = not (reply.will_close or too_large or cut_short)
                return Response(reply.status, reply.headers, content, too_large, cut_short)
        finally:
            if reusable and len(self._idle) < self._most_idle:
                self._idle.append((connection, time.monotonic()))
            else:
                connection.close()


def _was_dropped(connection: HTTPConnection) -> bool:
    """An idle connection has something to read only when the server has closed it."""
    watch = _poll()
    watch.register(connection.sock, select.POLLIN)
    return bool(watch.poll(0))
