"""A shop's webhook receiver on loopback, which checks every request with the standardwebhooks library."""

import json
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

import pytest
from gevent.pool import Pool
from gevent.pywsgi import WSGIServer
from standardwebhooks.webhooks import Webhook

from tests.support.programs import free_port
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.runtime.services import WEBHOOKS_CHANGED
from webapp.webhooks import endpoints


@dataclass
class Request:
    target: str
    headers: dict
    body: bytes
    at: float
    status: int | None = None

    @property
    def json(self):
        return json.loads(self.body)


class _Server(WSGIServer):
    def handle(self, connection, address):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().handle(connection, address)

    def wrap_socket_and_handle(self, connection, address):
        with suppress(OSError):  # a client that refuses our certificate
            super().wrap_socket_and_handle(connection, address)


class Receiver:
    """`answer(request)` gives a status, or (status, headers), or (status, headers, chunks of the body)."""

    def __init__(self, tls=None):
        self.port, self._options = free_port(), {"ssl_context": tls} if tls else {}
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook"
        self.secret = self.id = None
        self.requests = []
        self.answer = lambda request: 204
        self.start()

    def start(self):
        self._server = _Server(
            ("127.0.0.1", self.port), self._serve, backlog=128, spawn=Pool(), log=None, **self._options
        )
        self._server.start()

    def stop(self):
        self._server.stop(timeout=0)

    def subscribe(self, shop, *types, url=None):
        endpoint = shop.database.write(lambda tx: endpoints.add(tx, TESTER, url or self.url, types))
        self.secret, self.id = endpoint.secret, endpoint.id
        shop.services.broadcast.send(WEBHOOKS_CHANGED)
        return self

    def accepted(self):
        """The events that got a 2xx, in the order of arrival."""
        return [request.json for request in self.requests if request.status and request.status < 300]

    def until(self, count, within=60):
        eventually(lambda: sum((each.status or 300) < 300 for each in self.requests) >= count, within)
        self.verify_all()
        return self.accepted()

    def verify_all(self):
        for request in self.requests:
            Webhook(self.secret).verify(request.body, request.headers)

    def _serve(self, environ, start_response):
        headers = {k[5:].lower().replace("_", "-"): v for k, v in environ.items() if k.startswith("HTTP_")}
        target = f"{environ['PATH_INFO']}?{environ['QUERY_STRING']}".rstrip("?")
        request = Request(target, headers, environ["wsgi.input"].read(), time.time())
        self.requests.append(request)
        answer = self.answer(request)
        request.status, *rest = answer if isinstance(answer, tuple) else (answer, {})
        start_response(f"{request.status} {HTTPStatus(request.status).phrase}", list(rest[0].items()))
        return rest[1] if rest[1:] else [b""]


@pytest.fixture
def new_receiver():
    started = []

    def start(tls=None):
        started.append(Receiver(tls))
        return started[-1]

    yield start
    for receiver in started:
        receiver.stop()


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()
