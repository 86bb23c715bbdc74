"""Gathers the checker's evidence: webhooks as they arrive, and the gateway's and the API's final word."""

import json
import socket
import time
from datetime import datetime

from gevent.pywsgi import WSGIServer
from standardwebhooks.webhooks import Webhook as Verifier

from chaos.checker import Entry, Final, Webhook

TYPES = ("order.paid", "order.confirmed", "order.closed", "order.reopened", "payment.refunded")


class _Server(WSGIServer):
    def handle(self, connection, address):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().handle(connection, address)


class Witnesses:
    def __init__(self, rig, evidence):
        self.deliveries = 0
        self._rig, self._evidence = rig, evidence
        self._told_to_close_at = {}
        rig.gateway.before = self._note_call
        server = _Server(("127.0.0.1", 0), self._receive, backlog=1024, log=None)
        server.start()
        rig.callback(server.stop, timeout=0)
        url = f"http://127.0.0.1:{server.server_port}/"
        added = rig.command("webhook", "add", url, *(f"--event={type}" for type in TYPES))
        assert added.returncode == 0, added.stderr
        self._verifier = Verifier(added.stdout.strip())

    def _note_call(self, path, reference):
        if path == "/close":
            self._told_to_close_at.setdefault(reference, time.time())

    def _receive(self, environ, start_response):
        names = ("id", "timestamp", "signature")
        headers = {f"webhook-{name}": environ[f"HTTP_WEBHOOK_{name.upper()}"] for name in names}
        body = environ["wsgi.input"].read()
        self._verifier.verify(body, headers)
        event = json.loads(body)
        at, data = datetime.fromisoformat(event["timestamp"]).timestamp(), event["data"]
        self._evidence.webhooks[data["number"]].add(
            Webhook(event["id"], event["type"], at, data.get("closed_by"))
        )
        self.deliveries += 1
        start_response("200 OK", [("Content-Length", "0")])
        return []

    def testify(self):
        rig, evidence = self._rig, self._evidence
        for reference, payment in rig.gateway.payments.items():
            taken, told_at = payment.amount * (payment.state == "paid"), self._told_to_close_at.get(reference)
            evidence.books[reference] = Entry(payment.state, taken, payment.refunded, told_at)
        for order in all_orders(rig):
            final = Final(order["status"], order["received"], order["refunded"], tuple(order["stuck"]))
            evidence.orders[order["number"]] = final
        evidence.stock = {sku: rig.read(f"/stock/{sku}") for sku in evidence.stocked}


def all_orders(rig):
    cursor = ""
    while cursor is not None:
        page = rig.read(f"/orders?limit=1000&cursor={cursor}")
        yield from page["orders"]
        cursor = page["next_cursor"]
