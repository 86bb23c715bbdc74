"""Sleeping until one timer's next due time, and making sure that the closing step is woken then.

Redis finds expired keys by sampling, which takes minutes when many are pending. A touch has it announce the
key at once. Nothing is popped: each instance reads on from its own last wake, so none takes another's.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress

import gevent
from gevent import monkey
from gevent.event import Event
from gevent.threadpool import ThreadPool

from webapp.clock import MILLISECOND, SECOND, Duration, Instant
from webapp.orders.timers import Alarm, Timer, Trigger
from webapp.redis.link import RETRY_SECONDS, Link
from webapp.redis.node import Unavailable
from webapp.redis.outage import Outage
from webapp.timers.expiry import ExpirySubscriber
from webapp.timers.keys import Keys
from webapp.timers.wakes import Wakes

LOOK_EVERY: Duration = 2 * SECOND  # whoever sets an alarm that is due sooner says so
KEPT_FOR: Duration = 10 * SECOND  # after its due time, for an instance that is running behind
EVENT_WAIT_SECONDS = 0.005
BEHIND_SECONDS = 0.1
TOUCH_WAIT_TURNS = 10
TOUCHES = 5
LAST_STRETCH: Duration = 1500


class DelayQueue:
    def __init__(
        self,
        timer: Timer,
        link: Link,
        now: Callable[[], Instant],
        keys: Keys,
        wakes: Wakes,
        subscriber: ExpirySubscriber,
    ) -> None:
        self._timer = timer
        self._link = link
        self._now = now
        self._keys = keys
        self._wakes = wakes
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
        sleeper = ThreadPool(1)
        try:
            while True:
                try:
                    self._serve_next(sleeper)
                    self._outage.over()
                except Unavailable as error:
                    if self._link.reachable:
                        self._outage.met(error)
                    gevent.sleep(RETRY_SECONDS)
        finally:
            sleeper.kill()

    def _serve_next(self, sleeper: ThreadPool) -> None:
        # The step is behind, and will serve all that is due when it gets to the last wake.
        self._wakes.answered[self._timer].wait(BEHIND_SECONDS)
        self._changed.clear()
        self._awaited = None
        entry = self._next_entry()
        if entry is None or entry[1] - self._now() > 2 * LOOK_EVERY:
            self._changed.wait(LOOK_EVERY / SECOND)
            return
        number, due_at = entry
        self._awaited = number.decode(errors="replace")
        key = self._keys.key(self._timer, number)
        node = self._link.node_for(key)
        by_event = self._subscriber.may_hear(node)
        if not self._sleep_until(self._keys.expires_at(node, due_at) if by_event else due_at, sleeper):
            return
        if by_event and not self._wakes.covers(self._timer, due_at):
            touching = gevent.spawn(self._touch, key)
            # In turns, so that time in which our own process was too busy to listen isn't held against Redis.
            for _ in range(TOUCH_WAIT_TURNS):
                if not self._wakes.covers(self._timer, due_at):
                    touching.join(EVENT_WAIT_SECONDS)
            self._wakes.wait_for(self._timer, due_at, EVENT_WAIT_SECONDS)
        if not self._wakes.covers(self._timer, due_at):
            self._wakes.wake(self._timer, Trigger.DELAY_QUEUE)

    def _next_entry(self) -> tuple[bytes, Instant] | None:
        queue, served = self._keys.queue(self._timer), self._wakes.last(self._timer)
        _, found = self._link.run(
            queue,
            ("ZREMRANGEBYSCORE", queue, "-inf", min(served, self._now() - KEPT_FOR)),
            ("ZRANGEBYSCORE", queue, served + 1, "+inf", "WITHSCORES", "LIMIT", 0, 1),
        )
        return (found[0], int(float(found[1]))) if found else None

    def _sleep_until(self, moment: Instant, sleeper: ThreadPool) -> bool:
        """Return False if the queue has to be read again first."""
        rough = moment - self._now() - LAST_STRETCH
        if rough > 0 and (self._changed.wait(min(rough, LOOK_EVERY) / SECOND) or rough > LOOK_EVERY):
            return False
        while 0 < (left := moment - self._now()) <= LAST_STRETCH + MILLISECOND:
            # The event loop rounds each sleep up to a whole millisecond; a thread does not.
            sleeper.spawn(monkey.get_original("time", "sleep"), left / SECOND).wait(left / SECOND)
        return left <= 0

    def _touch(self, key: bytes) -> None:
        with suppress(Unavailable):
            for attempt in range(TOUCHES):
                if self._link.run(key, ("EXISTS", key)) == [0]:
                    return
                gevent.sleep(0.001 if attempt else 0)  # our idea of its clock has moved since it was set
