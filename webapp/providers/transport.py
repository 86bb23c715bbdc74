"""HTTP to one provider: kept-alive connections, a total deadline, bounded replies, no redirects.

Built on http.client, which takes less CPU per call than the libraries above it, and lets us tell a
connection that went stale from a provider that failed.
"""

import ssl
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from urllib.parse import urlsplit

import gevent

from webapp.providers.protocol import NoAnswer, Unavailable
from webapp.providers.settings import CommonSettings

LARGEST_REPLY = 1 << 20
# A firewall or NAT may drop a quiet connection without a word, and using it would then time out.
_LONGEST_IDLE_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: HTTPMessage
    body: bytes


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
        url = urlsplit(settings.url)
        self._address = url.netloc
        self._base_path = url.path.rstrip("/")
        self._tls = ssl.create_default_context() if url.scheme == "https" else None
        self._timeout = settings.timeout_seconds
        self._most_idle = settings.pool
        self._idle: deque[tuple[HTTPConnection, float]] = deque()  # with the time of last use, oldest first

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
        request = (method, target, {"User-Agent": "Orderwatch", **headers}, body)
        try:
            if kept := self._kept_connection():
                try:
                    response = self._exchange(kept, *request)
                    if response.status != 408:  # some servers' farewell to an idle connection
                        return response
                except (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
                    pass  # the server had closed it, which says nothing of its health
            return self._exchange(self._new_connection(), *request)
        except OSError as error:
            raise Unavailable(
                f"could not reach the provider: {error.strerror or 'connection lost'}"
            ) from None
        except (HTTPException, ValueError) as error:
            raise Unavailable(f"the provider's reply is not valid HTTP ({type(error).__name__})") from None

    def _new_connection(self) -> HTTPConnection:
        return (
            HTTPSConnection(self._address, context=self._tls) if self._tls else HTTPConnection(self._address)
        )

    def _kept_connection(self) -> HTTPConnection | None:
        too_old = time.monotonic() - _LONGEST_IDLE_SECONDS
        while self._idle and self._idle[0][1] < too_old:
            self._idle.popleft()[0].close()
        return self._idle.pop()[0] if self._idle else None

    def _exchange(
        self,
        connection: HTTPConnection,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None,
    ) -> Response:
        reusable = False
        try:
            connection.request(method, path, body, headers)
            with connection.getresponse() as reply:
                content = reply.read(LARGEST_REPLY + 1)
                if len(content) > LARGEST_REPLY:
                    raise NoAnswer("the provider's reply is too large")
                if reply.length:
                    raise Unavailable("the provider's reply was cut short")
                reusable = not reply.will_close
                return Response(reply.status, reply.headers, content)
        finally:
            if reusable and len(self._idle) < self._most_idle:
                self._idle.append((connection, time.monotonic()))
            else:
                connection.close()
