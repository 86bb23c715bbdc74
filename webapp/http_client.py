"""HTTP to one server: kept-alive connections, bounded replies, no redirects.

Replies are parsed by httptools. A call takes a tenth of the CPU that it takes through urllib3, and we can
tell a request that never left from one that may have arrived.
"""

import re
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from gevent import monkey
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from webapp.tls import cause_of

# A firewall or NAT may drop a quiet connection without a word, and using it would then time out.
_LONGEST_IDLE_SECONDS = 30
_ROOM_FOR_HEADERS = 64 * 1024
_TARGET = re.compile(r"/[!-~]*")
_poll = monkey.get_original("select", "poll")  # gevent's own would wait a millisecond

Dial = Callable[[tuple[str, int]], socket.socket]


class NotConnected(OSError):
    """The server has seen nothing of the request."""


@dataclass(slots=True)
class Response:
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)  # by lower-case name
    body: bytes = b""
    too_large: bool = False
    cut_short: bool = False


class Connections:
    def __init__(
        self, url: str, most_idle: int, largest_reply: int, dial: Dial = socket.create_connection
    ) -> None:
        parts = urlsplit(url)
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._server = (parts.hostname or "", parts.port or (443 if self._tls else 80))
        host = parts.netloc.rpartition("@")[2]
        self._headers = {"Host": host, "User-Agent": "Orderwatch", "Accept-Encoding": "identity"}
        self._most_idle = most_idle
        self._largest_reply = largest_reply
        self._dial = dial
        self._busy = 0
        self._idle: deque[tuple[socket.socket, float]] = deque()  # with the time of last use, oldest first

    def send(self, method: str, target: str, headers: Mapping[str, str], body: bytes | None) -> Response:
        """Call under a time limit, and only with a request that is safe to repeat.

        Raises OSError, or ValueError for a reply that is not HTTP.
        """
        request = _request(method, target, {**self._headers, **headers}, body)
        kept = self._kept_connection()
        if kept is None:
            return self._exchange(self._connect(), request)
        try:
            response = self._exchange(kept, request)
            if response.status != 408:  # some servers' farewell to an idle connection
                return response
        except (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
            pass  # the server had closed it, which says nothing of its health
        try:
            return self._exchange(self._connect(), request)
        except NotConnected as error:
            raise OSError(*error.args) from error  # the first try may have arrived

    def reach(self) -> None:
        """Make sure of one open connection, for the next request. Raises NotConnected."""
        if not self._has_idle():
            self._idle.append((self._connect(), time.monotonic()))

    def is_connected(self) -> bool:
        return self._busy > 0 or self._has_idle()

    def _has_idle(self) -> bool:
        while (kept := self._kept_connection()) and _was_dropped(kept):
            kept.close()
        if kept:
            self._idle.append((kept, time.monotonic()))
        return kept is not None

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _kept_connection(self) -> socket.socket | None:
        too_old = time.monotonic() - _LONGEST_IDLE_SECONDS
        while self._idle and self._idle[0][1] < too_old:
            self._idle.popleft()[0].close()
        return self._idle.pop()[0] if self._idle else None

    def _connect(self) -> socket.socket:
        try:
            line = self._dial(self._server)
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return self._tls.wrap_socket(line, server_hostname=self._server[0]) if self._tls else line
        except OSError as error:
            raise NotConnected(error.errno, cause_of(error)) from error

    def _exchange(self, line: socket.socket, request: bytes) -> Response:
        reader = _Reader(self._largest_reply)
        self._busy += 1
        try:
            if (sent := line.send(request)) < len(request):  # `sendall` alone costs another system call
                line.sendall(request[sent:])
            return reader.read(line)
        finally:
            self._busy -= 1
            if reader.reusable and len(self._idle) < self._most_idle:
                self._idle.append((line, time.monotonic()))
            else:
                line.close()


def _request(method: str, target: str, headers: dict[str, str], body: bytes | None) -> bytes:
    if body is not None or method != "GET":
        headers["Content-Length"] = str(len(body or b""))
    lines = [f"{name}: {value}" for name, value in headers.items()]
    if not (_TARGET.fullmatch(target) and "".join(lines).isprintable()):
        raise ValueError("a request's target or header has a character that HTTP does not allow")
    return "\r\n".join((f"{method} {target} HTTP/1.1", *lines, "\r\n")).encode("latin-1") + (body or b"")


class _Reader:
    """One reply. The parser calls the `on_` methods."""

    def __init__(self, largest: int) -> None:
        self.reusable = False
        self._largest = largest
        self._reply = Response()
        self._body = bytearray()
        self._complete = False
        self._parser: HttpResponseParser

    def read(self, line: socket.socket) -> Response:
        reply, received = self._reply, 0
        self._parser = HttpResponseParser(self)
        try:
            while not (self._complete or reply.too_large) and (data := line.recv(16_384)):
                received += len(data)
                self._parser.feed_data(data)
                framed_at_most = 2 * self._largest + _ROOM_FOR_HEADERS
                reply.too_large = len(self._body) > self._largest or received > framed_at_most
        except (HttpParserError, HttpParserUpgrade) as error:
            self.reusable = False
            if not self._complete:  # else it is only what follows the reply
                raise ValueError("the reply is not HTTP") from error
        finally:
            del self._parser  # it refers back to us
        if not reply.status:
            raise ValueError("the reply has no end to its headers") if received else ConnectionResetError()
        has_stated_end = "content-length" in reply.headers or "transfer-encoding" in reply.headers
        reply.body, reply.cut_short = (
            bytes(self._body),
            has_stated_end and not (self._complete or reply.too_large),
        )
        return reply

    def on_message_begin(self) -> None:
        if self._complete:
            raise ValueError("a second reply")
        self._reply.headers.clear()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._reply.headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        self._reply.status = status if status >= 200 else 0  # below that, the real reply follows

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        self._complete = bool(self._reply.status)
        self.reusable = self._complete and self._parser.should_keep_alive()


def _was_dropped(line: socket.socket) -> bool:
    """An idle connection has something to read only when the server has closed it."""
    watch = _poll()
    watch.register(line, select.POLLIN)
    return bool(watch.poll(0))
