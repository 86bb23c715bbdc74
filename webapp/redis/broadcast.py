"""Telling every instance that something has changed. A message carries no data: listeners go and look."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Callable

import gevent
from gevent.event import Event
from gevent.pool import Group

from webapp.redis.link import RETRY_SECONDS, Link
from webapp.redis.node import Node, Unavailable
from webapp.redis.outage import Outage
from webapp.redis.subscription import PerNode, Subscription

log = logging.getLogger(__name__)

GAP_SECONDS = 0.05


class Broadcast:
    def __init__(self, link: Link, channel: str = "bell") -> None:
        self._link = link
        # Pub/sub ignores the database number, which may be all that keeps two shops apart.
        self._channel = link.key(channel, str(link.db))
        self._name = secrets.token_hex(6).encode()
        self._listeners: dict[str, list[Callable[[], None]]] = defaultdict(list)
        self._unsent: dict[str, Event] = {}
        self._senders = Group()
        self._receiver = PerNode(link, self._home, self._receive)
        self._started = False
        self._has_subscribed = False
        self._outage = Outage("Other instances cannot be told of changes")

    def start(self) -> None:
        if self._link.address and not self._started:
            self._started = True
            self._receiver.start()

    def stop(self) -> None:
        self._started = False
        self._receiver.stop()
        self._senders.kill()
        self._unsent.clear()

    def listen(self, topic: str, callback: Callable[[], None]) -> None:
        """The callback must not block. It is also called after a gap in which one may have been missed."""
        self._listeners[topic].append(callback)

    def send(self, topic: str) -> None:
        self._tell(topic)
        if self._started:
            if topic not in self._unsent:
                self._unsent[topic] = Event()
                self._senders.spawn(self._keep_sending, topic, self._unsent[topic])
            self._unsent[topic].set()

    def _tell(self, topic: str) -> None:
        for callback in self._listeners.get(topic, ()):
            try:
                callback()
            except Exception:
                log.exception("A listener for %s failed", topic)

    def _keep_sending(self, topic: str, unsent: Event) -> None:
        while True:
            unsent.wait()
            unsent.clear()
            try:
                self._link.run(self._channel, ("PUBLISH", self._channel, self._name + b" " + topic.encode()))
            except Unavailable as error:
                if self._link.reachable:
                    self._outage.met(error)
                unsent.set()
                gevent.sleep(RETRY_SECONDS)
            else:
                self._outage.over()
                gevent.sleep(GAP_SECONDS)

    def _home(self) -> list[Node]:
        return [self._link.node_for(self._channel)] if self._link.primaries() else []

    def _receive(self, node: Node) -> None:
        Subscription(node, self._channel, self._hear).run(self._catch_up)

    def _catch_up(self) -> None:
        if self._has_subscribed:
            for topic in list(self._listeners):
                self._tell(topic)
        self._has_subscribed = True

    def _hear(self, messages: list[bytes]) -> None:
        heard = (message.partition(b" ") for message in messages)
        for topic in {topic for sender, _, topic in heard if sender != self._name}:
            self._tell(topic.decode(errors="replace"))
