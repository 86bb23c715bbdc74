"""Calls one provider account, or the shop: the most urgent first, within its pool, rate and breaker.

Starting calls and recording their results are two loops: each works while the other awaits the database.
"""

import time
from collections import Counter, deque
from collections.abc import Sequence
from itertools import islice
from typing import Generic

import gevent
from gevent.event import Event

from webapp.calls.leases import QUEUES
from webapp.calls.queue import A, CallQueue, CallResult, J, Shares
from webapp.clock import SECOND
from webapp.orders.book import Book
from webapp.orders.model import Order, Priority
from webapp.providers.protocol import NoAnswer
from webapp.runtime.turns import let_others_run, turn_the_loop

MOST_AT_ONCE = 256  # leased or recorded in one transaction, which then holds the process for about 10 ms
FEW = 16
ROUTINE_SHARE = 0.1  # of the calls in a backlog, so that a lost callback is still noticed
LOCKED_OUT_SECONDS = 0.02


class CallWorker(Generic[J, A]):
    def __init__(self, queue: CallQueue[J, A]) -> None:
        self._queue = queue
        self._services = queue.services
        self.callee = queue.callee
        self._under_way: set[gevent.Greenlet[..., None]] = set()
        self._results: deque[CallResult[J, A]] = deque()
        self._finished = Event()
        self._needs_room = False
        self._is_behind = True  # calls are queued, or nobody has looked yet
        self._routine_credit = 0.0
        self._was_down = False

    def start_calls(self) -> None:
        self.callee.work_arrived.clear()
        unrecorded = max(len(self._results) - MOST_AT_ONCE, 0)
        room = min(self.callee.pool - len(self._under_way) - unrecorded, MOST_AT_ONCE)
        self._needs_room = room <= 0
        self.callee.work_arrived.wait(self._start(room) if room > 0 else 1)
        self._take_turn()

    def record_results(self) -> None:
        if not self._results:
            self._finished.clear()
            self._finished.wait(1)
        self._take_turn()
        self._record()
        if self._was_down and not self.callee.breaker.open:
            self._services.database.write(self._queue.hasten_retries)
            self.callee.work_arrived.set()
        self._was_down = self.callee.breaker.open

    def lease_at_once(self, book: Book, orders: Sequence[Order]) -> Sequence[J]:
        """For the closer's shortcut. Nothing, unless the calls would start within moments anyway."""
        callee, calls = self.callee, len(self._under_way) + len(orders)
        has_room = calls <= min(FEW, callee.pool // 2, callee.rate / 10)
        if self._is_behind or callee.breaker.last_error or not has_room:
            return []
        return self._queue.lease_own(book, orders)

    def start_leased(self, jobs: Sequence[J]) -> None:
        self._under_way.update([gevent.spawn(self._call_within_rate, job) for job in jobs])

    def _call_within_rate(self, job: J) -> None:
        while not self.callee.rate_limit.take(1):
            gevent.sleep(1 / self.callee.rate)
        self._call(job)

    def wake(self) -> None:
        self._finished.set()
        self.callee.work_arrived.set()

    def finish(self, within_seconds: float) -> None:
        gevent.joinall(list(self._under_way), within_seconds)
        gevent.killall(list(self._under_way))
        while self._results:
            self._record()

    def _take_turn(self) -> None:
        """A few calls are as urgent as their deadlines. A crowd of them is long work."""
        if max(len(self._under_way), len(self._results)) > FEW:
            let_others_run()
        else:
            turn_the_loop()

    def _record(self) -> None:
        if results := list(islice(self._results, MOST_AT_ONCE)):
            self._queue.record(results)
            for _ in results:
                self._results.popleft()
            self._offer_room()

    def _start(self, room: int) -> float:
        """Return how long to rest."""
        callee, now = self.callee, self._services.now()
        with self._services.database.read() as tx:
            heads = self._queue.waiting(tx, now, room + 1)
        due = Counter({head.queue: head.due for head in heads})
        wanted = self._through_breaker(due) if callee.breaker.open else due.total()
        granted = callee.rate_limit.take(min(wanted, room))
        self._is_behind = granted < due.total()
        jobs = self._queue.lease(self._shares(due, granted), granted) if granted else []
        self._under_way.update([gevent.spawn(self._call, job) for job in jobs])
        if callee.breaker.open and due[Priority.DEADLINE]:
            self._fail_without_calling()
            return 0.01
        if granted < min(wanted, room):
            return min(max(0.5 / callee.rate, 0.015), 0.1)
        if len(jobs) < granted:
            return LOCKED_OUT_SECONDS
        if granted < wanted:
            return 0
        return (min((head.next_at for head in heads if head.next_at), default=now + SECOND) - now) / SECOND

    def _shares(self, due: Counter[int], granted: int) -> Shares:
        shares = [(queue, granted) for queue in QUEUES if due[queue]]
        if due[Priority.ROUTINE] and due[Priority.DEADLINE] and not self.callee.breaker.open:
            self._routine_credit += granted * ROUTINE_SHARE
            if routine := int(self._routine_credit):
                self._routine_credit -= routine
                shares.insert(shares.index((Priority.DEADLINE, granted)), (Priority.ROUTINE, routine))
        return shares

    def _through_breaker(self, due: Counter[int]) -> int:
        return due[Priority.WAITED_FOR] or int(due.total() > 0 and self.callee.breaker.take_probe())

    def _call(self, job: J) -> None:
        began = time.monotonic()
        try:
            self._results.append(self._queue.call(job))
            self.callee.note_call(time.monotonic() - began)
        finally:
            self._under_way.discard(gevent.getcurrent())
        self._finished.set()
        self._offer_room()

    def _offer_room(self) -> None:
        if self._needs_room:
            self.callee.work_arrived.set()

    def _fail_without_calling(self) -> None:
        """So that the orders waiting to close show as stuck, with the reason. Then they leave this queue."""
        error = NoAnswer(self.callee.breaker.last_error)
        jobs = self._queue.lease([(Priority.DEADLINE, MOST_AT_ONCE)], MOST_AT_ONCE, sending=False)
        self._results += [CallResult(job, error, called=False) for job in jobs]
        self._finished.set()
