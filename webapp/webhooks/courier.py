"""Posting one event to one endpoint, signed as Standard Webhooks says."""

import base64
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

import gevent
from pydantic_core import to_json
from standardwebhooks.webhooks import Webhook

from webapp.clock import SECOND, Duration, from_datetime, host_now, to_datetime
from webapp.http_client import Connections
from webapp.orders.history import Event
from webapp.orders.model import Actor
from webapp.store.database import Database
from webapp.webhooks import addresses, endpoints
from webapp.webhooks.endpoints import Endpoint

AT_ONCE = 16
TIMEOUT_SECONDS = 15.0
LARGEST_REPLY = 64 * 1024


class Result(NamedTuple):
    """A reply's body is never kept: it would let whoever adds an endpoint read the private network."""

    status: int | None
    error: str | None = None
    retry_after: Duration | None = None


class Courier:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        url = urlsplit(endpoint.url)
        self._connections = Connections(endpoint.url, AT_ONCE, LARGEST_REPLY, addresses.dial)
        self._target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        self._headers = {"Content-Type": "application/json"}
        if url.username is not None:
            credentials = unquote_to_bytes(f"{url.username}:{url.password or ''}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"

    def post(self, event: Event) -> Result:
        body = to_json(event.as_json())
        headers = self._headers | self._sign(event, body)
        try:
            with gevent.Timeout(TIMEOUT_SECONDS, TimeoutError(0, f"no answer within {TIMEOUT_SECONDS:g} s")):
                reply = self._connections.send("POST", self._target, headers, body)
        except OSError as error:
            return Result(None, error.strerror or "connection lost")
        except (HTTPException, ValueError):
            return Result(None, "the reply is not valid HTTP")
        if 200 <= reply.status < 300:
            return Result(reply.status)
        hint = " (redirects are not followed)" if 300 <= reply.status < 400 else ""
        return Result(reply.status, f"HTTP {reply.status}{hint}", _wait(reply.headers.get("Retry-After", "")))

    def close(self) -> None:
        self._connections.close()

    def _sign(self, event: Event, body: bytes) -> dict[str, str]:
        now = host_now()
        # The time tells apart two events that got the same id, before and after a backup was restored.
        id = f"msg_{self.endpoint.tag}_{event.id}_{event.at:x}"
        signatures = (Webhook(key).sign(id, to_datetime(now), body) for key in self.endpoint.secrets_at(now))
        return {
            "webhook-id": id,
            "webhook-timestamp": str(now // SECOND),
            "webhook-signature": " ".join(signatures),
        }


def send_test(database: Database, actor: Actor, endpoint_id: int) -> Result:
    """One try, now. The event is not stored, so it reaches no other endpoint and no reader of the feed."""
    with database.read() as tx:
        endpoint = endpoints.get(tx, endpoint_id)
    database.write(lambda tx: endpoints.note(tx, actor, "tested", endpoint))
    with closing(Courier(endpoint)) as courier:
        return courier.post(Event(0, None, "webhook.test", host_now(), actor, None, None, None, {}))


def _wait(retry_after: str) -> Duration | None:
    with suppress(ValueError):
        return max(int(retry_after), 0) * SECOND
    with suppress(ValueError, TypeError, OverflowError):  # TypeError: a date without a zone
        return max(from_datetime(parsedate_to_datetime(retry_after)) - host_now(), 0)
    return None
