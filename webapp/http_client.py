"""HTTP to one server: kept-alive connections, bounded replies, no redirects.

Built on http.client, which takes less CPU per call than the libraries above it, and lets us tell a
connection that went stale from a server that failed.
"""

import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPSConnection
from urllib.parse import urlsplit

# A firewall or NAT may drop a quiet connection without a word, and using it would then time out.
_LONGEST_IDLE_SECONDS = 30

Dial = Callable[[tuple[str, int]], socket.socket]


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: HTTPMessage
    body: bytes
    too_large: bool
    cut_short: bool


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
        if kept := self._kept_connection():
            try:
                response = self._exchange(kept, *request)
                if response.status != 408:  # some servers' farewell to an idle connection
                    return response
            except (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
                pass  # the server had closed it, which says nothing of its health
        return self._exchange(self._new_connection(), *request)

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _new_connection(self) -> HTTPConnection:
        return (
            HTTPSConnection(self._address, context=self._tls) if self._tls else HTTPConnection(self._address)
        )

    def _kept_connection(self) -> HTTPConnection | None:
        too_old = time.monotonic() - _LONGEST_IDLE_SECONDS
        while self._idle and self._idle[0][1] < too_old:
            self._idle.popleft()[0].close()
        return self._idle.pop()[0] if self._idle else None

    def _connect(self, connection: HTTPConnection) -> None:
        connection.sock = self._dial((connection.host, connection.port))
        connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            connection.sock = self._tls.wrap_socket(connection.sock, server_hostname=connection.host)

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
            if connection.sock is None:
                self._connect(connection)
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
