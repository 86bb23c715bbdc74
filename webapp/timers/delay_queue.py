"""Sleeping until one timer's next due time, and making sure that the closer is woken then.

Redis finds expired keys by sampling, which takes minutes when many are pending. A touch has it announce the
key at once. Nothing is popped: each instance reads on from its own last wake, so none takes another's.
"""

from collections.abc import Iterable

import gevent
from gevent.event import Event

from webapp.clock import SECOND, Duration, Instant
from webapp.orders.timers import Alarm, Timer, Trigger
from webapp.redis.link import RETRY_SECONDS, Link
from webapp.redis.node import Unavailable
from webapp.redis.outage import Outage
from webapp.store.database import DatabaseClock
from webapp.timers.expiry import ExpirySubscriber
from webapp.timers.keys import Keys
from webapp.timers.wakeup import Wakeup

LOOK_EVERY: Duration = 2 * SECOND  # whoever sets an alarm that is due sooner says so
KEPT_FOR: Duration = 10 * SECOND  # after its due time, for an instance that is running behind
EVENT_WAIT_SECONDS = 0.005
BEHIND_SECONDS = 0.1
TOUCH_WAIT_TURNS = 10


class DelayQueue:
    def __init__(
        self,
        timer: Timer,
        link: Link,
        clock: DatabaseClock,
        keys: Keys,
        wakeup: Wakeup,
        subscriber: ExpirySubscriber,
    ) -> None:
        self._timer = timer
        self._link = link
        self._clock = clock
        self._keys = keys
        self._wakeup = wakeup
        self._subscriber = subscriber
        self._changed = Event()
        self._awaited: str | None = None
        self._outage = Outage(f"The {timer} delay queue cannot be read")

    def look_again(self) -> None:
        self._changed.set()

    def notice(self, written: Iterable[Alarm]) -> None:
        """Don't sleep on for an alarm that has just been moved or taken off."""
        if self._awaited is not None and any(alarm.number == self._awaited for alarm in written):
            self.look_again()

    def run(self) -> None:
        while True:
            try:
                self._serve_next()
                self._outage.over()
            except Unavailable as error:
                if self._link.reachable:
                    self._outage.met(error)
                self._wakeup.expected_at = None
                gevent.sleep(RETRY_SECONDS)

    def _serve_next(self) -> None:
        # The closer is behind, and will serve all that is due when it gets to the last wake.
        self._wakeup.answered.wait(BEHIND_SECONDS)
        self._changed.clear()
        self._awaited = None
        entry = self._next_entry()
        self._wakeup.expected_at = entry[1] if entry else None
        if entry is None or entry[1] - self._clock.now() > 2 * LOOK_EVERY:
            self._changed.wait(LOOK_EVERY / SECOND)
            return
        number, due_at = entry
        self._awaited = number.decode(errors="replace")
        key = self._keys.key(self._timer, number)
        node = self._link.node_for(key)
        by_event = self._subscriber.may_hear(node)
        if not self._sleep_until(self._keys.expires_at(node, due_at) if by_event else due_at):
            return
        if by_event and not self._wakeup.woken_since(due_at):
            touching = gevent.spawn(self._keys.touch, key)
            # In turns, so that time in which our own process was too busy to listen isn't held against Redis.
            for _ in range(TOUCH_WAIT_TURNS):
                if not self._wakeup.woken_since(due_at):
                    touching.join(EVENT_WAIT_SECONDS)
        if not self._wakeup.woken_since(due_at, EVENT_WAIT_SECONDS if by_event else 0):
            self._wakeup.wake(Trigger.DELAY_QUEUE)

    def _next_entry(self) -> tuple[bytes, Instant] | None:
        queue, served = self._keys.queue(self._timer), self._wakeup.woken_at()
        _, found = self._link.run(
            queue,
            ("ZREMRANGEBYSCORE", queue, "-inf", min(served, self._clock.now() - KEPT_FOR)),
            ("ZRANGEBYSCORE", queue, served + 1, "+inf", "WITHSCORES", "LIMIT", 0, 1),
        )
        return (found[0], int(float(found[1]))) if found else None

    def _sleep_until(self, moment: Instant) -> bool:
        """Return False if the queue has to be read again first."""
        while (left := moment - self._clock.now()) > 0:
            if self._changed.wait(min(left, LOOK_EVERY) / SECOND) or left > LOOK_EVERY:
                return False
        return True
