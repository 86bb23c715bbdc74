"""Runs a timer's step whenever one of the three triggers wakes it."""

import gevent
from gevent.event import Event

from webapp.actions.services import Services
from webapp.actions.timers import settle_batch
from webapp.actions.turns import right_of_way, turn_the_loop
from webapp.timers.names import Timer, Trigger


class Closer:
    def __init__(self, services: Services, timer: Timer, stopping: Event) -> None:
        self._services = services
        self._timer = timer
        self._stopping = stopping

    def step(self) -> None:
        trigger = self._services.wakeups[self._timer].wait()
        if self._stopping.is_set():
            return
        self._services.show_presence()
        with right_of_way():
            self._settle(trigger)

    def _settle(self, trigger: Trigger) -> None:
        services = self._services
        if settle_batch(services, self._timer, trigger):
            # With two batches under way, PostgreSQL works on one while Python works on the other.
            hands = [gevent.spawn(self._drain, trigger) for _ in range(1 if services.database.file else 2)]
            for failure in filter(None, [hand.get() for hand in hands]):
                raise failure

    def _drain(self, trigger: Trigger) -> Exception | None:
        try:
            while not self._stopping.is_set() and settle_batch(self._services, self._timer, trigger):
                turn_the_loop()
        except Exception as error:
            return error
        return None
