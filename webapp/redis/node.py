"""One Redis server: pipelined commands, and refusing at once while it is down."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import hiredis
from redis.connection import AbstractConnection, Connection, SSLConnection, UnixDomainSocketConnection
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError, ResponseError

from webapp.redis.address import Login, Server, Tls

log = logging.getLogger(__name__)

Command: TypeAlias = tuple[str | bytes | int | float, ...]

TIMEOUT_SECONDS = 0.5
# A host name that cannot be encoded raises UnicodeError.
FAILURES = (RedisError, OSError, UnicodeError)


class Unavailable(Exception):
    """Redis is absent, frozen or refusing. The text holds no password."""


class Node:
    def __init__(
        self, server_address: Server, db: int, login: Login, tls: Tls | None, on_failure: Callable[[], None]
    ) -> None:
        self.server_address = server_address
        self.failure: str | None = None
        self._db = db
        self._login = login
        self._tls = tls
        self._on_failure = on_failure
        self._idle: list[AbstractConnection] = []

    def connection(self) -> AbstractConnection:
        """A new connection. It never retries, so that every gap is seen."""
        options: dict[str, Any] = {
            "db": self._db,
            "username": self._login.username,
            "password": self._login.password,
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "protocol": 2,
            "driver_info": None,
        }
        kind: Callable[..., AbstractConnection] = Connection
        if self.server_address.port is None:
            kind = UnixDomainSocketConnection
            options["path"] = self.server_address.host
        else:
            options |= self.server_address._asdict()
        if tls := self._tls:
            kind = SSLConnection
            options |= {
                "ssl_ca_certs": tls.ca_certs,
                "ssl_certfile": tls.certfile,
                "ssl_keyfile": tls.keyfile,
                "ssl_cert_reqs": "required" if tls.verify else "none",
                "ssl_check_hostname": tls.check_hostname,
            }
        return kind(**options)

    def run(self, *commands: Command) -> list[Any]:
        """One round trip. A command that the server refuses has a ResponseError as its reply."""
        if self.failure:
            raise Unavailable(self.failure)
        return self._exchange(commands)

    def probe(self) -> None:
        """See whether the server is back. Only this waits on a server that is known to be down."""
        try:
            self._exchange([("PING",)])
        except Unavailable:
            return
        if self.failure:
            log.info("Redis at %s answers again", self.server_address)
        self.failure = None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().disconnect()  # type: ignore[no-untyped-call]

    def _exchange(self, commands: Sequence[Command]) -> list[Any]:
        connection = self._idle.pop() if self._idle else self.connection()
        packed = b"".join(map(hiredis.pack_command, commands))  # type: ignore[arg-type]
        try:
            try:
                replies = _round_trip(connection, packed, len(commands))
            except _Stale:
                replies = _round_trip(connection, packed, len(commands))
        except FAILURES as error:
            raise self._fail(error) from None
        self._idle.append(connection)
        return replies

    def _fail(self, error: Exception) -> Unavailable:
        was_up, self.failure = not self.failure, describe(error)
        self.close()
        if was_up:
            log.warning("Redis at %s does not answer: %s", self.server_address, self.failure)
            self._on_failure()
        return Unavailable(self.failure)


class _Stale(Exception):
    """The server had closed an idle connection, which is no outage."""


def _round_trip(connection: AbstractConnection, packed: bytes, count: int) -> list[Any]:
    reused = connection.is_connected
    try:
        connection.send_packed_command([packed])  # type: ignore[no-untyped-call]
        return [_reply(connection) for _ in range(count)]
    except RedisConnectionError:
        if reused:
            raise _Stale from None
        raise


def _reply(connection: AbstractConnection) -> Any:
    try:
        return connection.read_response()
    except ResponseError as refusal:
        return refusal


def describe(error: Exception) -> str:
    # An "unknown command" reply repeats the arguments, even those of AUTH.
    return str(error).partition(", with args beginning")[0] or type(error).__name__


def accepted(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, ResponseError):
            raise Unavailable(f"Redis refused a command: {describe(reply)}")
    return replies


def info_field(info: bytes | ResponseError, name: str) -> str | None:
    """A value from an INFO reply; None where INFO is refused."""
    if isinstance(info, ResponseError):
        return None
    return info.partition(f"\n{name}:".encode())[2].partition(b"\r")[0].decode() or None
