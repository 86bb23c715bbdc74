"""Keeps the reports' sums up with the event feed, and counts older orders after an upgrade."""

import time

from gevent.event import Event

from webapp.reports import counting
from webapp.runtime.services import Services
from webapp.runtime.turns import let_others_run

LOOK_EVERY_SECONDS = 2  # a report adds by itself what has happened since


def count_for_reports(services: Services, stopping: Event) -> None:
    stopping.wait(LOOK_EVERY_SECONDS)
    through = services.feed.horizon()
    while not stopping.is_set():
        began = time.monotonic()
        if not counting.count_a_slice(services.database, through):
            return
        _rest(stopping, time.monotonic() - began)
        let_others_run()


def _rest(stopping: Event, worked: float) -> None:
    """Counting takes a third of the time at most, and a tenth while the instance is more than half busy."""
    used = time.process_time()
    stopping.wait(2 * worked)
    if time.process_time() - used > worked:
        stopping.wait(7 * worked)
