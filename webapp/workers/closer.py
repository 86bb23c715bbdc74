"""Runs a timer's step whenever one of the three triggers wakes it."""

from gevent.event import Event

from webapp.actions.deadlines import settle_batch
from webapp.orders.timers import Timer
from webapp.runtime.services import Services
from webapp.runtime.turns import right_of_way, turn_the_loop
from webapp.workers.shortcut import Shortcut


def closer_count(services: Services) -> int:
    """With two batches under way, PostgreSQL works on one while Python works on the other."""
    return 1 if services.database.file else 2


def settle_when_woken(services: Services, timer: Timer, stopping: Event, shortcut: Shortcut) -> None:
    wakeup = services.wakeups[timer]
    trigger = wakeup.wait()
    if not stopping.is_set():
        services.show_presence()
        with right_of_way():
            since = None
            while settle_batch(services, timer, trigger, since, shortcut) and not stopping.is_set():
                # PostgreSQL's index keeps what has been settled until a vacuum, so amid a crowd we skip to
                # where the last sweep found it to begin. This wake, when answered, looks before that too.
                since = wakeup.next_due
                wakeup.wake(trigger)
                turn_the_loop()
    if stopping.is_set():
        wakeup.wake(trigger)
