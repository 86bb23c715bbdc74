"""Where the three triggers meet the closer. One wake serves every order that is due by then."""

import time

from gevent.event import Event

from webapp.clock import Instant
from webapp.orders.timers import Trigger
from webapp.store.database import DatabaseClock


class Wakeup:
    """One for each timer. The triggers call `wake`, and the closer calls `wait`."""

    def __init__(self, clock: DatabaseClock) -> None:
        self.next_due: Instant | None = 0  # as of the last sweep
        self.expected_at: Instant | None = None  # the wake that the delay queue is waiting for
        self.answered = Event()  # set while the closer has taken up every wake
        self.answered.set()
        self._clock = clock
        self._unanswered = Event()
        self._woken = Event()
        self._woken_at: Instant = 0
        self._trigger = Trigger.SWEEP

    def wake(self, trigger: Trigger) -> None:
        self._woken_at = self._clock.now()
        if not self._unanswered.is_set():
            self._trigger = trigger
            self.answered.clear()
            self._unanswered.set()
        self._woken.set()

    def wait(self) -> Trigger:
        """The first trigger since the last wait. One wake releases one waiter."""
        while not self._unanswered.is_set():
            self._unanswered.wait()
        self._unanswered.clear()
        self.answered.set()
        return self._trigger

    def woken_at(self) -> Instant:
        self._woken_at = min(self._woken_at, self._clock.now())  # the clock may have been set back
        return self._woken_at

    def woken_since(self, moment: Instant, wait_seconds: float = 0) -> bool:
        give_up = time.monotonic() + wait_seconds
        while self.woken_at() < moment and (left := give_up - time.monotonic()) > 0:
            self._woken.clear()
            self._woken.wait(left)
        return self.woken_at() >= moment
