"""A simulated payment provider that speaks the gateway protocol, keeps its own books, and fails on request.

It shares no code with the rest of Orderwatch, so that its books are independent evidence.
"""

import csv
import io
import json
import secrets
import socket
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import gevent
from babel.numbers import get_currency_precision
from gevent.pool import Pool
from gevent.pywsgi import WSGIServer
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

Headers = dict[str, str]
Response = tuple[int, Headers, bytes]

_JSON = {"Content-Type": "application/json"}
_FAULTS: dict[str, Response] = {
    "down": (503, {}, b"down for maintenance"),
    "rate_limited": (429, {"Retry-After": "1"}, b"slow down"),
    "nonsense": (200, {"Content-Type": "text/html"}, b"<h1>It works!</h1>"),
}


@dataclass(slots=True)
class Payment:
    reference: str
    amount: int
    currency: str
    state: str = "open"
    transaction_id: str | None = None
    paid_at: datetime | None = None
    refunded: int = 0  # pending refunds included


@dataclass(slots=True)
class Refund:
    reference: str
    amount: int
    state: str
    at: datetime = field(default_factory=lambda: datetime.now(UTC))


class Call(NamedTuple):
    at: float  # Unix time
    path: str
    reference: str


class SimulatedGateway:
    """A WSGI app. Read the books, and set the faults, through its attributes at any time."""

    def __init__(self, secret: str) -> None:
        self.secret = secret
        self.url = ""
        self._signer = Webhook(secret)
        self._server: PromptServer | None = None

        self.payments: dict[str, Payment] = {}  # by reference
        self.refunds: dict[str, Refund] = {}  # by refund id
        self.calls: Counter[str] = Counter()  # every request, by path
        self.log: deque[Call] = deque(maxlen=10_000)  # the latest calls that were verified and served
        self.bad_signatures = 0

        self.latency = 0.0  # seconds
        self.fault: Literal["down", "hanging", "nonsense", "rate_limited"] | None = None
        self.canned: Response | None = None  # sent in place of every reply
        self.unanswered: set[str] = set()  # references for which it is always down
        self.refuse_close = False
        self.refund_outcome: Literal["succeeded", "pending", "failed"] = "succeeded"
        # Runs with the path and the reference just before a call is served.
        self.before: Callable[[str, str], object] = lambda path, reference: None

    def start(self, port: int = 0) -> str:
        self._server = PromptServer(("127.0.0.1", port), self, backlog=1024, spawn=Pool(), log=None)
        self._server.start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        return self.url

    def stop(self) -> None:
        """Drop every connection. The books stay, for a later `start`."""
        if self._server:
            self._server.stop(timeout=0)
            self._server = None

    def open(self, reference: str, amount: int, currency: str) -> Payment:
        self.payments[reference] = Payment(reference, amount, currency)
        return self.payments[reference]

    def pay(self, reference: str, amount: int | None = None, currency: str | None = None) -> bool:
        """The buyer pays. False, and no money is taken, if the payment is already closed or paid."""
        payment = self.payments[reference]
        if payment.state not in {"open", "processing"}:
            return False
        payment.amount = payment.amount if amount is None else amount
        payment.currency = currency or payment.currency
        self.set_state(reference, "paid")
        return True

    def set_state(self, reference: str, state: str) -> None:
        """Force any state: "paid" after "closed" is how late money is made."""
        payment = self.payments[reference]
        payment.state = state
        if state == "paid" and not payment.transaction_id:
            payment.transaction_id = f"txn_{secrets.token_hex(10)}"
            payment.paid_at = datetime.now(UTC)

    def refund_in_dashboard(self, reference: str, amount: int) -> str:
        """The merchant gives money back at the provider, and nobody tells Orderwatch."""
        refund_id = f"re_{secrets.token_hex(10)}"
        self._refund(reference, refund_id, amount, self.payments[reference].currency)
        return refund_id

    def settle_refund(self, refund_id: str, state: str) -> None:
        """End a pending refund as "succeeded" or "failed"."""
        refund = self.refunds[refund_id]
        if state == "failed" and refund.state != "failed":
            self.payments[refund.reference].refunded -= refund.amount
        refund.state = state

    def callback(self, reference: str) -> tuple[Headers, bytes]:
        """A signed callback with the payment's present state, to deliver now, later or twice."""
        body = json.dumps({"reference": reference, **self._status(reference)}).encode()
        message_id, now = f"msg_{secrets.token_hex(12)}", datetime.now(UTC)
        return {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }, body

    def statement(self, day: date, zone: tzinfo = UTC) -> bytes:
        """The payments and refunds of that day, as the CSV that a shop would upload."""
        file = io.StringIO()
        rows = csv.writer(file)
        rows.writerow(["time", "kind", "reference", "transaction_id", "amount", "currency"])
        for at, payment, refund_id, amount in self.movements():
            if (at := at.astimezone(zone)).date() == day:
                sum = Decimal(amount).scaleb(-get_currency_precision(payment.currency))
                kind = "refund" if refund_id else "payment"
                rows.writerow(
                    [at.isoformat(), kind, payment.reference, payment.transaction_id, sum, payment.currency]
                )
        return file.getvalue().encode()

    def movements(self) -> list[tuple[datetime, Payment, str, int]]:
        """All money that has come or gone, oldest first: when, its payment, its refund's id, and how much."""
        came = [(it.paid_at, it, "", it.amount) for it in self.payments.values() if it.paid_at]
        done = {id: it for id, it in self.refunds.items() if it.state == "succeeded"}
        went = [(it.at, self.payments[it.reference], id, it.amount) for id, it in done.items()]
        return sorted(came + went, key=lambda movement: movement[0])

    def notify(self, reference: str, callback_url: str) -> int:
        """Deliver a callback once, over plain HTTP. Returns the reply's status, or 0 if none came."""
        headers, body = self.callback(reference)
        url = urlsplit(callback_url)
        with suppress(OSError, HTTPException), closing(HTTPConnection(url.netloc, timeout=10)) as connection:
            connection.request("POST", url.path, body, headers)
            return connection.getresponse().status
        return 0

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        body = environ["wsgi.input"].read()
        self.calls[environ["PATH_INFO"]] += 1
        if self.latency:
            gevent.sleep(self.latency)
        while self.fault == "hanging":
            gevent.sleep(0.05)
        status, headers, reply = self.canned or _FAULTS.get(self.fault or "") or self._respond(environ, body)
        headers = {**headers, "Content-Length": str(len(reply))}
        start_response(f"{status} {HTTPStatus(status).phrase}", list(headers.items()))
        return [reply]

    def _respond(self, environ: dict[str, Any], body: bytes) -> Response:
        path = environ["PATH_INFO"]
        if environ["REQUEST_METHOD"] != "POST" or path not in {"/query", "/close", "/refund"}:
            return 404, {}, b"no such call"
        try:
            request = self._signer.verify(body, signature_headers(environ))
        except WebhookVerificationError:
            self.bad_signatures += 1
            return 401, {}, b"bad signature"
        reference = request["reference"]
        if reference in self.unanswered:
            return _FAULTS["down"]
        self._begin(path, reference)
        if path == "/refund":
            refund = self._refund(reference, request["refund_id"], request["amount"], request["currency"])
            return 200, _JSON, json.dumps({"state": refund.state}).encode()
        if path == "/close":
            self._close(reference)
        return 200, _JSON, json.dumps(self._status(reference)).encode()

    def _begin(self, path: str, reference: str) -> None:
        self.log.append(Call(time.time(), path, reference))
        self.before(path, reference)

    def _status(self, reference: str) -> dict[str, object]:
        payment = self.payments.get(reference)
        if not payment or payment.state != "paid":
            return {"state": payment.state if payment else "not_found"}
        return {
            "state": "paid",
            "amount": payment.amount,
            "currency": payment.currency,
            "transaction_id": payment.transaction_id,
            "paid_at": payment.paid_at and payment.paid_at.isoformat(),
            "refunded": payment.refunded and payment.refunded - self._pending(reference),
        }

    def _pending(self, reference: str) -> int:
        return sum(
            r.amount for r in self.refunds.values() if (r.reference, r.state) == (reference, "pending")
        )

    def _close(self, reference: str) -> bool:
        payment = self.payments.get(reference)
        if not payment or payment.state != "open" or self.refuse_close:
            return False
        payment.state = "closed"
        return True

    def _refund(self, reference: str, refund_id: str, amount: int, currency: str) -> Refund:
        if refund_id not in self.refunds:
            refund = self.refunds[refund_id] = Refund(reference, amount, "failed")
            payment = self.payments.get(reference)
            if payment and self.refund_outcome != "failed" and _can_refund(payment, amount, currency):
                refund.state = self.refund_outcome
                payment.refunded += amount
        return self.refunds[refund_id]


def signature_headers(environ: dict[str, Any]) -> Headers:
    names = ("id", "timestamp", "signature")
    return {f"webhook-{name}": environ.get(f"HTTP_WEBHOOK_{name.upper()}", "") for name in names}


def _can_refund(payment: Payment, amount: int, currency: str) -> bool:
    same_currency = currency.upper() == payment.currency.upper()
    return payment.state == "paid" and same_currency and 0 < amount <= payment.amount - payment.refunded


class PromptServer(WSGIServer):
    def handle(self, sock: Any, address: Any) -> None:
        # Without this, each kept-alive reply waits some 40 ms for a delayed acknowledgement.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().handle(sock, address)
