"""What Redis has to be given again from the database: the next moments always, everything after a loss."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TypeAlias

import gevent

from webapp.clock import MILLISECOND, SECOND, Duration, Instant
from webapp.orders.timers import Alarm, Timer
from webapp.queries import stats
from webapp.redis.link import RETRY_SECONDS, Link
from webapp.redis.node import Unavailable, accepted, info_field
from webapp.redis.outage import Outage
from webapp.store.database import Database, DatabaseUnavailable
from webapp.timers.wakeup import Wakeup

Rows: TypeAlias = list[tuple[Instant, int, str]]  # due time, id and number, soonest first

AHEAD: Duration = 2 * SECOND
MOST_AHEAD = 2_000
NEARLY_DUE: Duration = 50 * MILLISECOND  # an alarm this near to now is left to its triggers
PAGE = 250
REST_PER_WORK = 4
_LAST_ID = 2**63 - 1


class Rearming:
    def __init__(self, link: Link, database: Database, wakeups: Mapping[Timer, Wakeup]) -> None:
        self._link = link
        self._database = database
        self._wakeups = wakeups
        self._outage = Outage("Timers cannot be re-armed, since the database does not answer")

    def finds_loss(self) -> bool:
        """Each primary holds a marker with its run id, which a flush, restart or failover leaves wrong."""
        found = False
        for node in self._link.primaries():
            with suppress(Unavailable):
                marker = self._link.key_on(node, "armed")
                server, marked = node.run(("INFO", "server"), ("GET", marker))
                run = info_field(server, "run_id") or str(node.server_address)
                if accepted([marked]) != [run.encode()]:
                    self._link.run(marker, ("SET", marker, run))
                    found = True
        return found

    def next_alarms(self, timer: Timer) -> Iterator[list[Alarm]]:
        """Writing these again makes up for any lost key, and for what the clocks have drifted."""
        wakeup, clock = self._wakeups[timer], self._database.clock
        if wakeup.next_due is None or wakeup.next_due > clock.now() + AHEAD:
            return
        after = wakeup.woken_at()
        for _page in range(MOST_AHEAD // PAGE):
            rows = self._read(timer, (after, _LAST_ID), clock.now() + AHEAD)
            if not rows:
                return
            due_at, _, number = rows[0]
            missed = [Alarm(timer, number, due_at)] if due_at < clock.now() - NEARLY_DUE else []
            yield missed + self._alarms(timer, rows)
            if len(rows) < PAGE:
                return
            # The rest of a crowd that is due at one instant is served by the same wake.
            after = max(rows[-1][0], clock.now())

    def all_alarms(self) -> Iterator[list[Alarm]]:
        """Page by page, from whichever timer is sooner, resting in proportion to the work."""
        cursors = dict.fromkeys(Timer, (self._database.clock.now(), _LAST_ID))
        while cursors:
            began = time.thread_time()
            timer = min(cursors, key=cursors.__getitem__)
            while (rows := self._read(timer, cursors[timer], None)) is None:
                gevent.sleep(RETRY_SECONDS)
            yield self._alarms(timer, rows)
            if len(rows) < PAGE:
                del cursors[timer]
            else:
                cursors[timer] = rows[-1][:2]
            gevent.sleep(min(max((time.thread_time() - began) * REST_PER_WORK, 0.001), 0.1))

    def _alarms(self, timer: Timer, rows: Rows) -> list[Alarm]:
        later = self._database.clock.now() + NEARLY_DUE
        return [Alarm(timer, number, due_at) for due_at, _, number in rows if due_at > later]

    def _read(self, timer: Timer, after: tuple[Instant, int], until: Instant | None) -> Rows | None:
        try:
            with self._database.read() as tx:
                rows = stats.upcoming(tx, timer, after, until, PAGE)
        except DatabaseUnavailable as error:
            self._outage.met(error)
            return None
        self._outage.over()
        return rows
