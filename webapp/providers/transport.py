"""HTTP to one provider, under a total deadline, with every failure as one of the protocol's errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from urllib.parse import urlsplit

import gevent

from webapp.http_client import Connections, Response
from webapp.providers.protocol import NoAnswer, Unavailable
from webapp.providers.settings import CommonSettings

LARGEST_REPLY = 1 << 20


@dataclass(slots=True)
class Exchange:
    method: str
    target: str
    status: int | None = None  # of the reply, if one came


_recorded: ContextVar[list[Exchange] | None] = ContextVar("recorded", default=None)


@contextmanager
def recording() -> Iterator[list[Exchange]]:
    """The requests that this greenlet makes in the block. One call of an adapter can be several."""
    exchanges: list[Exchange] = []
    token = _recorded.set(exchanges)
    try:
        yield exchanges
    finally:
        _recorded.reset(token)


class Refused(NoAnswer):
    """The provider understood one request and turned it down. Its adapter knows what the code implies."""

    def __init__(self, code: str) -> None:
        super().__init__(f"the provider answered {code}")
        self.code = code


def failure(status: int, code: str = "") -> NoAnswer:
    """The error for a reply that says nothing of the payment."""
    account_wide = status >= 500 or status in {401, 408, 429}
    return (Unavailable if account_wide else NoAnswer)(f"the provider answered HTTP {status} {code}".strip())


class Transport:
    def __init__(self, settings: CommonSettings) -> None:
        self._connections = Connections(settings.url, settings.calls_at_once(), LARGEST_REPLY)
        self._base_path = urlsplit(settings.url).path.rstrip("/")
        self._timeout = settings.timeout_seconds

    @contextmanager
    def deadline(self) -> Iterator[None]:
        """One time limit for all the requests in the block, however slowly their bytes come."""
        with gevent.Timeout(self._timeout) as timeout:
            try:
                yield
            except gevent.Timeout as expired:
                if expired is not timeout:
                    raise
                raise Unavailable(f"the provider did not answer within {self._timeout:g} s") from None

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes | None = None) -> Response:
        """Call inside `deadline`, and only with a request that is safe to repeat."""
        target = "/" + (self._base_path + path).removeprefix("/")
        exchange = Exchange(method, target)
        if (recorded := _recorded.get()) is not None:
            recorded.append(exchange)
        try:
            response = self._connections.send(method, target, headers, body)
        except OSError as error:
            raise Unavailable(
                f"could not reach the provider: {error.strerror or 'connection lost'}"
            ) from None
        except ValueError:
            raise Unavailable("the provider's reply is not valid HTTP") from None
        exchange.status = response.status
        if response.too_large:
            raise NoAnswer("the provider's reply is too large")
        if response.cut_short:
            raise Unavailable("the provider's reply was cut short")
        return response
