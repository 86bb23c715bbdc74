"""The shop's webhook endpoint, which takes the question and the events, and fails on request."""

import itertools
import json
import socket
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime

import gevent
from gevent.event import AsyncResult
from gevent.pool import Pool
from gevent.pywsgi import WSGIHandler
from standardwebhooks.webhooks import Webhook as Verifier
from standardwebhooks.webhooks import WebhookVerificationError

from chaos.checker import Webhook
from webapp.demo.gateway import PromptServer

TYPES = ("order.paid", "order.confirmed", "order.closed", "order.reopened", "payment.refunded")
OK = "200 OK"
NONSENSE = (
    (OK, b"<h1>It works!</h1>"),
    ("204 No Content", b""),
    (OK, b'{"state": "cancelled"}'),
    (OK, b'{"state": "open"}'),
    (OK, b'{"state": "open", "deadline": "2020-01-01T00:00:00Z"}'),
    (OK, b'["closed"]'),
    ("500 Internal Server Error", b'{"state": "closed"}'),
)


class _Handler(WSGIHandler):
    def get_environ(self):
        return super().get_environ() | {"socket": self.socket}


class Endpoint:
    def __init__(self, shop, webhooks):
        self.fault = None  # or "hanging", "lost replies" or "nonsense"
        self.deliveries = 0
        self.answers = Counter()
        self._shop, self._webhooks = shop, webhooks
        self._nonsense = itertools.cycle(itertools.product(NONSENSE, (True, False)))
        self._held_back = {}

    def connect(self, rig, asks):
        self._socket = _bind(0)
        self._port = self._socket.getsockname()[1]
        options = [f"--event={type}" for type in TYPES] + ["--ask"] * asks
        added = rig.command("webhook", "add", f"http://127.0.0.1:{self._port}/", *options)
        assert added.returncode == 0, added.stderr
        self._verifier = Verifier(added.stdout.strip())
        self._listen()
        rig.callback(lambda: self._server.stop(timeout=0))

    @contextmanager
    def down(self):
        """Connections are cut, and new ones refused. The port stays bound, so that nobody else gets it."""
        self._server.close()
        self._socket = _bind(self._port)
        self._server.pool.kill()
        try:
            yield
        finally:
            self._listen()

    @contextmanager
    def holding_back_its_answer(self, number, then_lose_it):
        lost = self._held_back[number] = AsyncResult()
        try:
            yield
        finally:
            del self._held_back[number]
            lost.set(then_lose_it)

    def _listen(self):
        self._socket.listen(1024)
        self._server = PromptServer(self._socket, self._serve, spawn=Pool(), handler_class=_Handler, log=None)
        self._server.start()

    def _serve(self, environ, start_response):
        names = ("id", "timestamp", "signature")
        headers = {f"webhook-{name}": environ[f"HTTP_WEBHOOK_{name.upper()}"] for name in names}
        try:
            message = self._verifier.verify(environ["wsgi.input"].read(), headers)
        except WebhookVerificationError:
            start_response("401 Unauthorized", [("Content-Length", "0")])
            return []
        while self.fault == "hanging":  # it does the work afterwards, even if the caller has given up
            gevent.sleep(0.05)
        lost = self.fault == "lost replies"
        if message["type"] == "order.close_proposed":
            status, body = self._answer(message["data"])
            if held_back := self._held_back.get(message["data"]["number"]):
                lost |= held_back.get()
        else:
            status, body = self._follow(message)
        if lost:
            with suppress(OSError):
                environ["socket"].shutdown(socket.SHUT_RDWR)
        start_response(status, [("Content-Length", str(len(body)))])
        return [body]

    def _answer(self, question):
        if self.fault == "nonsense":
            reply, does_the_work = next(self._nonsense)
            if does_the_work:
                self._shop.answer(question)
            self.answers["nonsense"] += 1
            return reply
        answer = self._shop.answer(question)
        self.answers[answer["state"] if answer else "outdated"] += 1
        return (OK, json.dumps(answer).encode()) if answer else ("409 Conflict", b"")

    def _follow(self, event):
        at, data = datetime.fromisoformat(event["timestamp"]).timestamp(), event["data"]
        self._webhooks[data["number"]].add(Webhook(event["id"], event["type"], at, data.get("closed_by")))
        self._shop.follow(event["type"], data)
        self.deliveries += 1
        return OK, b""


def _bind(port):
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.bind(("127.0.0.1", port))
    return bound
