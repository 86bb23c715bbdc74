"""Putting back from the database what Redis has lost: the next moments always, everything after a loss."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeAlias

import gevent
from gevent.event import Event

from webapp.clock import MILLISECOND, SECOND, Duration, Instant
from webapp.orders.timers import Alarm, Timer
from webapp.redis.link import Link
from webapp.redis.node import Node, Unavailable, accepted, info_field
from webapp.redis.outage import Outage
from webapp.timers.wakes import Wakes

# (timer, after (due_at, id), until, limit) -> [(due_at, id, number)], soonest first
Upcoming: TypeAlias = Callable[
    [Timer, tuple[Instant, int], Instant | None, int], list[tuple[Instant, int, str]]
]

CHECK_SECONDS = 1.0
HORIZON: Duration = 2 * SECOND
RINGING: Duration = 50 * MILLISECOND  # an alarm this near to now is left to its triggers
PAGE = 250
HORIZON_PAGES = 8
REST_PER_WORK = 4
LEASE_MILLISECONDS = 10_000
EVICTION_PAUSE_SECONDS = 300.0
_LAST_ID = 2**63 - 1


class Rearming:
    def __init__(
        self,
        link: Link,
        now: Callable[[], Instant],
        upcoming: Upcoming,
        wakes: Wakes,
        write: Callable[[list[Alarm]], bool],
        set_overdue: Callable[[list[Alarm]], None],
    ) -> None:
        self._link = link
        self._now = now
        self._upcoming = upcoming
        self._wakes = wakes
        self._write = write
        self._set_overdue = set_overdue
        self._lost = Event()
        self._claimed: set[bytes] = set()
        self._evicted: dict[str, str | None] = {}
        self._evictions_unrepaired = False
        self._evictions_ignored_until = 0.0
        self._outage = Outage("Timers cannot be re-armed, since the database does not answer")

    def note_loss(self) -> None:
        self._lost.set()

    def keep_watch(self) -> None:
        while True:
            if self._link.primaries():
                self._look_for_loss()
            if not all(node.failure for node in self._link.primaries()):
                for timer in Timer:
                    self._arm_horizon(timer)
            gevent.sleep(CHECK_SECONDS)

    def keep_repairing(self) -> None:
        while True:
            self._lost.wait()
            if self._link.reachable:
                self._lost.clear()
                if self._arm_everything():
                    self._finish()
                    continue
                self._lost.set()
            gevent.sleep(CHECK_SECONDS)

    def _look_for_loss(self) -> None:
        before, self._evicted = self._evicted, {}
        for node in self._link.primaries():
            with suppress(Unavailable):
                self._inspect(node)
        if any(before.get(run, count) != count for run, count in self._evicted.items()):
            self._evictions_unrepaired = True
        elif self._evictions_unrepaired and time.monotonic() > self._evictions_ignored_until:
            # Only once it has stopped, and seldom: writing to a full server evicts more.
            self._evictions_unrepaired = False
            self._evictions_ignored_until = time.monotonic() + EVICTION_PAUSE_SECONDS
            self.note_loss()

    def _inspect(self, node: Node) -> None:
        """Each primary holds a marker with its run id, which a flush, restart or failover leaves wrong.

        The instance that finds it so re-arms. Until it is done the marker is only leased, so that another
        takes over if it dies.
        """
        marker = self._link.key_on(node, "armed")
        server, stats, marked = node.run(("INFO", "server"), ("INFO", "stats"), ("GET", marker))
        run = info_field(server, "run_id") or str(node.server_address)
        self._evicted[run] = info_field(stats, "evicted_keys")
        if accepted([marked]) != [run.encode()]:
            self._link.run(marker, ("SET", marker, run, "PX", LEASE_MILLISECONDS))
            self._claimed.add(marker)
            self.note_loss()
        elif marker in self._claimed:
            self._link.run(marker, ("PEXPIRE", marker, LEASE_MILLISECONDS))

    def _finish(self) -> None:
        while self._claimed and not self._lost.is_set():
            marker = self._claimed.pop()
            with suppress(Unavailable):
                self._link.run(marker, ("PERSIST", marker))

    def _arm_horizon(self, timer: Timer) -> None:
        """Rewriting these also corrects whatever the clocks have drifted since they were set."""
        after = self._wakes.last(timer)
        for _ in range(HORIZON_PAGES):
            page = self._page(timer, (after, _LAST_ID), self._now() + HORIZON)
            if not page:
                return
            if (overdue := page[0])[0] < self._now() - RINGING:
                self._set_overdue([Alarm(timer, overdue[2], overdue[0])])
            if not self._arm(timer, page) or len(page) < PAGE:
                return
            # The rest of a crowd that is due at one instant is served by the same wake.
            after = max(page[-1][0], self._now())

    def _arm_everything(self) -> bool:
        """Page by page, from whichever timer is sooner. False if it has to start again."""
        cursors = dict.fromkeys(Timer, (self._now(), _LAST_ID))
        for _ in _paced():
            if not cursors or self._lost.is_set():
                break
            timer = min(cursors, key=cursors.__getitem__)
            page = self._page(timer, cursors[timer], None)
            if page is None:
                gevent.sleep(CHECK_SECONDS)
            elif not self._arm(timer, page):
                return False
            elif len(page) < PAGE:
                del cursors[timer]
            else:
                cursors[timer] = page[-1][:2]
        return True

    def _arm(self, timer: Timer, page: list[tuple[Instant, int, str]]) -> bool:
        later = self._now() + RINGING
        return self._write([Alarm(timer, number, due_at) for due_at, _, number in page if due_at > later])

    def _page(
        self, timer: Timer, after: tuple[Instant, int], until: Instant | None
    ) -> list[tuple[Instant, int, str]] | None:
        try:
            page = self._upcoming(timer, after, until, PAGE)
        except Exception as error:  # the database's errors are not this package's to name
            self._outage.met(type(error).__name__)
            return None
        self._outage.over()
        return page


def _paced() -> Iterator[None]:
    """Rest after each turn, in proportion to the processor time that went by."""
    while True:
        began = time.thread_time()
        yield
        gevent.sleep(min(max((time.thread_time() - began) * REST_PER_WORK, 0.001), 0.1))
