"""Staying subscribed to one channel on one server, and running a job on each server as they come and go."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import gevent
from gevent.event import Event
from redis.connection import AbstractConnection
from redis.exceptions import TimeoutError as RedisTimeoutError

from webapp.redis.link import RETRY_SECONDS, Link
from webapp.redis.node import FAILURES, Node, describe
from webapp.redis.outage import keep_running

QUIET_SECONDS = 4.0
PONG_SECONDS = 1.0
BATCH = 1000


class Subscription:
    """`hear` gets the messages in batches. `live` is set while the server is known to be sending them."""

    def __init__(self, node: Node, channel: bytes, hear: Callable[[list[bytes]], None]) -> None:
        self.live = Event()
        self.failure: str | None = None
        self._node = node
        self._channel = channel
        self._hear = hear

    def run(self, on_subscribed: Callable[[], None] = lambda: None) -> None:
        while True:
            connection = self._node.connection()
            try:
                connection.send_command("SUBSCRIBE", self._channel)  # type: ignore[no-untyped-call]
                connection.read_response()
                self.failure = None
                self.live.set()
                on_subscribed()
                self._read(connection)
            except FAILURES as error:
                self.failure = describe(error)
            finally:
                self.live.clear()
                connection.disconnect()  # type: ignore[no-untyped-call]
            gevent.sleep(RETRY_SECONDS)

    def _read(self, connection: AbstractConnection) -> None:
        while True:
            self._deliver([_next_frame(connection)])  # at once: looking for more takes a turn of the loop
            frames: list[Any] = []
            while len(frames) < BATCH and connection.can_read():
                frames.append(connection.read_response())
            self._deliver(frames)
            if len(frames) == BATCH:
                gevent.sleep(0.001)  # reading from a full buffer never yields

    def _deliver(self, frames: list[Any]) -> None:
        if messages := [frame[2] for frame in frames if frame[0] == b"message"]:
            self._hear(messages)


def _next_frame(connection: AbstractConnection) -> Any:
    try:
        return connection.read_response(timeout=QUIET_SECONDS, disconnect_on_error=False)
    except RedisTimeoutError:
        # A frozen server, or a connection that a firewall dropped, looks just like a quiet one.
        connection.send_command("PING")  # type: ignore[no-untyped-call]
        return connection.read_response(timeout=PONG_SECONDS)


class PerNode:
    """Keeps one greenlet on each of the chosen servers."""

    def __init__(self, link: Link, chosen: Callable[[], Iterable[Node]], job: Callable[[Node], None]) -> None:
        self._link = link
        self._chosen = chosen
        self._job = job
        self._running: dict[Node, gevent.Greenlet[..., None]] = {}

    def start(self) -> None:
        self._link.followers.append(self._follow)
        self._link.open()
        self._follow()

    def stop(self) -> None:
        if self._follow in self._link.followers:
            self._link.followers.remove(self._follow)
        gevent.killall(list(self._running.values()))
        self._running.clear()

    def _follow(self) -> None:
        chosen = set(self._chosen())
        for node in self._running.keys() - chosen:
            self._running.pop(node).kill(block=False)
        for node in chosen - self._running.keys():
            self._running[node] = gevent.spawn(keep_running, partial(self._job, node))
