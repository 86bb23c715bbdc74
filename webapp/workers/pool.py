"""The calls to one provider account, or the shop, that are under way, and their results until recorded."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Generic

import gevent
from gevent.event import Event
from gevent.pool import Group
from gevent.queue import Queue

from webapp.calls.queue import A, CallQueue, CallResult, J, Shares
from webapp.orders.book import Book
from webapp.providers.protocol import OwnFault
from webapp.runtime.services import Services

log = logging.getLogger(__name__)

FEW = 16  # calls that are no crowd. The shortcut leaves this much room for the queue
SOON_SECONDS = 0.1  # the shortcut takes as many calls as the rate lets through in this time
ROOM_WITHIN_SECONDS = 0.3


def calls_a_commit(services: Services) -> int:
    """Leased or recorded at most. Either holds the process for about 10 ms at a stretch."""
    return 250 if services.database.file else 500


class CallPool(Generic[J, A]):
    def __init__(self, queue: CallQueue[J, A]) -> None:
        self.queue = queue
        self.callee = queue.callee
        self.calls_a_commit = calls_a_commit(queue.services)
        self.under_way = 0
        self._promised = 0  # leased through the shortcut, and not yet started
        self.results: deque[CallResult[J, A]] = deque()
        self.finished = Event()  # set when a call has ended
        self.is_behind = True  # calls are queued, or nobody has looked yet
        self.needs_room = False  # the queue's calls wait for some
        self._room_freed = Event()
        self._is_ending = False
        self._jobs: Queue[J] = Queue()
        self._callers = Group()  # kept between calls: a new greenlet costs half as much as the call itself
        self._pacers = Group()  # each starts one transaction's calls, as the rate allows

    @property
    def room(self) -> int:
        return 0 if self._is_ending else self.callee.pool - self._taken

    @property
    def waits_for_the_rate(self) -> bool:
        """Whether calls that the shortcut has leased have yet to start."""
        return len(self._pacers) > 0

    def lease(self, shares: Shares, limit: int) -> Sequence[J]:
        """Lease calls from the queue, and start them."""
        limit = max(min(limit, self.room), 0)
        self.under_way += limit  # so that the shortcut does not take their room meanwhile
        try:
            jobs = self.queue.lease(shares, limit)
        finally:
            self.under_way -= limit
            self._offer_room()
        self._start(jobs)
        return jobs

    @contextmanager
    def some_results(self) -> Iterator[list[CallResult[J, A]]]:
        """As many as one transaction records. If the block fails, those still in the list are put back."""
        some = [self.results.popleft() for _ in range(min(len(self.results), self.calls_a_commit))]
        self._offer_room()
        try:
            yield some
        except BaseException:
            self.results.extendleft(reversed(some))
            raise

    def end(self, within_seconds: float) -> None:
        """It waits for calls that are still being leased too, or their orders would sit out the lease."""
        self._is_ending = True
        self._wait_until(lambda: not (self.under_way or self._promised), within_seconds)
        self._pacers.kill()
        self._callers.kill()

    def lease_at_once(self, book: Book) -> Sequence[J]:
        """Lease all the book's calls if they would start within moments anyway, or else none."""
        if self.is_behind or self.callee.breaker.last_error:
            return []
        due = self.queue.due_in(book)
        if not 0 < len(due) <= self._most_for_the_shortcut - self._taken:
            return []
        self._promised += len(due)  # before anything can yield
        jobs: Sequence[J] = []
        try:
            return (jobs := self.queue.lease_own(book, due))
        finally:
            self._promised -= len(due) - len(jobs)

    def give_back(self, jobs: Sequence[J]) -> None:
        """Their transaction did not commit."""
        self._promised -= len(jobs)
        self._offer_room()

    def start_promised(self, jobs: Sequence[J]) -> None:
        self._pacers.spawn(self._start_within_rate, jobs)

    def can_take(self, calls: int) -> bool:
        """Whether the settings let this many start together."""
        return calls <= self._most_for_the_shortcut

    def wait_for_room(self, calls: int) -> None:
        self._wait_until(lambda: self._most_for_the_shortcut - self._taken >= calls, ROOM_WITHIN_SECONDS)

    def _wait_until(self, has_room: Callable[[], bool], seconds: float) -> None:
        give_up = time.monotonic() + seconds
        while not has_room() and (left := give_up - time.monotonic()) > 0:
            self._room_freed.clear()
            self._room_freed.wait(left)

    @property
    def _taken(self) -> int:
        return self.under_way + self._promised + max(len(self.results) - self.calls_a_commit, 0)

    @property
    def _most_for_the_shortcut(self) -> int:
        """Some room is kept for the queue, where the calls are that people wait for."""
        pool = self.callee.pool
        return min(max(pool - FEW, pool // 2), int(self.callee.rate * SOON_SECONDS))

    def _start(self, jobs: Sequence[J]) -> None:
        self.under_way += len(jobs)
        for job in jobs:
            self._jobs.put(job)
        for _ in range(self.under_way - len(self._callers)):
            self._callers.spawn(self._keep_calling)

    def _start_within_rate(self, jobs: Sequence[J]) -> None:
        try:
            while jobs:
                granted = self.callee.rate_limit.take(len(jobs))
                self._start(jobs[:granted])
                self._promised, jobs = self._promised - granted, jobs[granted:]
                if jobs:
                    gevent.sleep(1 / self.callee.rate)
        finally:
            self.give_back(jobs)

    def _keep_calling(self) -> None:
        for job in self._jobs:
            began = time.monotonic()
            try:
                self.results.append(self.queue.call(job))
            except Exception as error:
                log.exception("A call failed in our own code (%s)", self.queue.actor)
                self.results.append(CallResult(job, OwnFault(error)))
            self.callee.note_call(time.monotonic() - began)
            self.under_way -= 1
            self.finished.set()
            self._offer_room()

    def _offer_room(self) -> None:
        self._room_freed.set()
        if self.needs_room:
            self.callee.work_arrived.set()
