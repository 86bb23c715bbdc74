"""A signed-in person: pages, the export, and plain WebSocket clients that speak the console's protocol."""

import json
import re
import timeit
from contextlib import contextmanager

import urllib3
import websocket
from gevent.pool import Group

from benchmarks.deadlines import now, percentile
from benchmarks.stores import PASSWORD, USER
from tests.support.waiting import eventually

EXPORT = "/export/orders.csv?status=all"
# Engine.IO and Socket.IO packets, by how they start.
PING, PONG, CONNECT, REFUSED, FRAME = b"2", "3", "40", b"44", b'42["frame"'


class Console:
    def __init__(self, url):
        self.url = url
        self._http = urllib3.PoolManager(maxsize=2, retries=False, timeout=120)
        form = self._http.request("GET", f"{url}/login")
        token = re.search(r'name="csrf_token" value="([^"]+)"', form.data.decode())[1]
        fields = {"username": USER, "password": PASSWORD, "csrf_token": token}
        reply = self._http.request("POST", f"{url}/login", fields=fields, headers={"Cookie": _cookie(form)})
        assert reply.status in (302, 303), "signing in failed"
        self.cookie = _cookie(reply)

    def read(self, page):
        reply = self._http.request("GET", self.url + page, headers={"Cookie": self.cookie})
        assert reply.status == 200, f"{page} answered {reply.status}"
        return reply.data

    def p95_ms(self, page):
        """Of 20 requests, after one that is not counted."""
        return percentile(timeit.repeat(lambda: self.read(page), number=1, repeat=21)[1:], 0.95) * 1000

    def export(self, address=EXPORT):
        """Yield the lines of each piece of a CSV, that of all orders by default, as it arrives."""
        reply = self._http.request(
            "GET", self.url + address, headers={"Cookie": self.cookie}, preload_content=False
        )
        try:
            assert reply.status == 200, f"the export answered {reply.status}"
            for piece in reply.stream(262_144):
                yield piece.count(b"\n")
        finally:
            reply.close()

    @contextmanager
    def screens(self, pages, count, wanted=None):
        """Open sockets, dealt round the pages. Each notes when it first receives each text that is wanted."""
        screens, listeners = [], Group()
        try:
            for n in range(count):
                screens.append(Screen(self, pages[n % len(pages)], wanted))
                listeners.spawn(screens[-1].listen)
            eventually(lambda: len(listeners) < count or all(screen.frames for screen in screens), within=60)
            assert len(listeners) == count, "a socket was refused"
            yield screens
            assert len(listeners) == count, "a socket was dropped"
        finally:
            listeners.kill()
            for screen in screens:
                screen.socket.shutdown()


class Screen:
    def __init__(self, console, page, wanted):
        self.page, self.frames, self.first_seen = page, 0, {}
        self._wanted = wanted
        address = f"{console.url.replace('http', 'ws')}/socket.io/?EIO=4&transport=websocket"
        options = {"cookie": console.cookie, "skip_utf8_validation": True, "enable_multithread": False}
        self.socket = websocket.create_connection(address, **options)
        self.socket.recv()
        self.socket.send(CONNECT + json.dumps({"page": page}))

    def listen(self):
        while True:
            _, packet = self.socket.recv_data()
            assert not packet.startswith(REFUSED), (self.page, packet)
            if packet == PING:
                self.socket.send(PONG)
            elif packet.startswith(FRAME):
                self.frames += 1
                moment = now()
                for text in self._wanted.findall(packet) if self._wanted else ():
                    self.first_seen.setdefault(text.decode(), moment)


def _cookie(reply):
    return "; ".join(each.partition(";")[0] for each in reply.headers.getlist("Set-Cookie"))
