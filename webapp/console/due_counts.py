"""What falls due soon, for every open monitor. No page reads more than one slice of orders."""

import time
from contextlib import suppress

import gevent

from webapp.clock import MINUTE
from webapp.queries.falling_due import Count
from webapp.runtime.services import Services
from webapp.runtime.turns import let_others_run, work_between_deadlines
from webapp.store.database import DatabaseUnavailable, Transaction

SHORTEST_REST_SECONDS = 1.0
LONGEST_REST_SECONDS = 15.0
REST_FOR_EACH_SECOND = 4
USABLE_FOR = 2 * MINUTE


class DueCounts:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._counting = gevent.Greenlet()
        self._under_way: Count | None = None
        self._last: Count | None = None

    def current(self, tx: Transaction) -> Count:
        """Exact if one slice holds them all. Otherwise the last whole count, or the part counted so far."""
        if not (self._counting and self._under_way):
            count = Count(tx.now)
            count.read_on(tx)
            if count.complete:
                self._last = None
                return count
            if not (self._counting and self._under_way):  # another page may have begun one meanwhile
                self._under_way, self._counting = count, gevent.spawn(self._finish, count)
        return self._last if self._last and self._last.began_at > tx.now - USABLE_FOR else self._under_way

    def _finish(self, count: Count) -> None:
        work_between_deadlines(self._services.deadline_is_close)
        began = time.monotonic()
        with suppress(DatabaseUnavailable):
            while not count.complete:
                let_others_run()
                with self._services.database.read() as tx:
                    count.read_on(tx)
            self._last = count
        rest = (time.monotonic() - began) * REST_FOR_EACH_SECOND
        gevent.sleep(min(max(rest, SHORTEST_REST_SECONDS), LONGEST_REST_SECONDS))
