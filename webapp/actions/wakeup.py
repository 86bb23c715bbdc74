from gevent.event import Event

from webapp.timers.names import Trigger


class Wakeup:
    """Remembers which trigger was the first to wake a timer's step since it last looked."""

    def __init__(self) -> None:
        self._event = Event()
        self._trigger: Trigger | None = None

    def ring(self, trigger: Trigger) -> None:
        self._trigger = self._trigger or trigger
        self._event.set()

    def wait(self, seconds: float | None) -> Trigger | None:
        self._event.wait(seconds)
        self._event.clear()
        trigger, self._trigger = self._trigger, None
        return trigger
