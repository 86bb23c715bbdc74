"""Hearing keys expire on every server, and proving with a canary key that the events really arrive."""

import secrets
from collections.abc import Mapping
from contextlib import suppress

import gevent
from gevent.event import Event
from redis.exceptions import ResponseError

from webapp.orders.timers import Timer, Trigger
from webapp.redis.link import RETRY_SECONDS, Link
from webapp.redis.node import Node, Unavailable, info_field
from webapp.redis.outage import Outage
from webapp.redis.subscription import PerNode, Subscription
from webapp.timers.health import Health, NodeHealth, Problem, explained
from webapp.timers.wakeup import Wakeup

CANARY_EVERY_SECONDS = 3.0
CANARY_WAIT_SECONDS = 1.0
_FLAGS = "notify-keyspace-events"


class ExpirySubscriber:
    """Events stay on the node that holds the key. Replicas have none, but any may be promoted."""

    def __init__(self, link: Link, wakeups: Mapping[Timer, Wakeup]) -> None:
        self._link = link
        self._wakeups = wakeups
        self._listeners: dict[Node, _Listener] = {}
        self._per_node = PerNode(link, link.nodes, self._listen)

    def start(self) -> None:
        self._per_node.start()

    def stop(self) -> None:
        self._per_node.stop()

    def may_hear(self, node: Node) -> bool:
        listener = self._listeners.get(node)
        return listener is not None and listener.subscription.live.is_set() and listener.heard is not False

    def has_checked_all(self) -> bool:
        return all(node in self._listeners and self._listeners[node].checked for node in self._link.nodes())

    def health(self) -> Health:
        link = self._link
        if not link.address:
            return Health(configured=False, reachable=False)
        nodes = tuple(self._node_health(node) for node in link.nodes())
        if not nodes:
            detail = explained(Problem.UNREACHABLE, link.failure or "Redis has not been found yet")
            return Health(True, False, (), Problem.UNREACHABLE, detail)
        for node in nodes:
            if node.primary and node.problem:
                return Health(True, link.reachable, nodes, node.problem, f"{node.address}: {node.detail}")
        return Health(True, link.reachable, nodes)

    def _node_health(self, node: Node) -> NodeHealth:
        listener, primary = self._listeners.get(node), node in self._link.primaries()
        fault = (Problem.UNREACHABLE, node.failure) if node.failure else listener and listener.fault
        heard = listener.heard if listener and listener.subscription.live.is_set() else None
        return NodeHealth(
            address=str(node.server_address),
            primary=primary,
            reachable=not node.failure,
            events_arrive=(False if fault else heard) if primary else None,
            eviction_policy=listener.eviction_policy if listener else None,
            problem=fault[0] if fault else None,
            detail=explained(*fault) if fault else "",
        )

    def _listen(self, node: Node) -> None:
        listener = self._listeners[node] = _Listener(self._link, node, self._wakeups)
        try:
            listener.run()
        finally:
            if self._listeners.get(node) is listener:
                del self._listeners[node]


class _Listener:
    def __init__(self, link: Link, node: Node, wakeups: Mapping[Timer, Wakeup]) -> None:
        self.subscription = Subscription(node, f"__keyevent@{link.db}__:expired".encode(), self._hear)
        self.heard: bool | None = None  # whether the last canary's event came
        self.fault: tuple[Problem, str] | None = None
        self.eviction_policy: str | None = None
        self.checked = False
        self._link = link
        self._node = node
        self._wakeups = {b"\n" + link.key(timer, ""): wakeup for timer, wakeup in wakeups.items()}
        self._name = secrets.token_hex(6)
        self._canary = b""
        self._announced = Event()
        self._subscribed = Event()
        self._outage = Outage(f"Expiry events do not arrive from Redis at {node.server_address}")

    def run(self) -> None:
        reader = gevent.spawn(self.subscription.run, self._start_afresh)
        try:
            while True:
                had_heard = self.heard
                self._check()
                if had_heard and self.heard is False:
                    # The connection may have died without a word, so try a new one straight away.
                    reader.kill()
                    reader = gevent.spawn(self.subscription.run, self._start_afresh)
                if self._node.failure:
                    gevent.sleep(RETRY_SECONDS)
                else:
                    self._subscribed.wait(CANARY_EVERY_SECONDS)
        finally:
            reader.kill()

    def _start_afresh(self) -> None:
        """The server may have restarted, with events off: what was proved before no longer holds."""
        self.heard = None
        self._subscribed.set()

    def _hear(self, keys: list[bytes]) -> None:
        # One search of the whole batch: which orders they were is the database's business.
        lines = b"\n" + b"\n".join(keys)
        for prefix, wakeup in self._wakeups.items():
            if prefix in lines:
                wakeup.wake(Trigger.EXPIRY_EVENT)
        if self._canary in keys:
            self._announced.set()

    def _check(self) -> None:
        try:
            self.fault = self._find_fault()
        except Unavailable as error:
            self.heard = None
            self.fault = Problem.UNREACHABLE if self._node.failure else Problem.REFUSED, str(error)
        self.checked = True
        if not self.fault:
            self._outage.over()
        elif not self._node.failure:  # the node has logged that
            self._outage.met(explained(*self.fault))

    def _find_fault(self) -> tuple[Problem, str] | None:
        live = self.subscription.live.wait(CANARY_WAIT_SECONDS)
        self._subscribed.clear()
        if not self.heard:
            self._switch_events_on()
        [memory] = self._node.run(("INFO", "memory"))
        self.eviction_policy = info_field(memory, "maxmemory_policy")
        if not live:
            self.heard = None
            return Problem.NOT_SUBSCRIBED, self.subscription.failure or "the subscription has no answer"
        self.heard = self._test_key_is_announced() if self._node in self._link.primaries() else None
        return (Problem.NO_EVENTS, "A test key expired unannounced") if self.heard is False else None

    def _switch_events_on(self) -> None:
        """Add to the flags that other programs rely on. A managed server refuses; the canary decides."""
        [reply] = self._node.run(("CONFIG", "GET", _FLAGS))
        if isinstance(reply, ResponseError) or not reply:
            return
        flags = reply[1].decode()
        if missing := "".join(flag for flag in "Ex" if flag not in flags.replace("A", "x")):
            self._node.run(("CONFIG", "SET", _FLAGS, flags + missing))

    def _test_key_is_announced(self) -> bool:
        key = self._canary = self._link.key_on(self._node, "canary", self._name)
        self._announced.clear()
        self._link.run(key, ("SET", key, "", "PX", 1))
        gevent.sleep(0.003)
        self._link.run(key, ("EXISTS", key))
        return self._announced.wait(CANARY_WAIT_SECONDS)


def diagnose(link: Link) -> Health:
    """Try each server as a serving process would, which includes switching expiry events on."""
    subscriber = ExpirySubscriber(link, wakeups={})
    subscriber.start()
    try:
        link.locate(within=5)
        with suppress(TimeoutError), gevent.Timeout(5, TimeoutError):
            while not subscriber.has_checked_all():
                gevent.sleep(0.01)
        return subscriber.health()
    finally:
        subscriber.stop()
