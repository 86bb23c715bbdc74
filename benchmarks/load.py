"""A cheap HTTP load generator: kept-alive sockets and requests built in advance."""

import itertools
import json
import re
import socket
import time
from dataclasses import dataclass, field

import gevent

SERIAL = "#" * 8  # stands in a prepared request where each sending has a number of its own
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_serials = itertools.count()


class Connection:
    """Reads whole HTTP messages, requests or replies, that state their length."""

    def __init__(self, connected):
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connected
        self._unread = b""

    def read(self):
        """Return the head and the body. Raises EOFError once the other side has closed."""
        while (end := self._unread.find(b"\r\n\r\n")) < 0:
            self._receive()
        head = self._unread[:end]
        total = end + 4 + int(_LENGTH.search(head)[1])
        while len(self._unread) < total:
            self._receive()
        body, self._unread = self._unread[end + 4 : total], self._unread[total:]
        return head, body

    def _receive(self):
        if not (data := self.socket.recv(262_144)):
            raise EOFError
        self._unread += data


def post(path, key, body):
    content = json.dumps(body, separators=(",", ":"))
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {key}\r\n"
    return f"{head}Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode()


@dataclass
class Outcome:
    seconds: float = 0
    waits_ms: list = field(default_factory=list)

    @property
    def rate(self):
        return len(self.waits_ms) / self.seconds


def hammer(port, requests, *, connections, seconds, expect):
    """Each connection sends its next request as soon as it has the reply to the last."""
    outcome, began = Outcome(), time.perf_counter()
    turns, status = itertools.cycle(requests), b"HTTP/1.1 %d" % expect

    def keep_sending():
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connected:
            connection = Connection(connected)
            while (sent := time.perf_counter()) < began + seconds:
                connected.sendall(next(turns).replace(SERIAL.encode(), b"%08d" % next(_serials)))
                head, body = connection.read()
                assert head.startswith(status), (head, body[:300])
                outcome.waits_ms.append((time.perf_counter() - sent) * 1000)

    senders = [gevent.spawn(keep_sending) for _ in range(connections)]
    try:
        gevent.joinall(senders, raise_error=True)
    finally:
        gevent.killall(senders)
    outcome.seconds = time.perf_counter() - began
    return outcome
