"""What an alarm is in Redis: a key that expires at its due time, and an entry in its timer's sorted set."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from weakref import WeakKeyDictionary

from webapp.clock import MILLISECOND, SECOND, Duration, Instant
from webapp.orders.timers import Alarm, Timer, Trigger
from webapp.redis.link import Link
from webapp.redis.node import Command, Node, Unavailable, accepted
from webapp.store.database import DatabaseClock

CLOCK_TRUSTED_SECONDS = 1.0
STEADY: Duration = 100


class Keys:
    def __init__(self, link: Link, clock: DatabaseClock, triggers: Collection[Trigger]) -> None:
        self._link = link
        self._clock = clock
        self._triggers = triggers
        self._prefixes = {timer: link.key(timer, "") for timer in Timer}
        self._leads: WeakKeyDictionary[Node, tuple[Duration, float]] = WeakKeyDictionary()

    def key(self, timer: Timer, number: bytes) -> bytes:
        return self._prefixes[timer] + number

    def queue(self, timer: Timer) -> bytes:
        return self._link.key("queue", timer)

    def expires_at(self, node: Node, due_at: Instant) -> Instant:
        """When, on our clock, the node starts to treat that alarm's key as expired."""
        # The key was written with the last measure, however old that is.
        lead = self._leads[node][0] if node in self._leads else self._lead(node)
        return (_last_millisecond(due_at + lead) + 1) * MILLISECOND - lead

    def touch(self, key: bytes) -> None:
        """Have Redis notice, and announce, that the key has expired."""
        with suppress(Unavailable):
            self._link.run(key, ("EXISTS", key))

    def write(self, alarms: Iterable[Alarm]) -> None:
        """Raises Unavailable if any of them may not have been written."""
        latest: dict[Timer, dict[bytes, Instant | None]] = defaultdict(dict)
        for timer, number, due_at in alarms:
            latest[timer][number.encode()] = due_at
        commands: dict[Node, list[Command]] = defaultdict(list)
        for timer, due_times in latest.items():
            if Trigger.EXPIRY_EVENT in self._triggers:
                self._add_keys(commands, timer, due_times)
            if Trigger.DELAY_QUEUE in self._triggers:
                self._add_entries(commands, timer, due_times)
        self._link.scatter(commands)

    def _add_keys(
        self, commands: dict[Node, list[Command]], timer: Timer, due_times: dict[bytes, Instant | None]
    ) -> None:
        link, prefix = self._link, self._prefixes[timer]
        leads: dict[Node, Duration] = {}
        removals: dict[int, list[bytes]] = defaultdict(list)
        imminent = self._clock.now() + MILLISECOND
        for number, due_at in due_times.items():
            key = prefix + number
            if due_at is None:
                removals[link.slot(key)].append(key)
                continue
            node = link.node_for(key)
            if node not in leads:
                leads[node] = self._lead(node)
            if due_at > imminent:
                commands[node].append((b"SET", key, b"", b"PXAT", _last_millisecond(due_at + leads[node])))
            else:  # given a time in the past, Valkey would announce nothing
                commands[node].append((b"SET", key, b"", b"PX", 1))
        for keys in removals.values():
            commands[link.node_for(keys[0])].append((b"DEL", *keys))

    def _add_entries(
        self, commands: dict[Node, list[Command]], timer: Timer, due_times: dict[bytes, Instant | None]
    ) -> None:
        queue = self.queue(timer)
        share = commands[self._link.node_for(queue)]
        if added := [part for number, at in due_times.items() if at is not None for part in (at, number)]:
            share.append((b"ZADD", queue, *added))
        if removed := [number for number, at in due_times.items() if at is None]:
            share.append((b"ZREM", queue, *removed))

    def _lead(self, node: Node) -> Duration:
        """How far the node's clock is ahead of ours. Never too little, so that no key expires early."""
        lead, trusted_until = self._leads.get(node, (0, 0.0))
        if time.monotonic() >= trusted_until:
            try:
                lead = self._measure_lead(node, lead)
            except Unavailable:
                if not node.failure:
                    raise
                return lead  # its commands will be refused, but the other nodes' must go out
            self._leads[node] = lead, time.monotonic() + CLOCK_TRUSTED_SECONDS
        return lead

    def _measure_lead(self, node: Node, expected: Duration) -> Duration:
        """Any delay adds to a sample, so the least of three is taken unless the first is no surprise."""
        lead = self._sample_lead(node)
        if abs(lead - expected) < STEADY and node in self._leads:
            return lead
        return min(lead, self._sample_lead(node), self._sample_lead(node))

    def _sample_lead(self, node: Node) -> Duration:
        asked_at = self._clock.now()
        [(seconds, microseconds)] = accepted(node.run(("TIME",)))
        return int(seconds) * SECOND + int(microseconds) - asked_at


def _last_millisecond(due_at: Instant) -> int:
    """Redis keeps a key to the end of the millisecond that it is given."""
    return (due_at - 1) // MILLISECOND
