"""A shop's endpoint that costs little: it only keeps what arrives, to be checked after the clock stops."""

import json
import time
from contextlib import suppress

from gevent.event import Event
from gevent.pool import Pool
from gevent.server import StreamServer
from standardwebhooks.webhooks import Webhook

from benchmarks import load


class Receiver(StreamServer):
    def __init__(self, body=b""):
        super().__init__(("127.0.0.1", 0), spawn=Pool())
        self.requests, self.latest = [], None
        self._changed, self._secret = Event(), None
        self.reply_with(body)

    def connect(self, shop, *options):
        self.start()
        self._secret = shop.command("webhook", "add", f"http://127.0.0.1:{self.server_port}/events", *options)

    def reply_with(self, body, after=0):
        """`after` is in seconds, or None for never. Requests that are waiting get the new reply at once."""
        self._reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        self._after = after
        self._changed.set()
        self._changed = Event()

    def handle(self, connected, _address):
        connection = load.Connection(connected)
        with suppress(EOFError, ConnectionError):
            while True:
                self.requests.append(connection.read())
                self.latest = time.perf_counter()
                if self._after != 0:
                    self._changed.wait(self._after)
                connected.sendall(self._reply)

    def verified(self):
        """Every message so far, its signature checked."""
        for head, body in list(self.requests):
            headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n")[1:])
            Webhook(self._secret).verify(body, headers)
            yield json.loads(body)
