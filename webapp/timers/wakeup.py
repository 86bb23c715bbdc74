from gevent.event import Event

from webapp.orders.timers import Trigger


class Wakeup:
    """Remembers which trigger was the first to wake a timer's step since it last looked."""

    def __init__(self) -> None:
        self.answered = Event()
        self.answered.set()
        self._event = Event()
        self._trigger = Trigger.SWEEP

    def ring(self, trigger: Trigger) -> None:
        if not self._event.is_set():
            self._trigger = trigger
            self.answered.clear()
            self._event.set()

    def wait(self) -> Trigger:
        """One ring wakes one waiter."""
        while not self._event.is_set():
            self._event.wait()
        self._event.clear()
        self.answered.set()
        return self._trigger
