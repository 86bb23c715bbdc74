"""Posting one event to one endpoint, signed as Standard Webhooks says."""

import base64
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

import gevent
from pydantic_core import to_json
from standardwebhooks.webhooks import Webhook

from webapp.clock import SECOND, Duration, from_datetime, host_now, to_datetime
from webapp.http_client import Connections, NotConnected, Response
from webapp.orders.model import Actor
from webapp.queries.history import Event
from webapp.store.database import Database
from webapp.webhooks import addresses, endpoints
from webapp.webhooks.endpoints import Endpoint

AT_ONCE = 16
TIMEOUT_SECONDS = 15.0
LARGEST_REPLY = 64 * 1024
_signer = lru_cache(64)(Webhook)


class Result(NamedTuple):
    """A reply's body is never kept: it would let whoever adds an endpoint read the private network."""

    status: int | None
    error: str | None = None
    retry_after: Duration | None = None


class NoReply(Exception):
    def __init__(self, cause: str, *, may_have_arrived: bool) -> None:
        super().__init__(cause)
        self.may_have_arrived = may_have_arrived


class WebhookClient:
    def __init__(self, endpoint: Endpoint, at_once: int = AT_ONCE) -> None:
        self.endpoint = endpoint
        url = urlsplit(endpoint.url)
        self._connections = Connections(endpoint.url, at_once, LARGEST_REPLY, addresses.dial)
        self._target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        self._headers = {"Content-Type": "application/json"}
        if url.username is not None:
            credentials = unquote_to_bytes(f"{url.username}:{url.password or ''}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"

    def post(self, event: Event) -> Result:
        try:
            # The time tells apart two events that got the same id, before and after a backup was restored.
            reply = self.send(f"{event.id}_{event.at:x}", to_json(event.as_json()), TIMEOUT_SECONDS)
        except NoReply as error:
            return Result(None, str(error))
        if 200 <= reply.status < 300:
            return Result(reply.status)
        hint = " (redirects are not followed)" if 300 <= reply.status < 400 else ""
        return Result(reply.status, f"HTTP {reply.status}{hint}", _wait(reply.headers.get("retry-after", "")))

    def send(self, message_id: str, body: bytes, seconds: float) -> Response:
        headers = self._headers | self._sign(f"msg_{self.endpoint.tag}_{message_id}", body)
        with _within(seconds):
            return self._connections.send("POST", self._target, headers, body)

    def reach(self, seconds: float) -> None:
        """Connect, and send nothing yet."""
        with _within(seconds):
            self._connections.reach()

    def is_connected(self) -> bool:
        return self._connections.is_connected()

    def close(self) -> None:
        self._connections.close()

    def _sign(self, id: str, body: bytes) -> dict[str, str]:
        now = host_now()
        signatures = (_signer(key).sign(id, to_datetime(now), body) for key in self.endpoint.secrets_at(now))
        return {
            "webhook-id": id,
            "webhook-timestamp": str(now // SECOND),
            "webhook-signature": " ".join(signatures),
        }


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    try:
        with gevent.Timeout(seconds, TimeoutError(0, f"no answer within {seconds:g} s")):
            yield
    except OSError as error:
        sent = not isinstance(error, NotConnected)
        raise NoReply(error.strerror or "connection lost", may_have_arrived=sent) from error
    except ValueError as error:
        raise NoReply("the reply is not valid HTTP", may_have_arrived=True) from error


def send_test(database: Database, actor: Actor, endpoint_id: int) -> Result:
    """One try, now. The event is not stored, so it reaches no other endpoint and no reader of the feed."""
    with database.read() as tx:
        endpoint = endpoints.get(tx, endpoint_id)
    database.write(lambda tx: endpoints.note(tx, actor, "tested", endpoint))
    with closing(WebhookClient(endpoint)) as client:
        return client.post(Event(0, None, "webhook.test", host_now(), actor, None, None, None, {}))


def _wait(retry_after: str) -> Duration | None:
    with suppress(ValueError):
        return max(int(retry_after), 0) * SECOND
    with suppress(ValueError, TypeError, OverflowError):  # TypeError: a date without a zone
        return max(from_datetime(parsedate_to_datetime(retry_after)) - host_now(), 0)
    return None
