"""Keeps the reports' sums up with the event feed, and counts older orders after an upgrade."""

import time

from gevent.event import Event

from webapp.reports import counting
from webapp.runtime.services import Services
from webapp.runtime.turns import let_others_run, work_between_deadlines

LOOK_EVERY_SECONDS = 2  # a report adds by itself what has happened since
BURST_SECONDS = 5


def count_for_reports(services: Services, stopping: Event) -> None:
    """It takes a third of the time at most. On a busy instance it sits out a burst, then takes a tenth."""
    work_between_deadlines(services.deadline_is_close)
    stopping.wait(LOOK_EVERY_SECONDS)
    through, patience = services.feed.horizon(), BURST_SECONDS
    while not stopping.is_set():
        let_others_run()
        began = time.monotonic()
        if not counting.count_a_slice(services.database, through):
            return
        worked = time.monotonic() - began
        if _is_busy_for(stopping, 2 * worked):
            stopping.wait(1 if patience > 0 else 7 * worked)
            patience -= 1


def _is_busy_for(stopping: Event, seconds: float) -> bool:
    """Wait, and say whether other work took over half of that time."""
    used = time.process_time()
    stopping.wait(seconds)
    return time.process_time() - used > seconds / 2
