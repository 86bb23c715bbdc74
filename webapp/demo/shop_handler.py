"""The simulated shop's endpoint: it answers the question before closing, as docs/connect.md describes."""

import json
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from gevent.pool import Pool
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from webapp.demo.gateway import PromptServer, signature_headers
from webapp.demo.shop_table import CANCELLED, PAID, UNPAID, ShopTable

MOVES = {
    "order.closed": (UNPAID, CANCELLED),
    "order.reopened": (CANCELLED, UNPAID),
    "order.paid": (UNPAID, PAID),
}


class ShopHandler:
    def __init__(self, table: ShopTable, connect: Callable[[str], str]) -> None:
        """`connect` makes a URL the asking endpoint, unless it is already, and returns its secret."""
        self._table, self._connect = table, connect
        self._server = PromptServer(("127.0.0.1", 0), self, backlog=1024, spawn=Pool(), log=None)
        self._server.start()
        self.url = f"http://127.0.0.1:{self._server.server_port}/orderwatch"
        self.connect()

    def connect(self) -> None:
        self._signer = Webhook(self._connect(self.url))

    def stop(self) -> None:
        self._server.stop(timeout=0)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        headers = signature_headers(environ)
        try:
            event = self._signer.verify(environ["wsgi.input"].read(), headers)
        except (WebhookVerificationError, ValueError):
            status, answer = "401 Unauthorized", {}
        else:
            status, answer = "200 OK", self._handle(event, headers["webhook-id"])
        body = json.dumps(answer).encode()
        start_response(status, [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
        return [body]

    def _handle(self, event: Any, message_id: str) -> dict[str, Any]:
        if event["type"] == "order.close_proposed":
            answer = self._answer(event["data"]["number"])
            self._table.note_answer(event["data"]["number"], answer["state"])
            return answer
        if event["type"] in MOVES and self._table.is_news(message_id):
            self._table.move(event["data"]["number"], *MOVES[event["type"]])
        return {}

    def _answer(self, number: str) -> dict[str, Any]:
        row = self._table.get(number)
        if row and row.status == PAID:
            return {"state": "paid"} | ({"reference": row.receipt, "separate": True} if row.receipt else {})
        until = row and row.status == UNPAID and row.promised_until
        if until and datetime.fromisoformat(until) > datetime.now(UTC):
            return {"state": "open", "deadline": until}
        self._table.move(number, UNPAID, CANCELLED)
        return {"state": "closed"}
