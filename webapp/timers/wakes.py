"""Waking the closing step, and remembering when: one wake serves every alarm that is due by then."""

import time
from collections.abc import Callable, Mapping

from gevent.event import Event

from webapp.clock import Instant
from webapp.orders.timers import Timer, Trigger


class Wakes:
    def __init__(
        self,
        now: Callable[[], Instant],
        wake: Callable[[Timer, Trigger], None],
        answered: Mapping[Timer, Event],
    ) -> None:
        self.answered = answered  # set while the step has taken up every wake
        self._now = now
        self._wake = wake
        self._last: dict[Timer, Instant] = dict.fromkeys(Timer, 0)
        self._woken = {timer: Event() for timer in Timer}

    def wake(self, timer: Timer, trigger: Trigger) -> None:
        self._last[timer] = self._now()
        self._wake(timer, trigger)
        self._woken[timer].set()

    def last(self, timer: Timer) -> Instant:
        self._last[timer] = min(self._last[timer], self._now())  # the clock may have been set back
        return self._last[timer]

    def covers(self, timer: Timer, due_at: Instant) -> bool:
        return self.last(timer) >= due_at

    def wait_for(self, timer: Timer, due_at: Instant, seconds: float) -> None:
        give_up = time.monotonic() + seconds
        while not self.covers(timer, due_at) and (left := give_up - time.monotonic()) > 0:
            self._woken[timer].clear()
            self._woken[timer].wait(left)
