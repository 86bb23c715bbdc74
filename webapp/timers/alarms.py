"""Alarms in Redis that wake the closer when an order falls due. The database decides what is due."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping

import gevent
from gevent.event import Event
from gevent.pool import Group

from webapp.clock import SECOND, Instant
from webapp.orders.timers import Alarm, Timer, Trigger
from webapp.redis.broadcast import Broadcast
from webapp.redis.link import Link
from webapp.redis.node import Unavailable
from webapp.redis.outage import Outage, keep_running
from webapp.store.database import Database
from webapp.timers.delay_queue import LOOK_EVERY, DelayQueue
from webapp.timers.expiry import ExpirySubscriber
from webapp.timers.health import Health
from webapp.timers.keys import Keys
from webapp.timers.rearming import Rearming
from webapp.timers.wakeup import Wakeup

CHECK_SECONDS = 1.0
MOST_WAITING = 100_000
SMALLEST_BATCH = 500
LARGEST_BATCH = 4_000


class Alarms:
    def __init__(
        self, link: Link, database: Database, wakeups: Mapping[Timer, Wakeup], triggers: Collection[Trigger]
    ) -> None:
        self._link = link
        self._clock = database.clock
        self._wakeups = wakeups
        self._triggers = set(triggers) - {Trigger.SWEEP} if link.address else set()
        self._keys = Keys(link, self._clock, self._triggers)
        self._subscriber = ExpirySubscriber(link, wakeups)
        self._queues = {
            timer: DelayQueue(timer, link, self._clock, self._keys, wakeup, self._subscriber)
            for timer, wakeup in wakeups.items()
        }
        self._rearming = Rearming(link, database, wakeups)
        self._broadcast = Broadcast(link, channel="soon")
        for timer, queue in self._queues.items():
            self._broadcast.listen(timer, queue.look_again)
        self._waiting: deque[Alarm] = deque()
        self._arrived = Event()
        self._lost = Event()  # Redis lacks some alarms
        self._greenlets = Group()
        self._outage = Outage("Timers cannot be written to Redis")

    def start(self) -> None:
        self._link.open()
        if not self._triggers or self._greenlets:
            return
        jobs = [self._keep_writing, self._keep_arming_next, self._keep_arming_all]
        if Trigger.EXPIRY_EVENT in self._triggers:
            self._subscriber.start()
        if Trigger.DELAY_QUEUE in self._triggers:
            self._broadcast.start()
            jobs += [queue.run for queue in self._queues.values()]
        for job in jobs:
            self._greenlets.spawn(keep_running, job)

    def stop(self) -> None:
        self._greenlets.kill()
        self._subscriber.stop()
        self._broadcast.stop()

    def health(self) -> Health:
        return self._subscriber.health()

    def set(self, alarms: Iterable[Alarm]) -> None:
        """Call after the commit. Never blocks; what cannot be written is re-armed from the database later."""
        if not self._triggers:
            return
        batch = list(alarms)
        if len(self._waiting) + len(batch) > MOST_WAITING:
            self._lost.set()
        self._waiting.extend(batch[: MOST_WAITING - len(self._waiting)])
        self._arrived.set()
        self._wake_for_overdue(batch)

    def _wake_for_overdue(self, alarms: list[Alarm]) -> None:
        if Trigger.DELAY_QUEUE in self._triggers:
            for timer in _due_by(self._clock.now(), alarms):
                self._wakeups[timer].wake(Trigger.DELAY_QUEUE)

    def _keep_writing(self) -> None:
        while True:
            self._arrived.wait()
            self._arrived.clear()
            while waiting := len(self._waiting):
                # A busy process gives us few turns, so each has to take more as the backlog grows.
                size = min(waiting, max(SMALLEST_BATCH, waiting // 4), LARGEST_BATCH)
                self._write([self._waiting.popleft() for _ in range(size)])

    def _keep_arming_next(self) -> None:
        while True:
            if self._rearming.finds_loss():
                self._lost.set()
            if not all(node.failure for node in self._link.primaries()):
                for timer in Timer:
                    for page in self._rearming.next_alarms(timer):
                        self._wake_for_overdue(page)
                        self._write(page)
            gevent.sleep(CHECK_SECONDS)

    def _keep_arming_all(self) -> None:
        while True:
            self._lost.wait()
            if self._link.reachable:
                self._lost.clear()
                for page in self._rearming.all_alarms():
                    self._write(page)
                    if self._lost.is_set():
                        break
            gevent.sleep(CHECK_SECONDS)

    def _write(self, alarms: list[Alarm]) -> None:
        if not alarms:
            return
        try:
            self._keys.write(alarms)
        except Unavailable as error:
            if self._link.reachable:  # otherwise the link has logged it
                self._outage.met(error)
            self._lost.set()
        else:
            self._outage.over()
        self._follow_up(alarms)

    def _follow_up(self, alarms: list[Alarm]) -> None:
        if Trigger.DELAY_QUEUE in self._triggers:
            for timer in _due_by(self._clock.now() + LOOK_EVERY + SECOND // 2, alarms):
                self._broadcast.send(timer)
            for queue in self._queues.values():
                queue.notice(alarms)
        else:
            for timer, number in _due_by(self._clock.now(), alarms).items():
                self._greenlets.spawn(self._touch_soon, self._keys.key(timer, number.encode()))

    def _touch_soon(self, key: bytes) -> None:
        gevent.sleep(0.003)
        self._keys.touch(key)


def _due_by(moment: Instant, alarms: list[Alarm]) -> dict[Timer, str]:
    """One order number for each timer that has an alarm due by then."""
    return {timer: number for timer, number, due_at in alarms if due_at is not None and due_at <= moment}
