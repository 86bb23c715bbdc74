"""Calls one provider account, or the shop: the most urgent first, within its pool, rate and breaker.

Starting calls and recording their results are two loops: each works while the other awaits the database.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Generic

from webapp.actions.processing_errors import set_aside
from webapp.calls.leases import QUEUES
from webapp.calls.queue import A, CallResult, J, Shares
from webapp.clock import SECOND
from webapp.orders.model import Priority
from webapp.providers.protocol import NoAnswer
from webapp.runtime.isolation import in_halves
from webapp.runtime.turns import let_others_run, turn_the_loop
from webapp.workers.pool import FEW, CallPool
from webapp.workers.shortcut import Shortcut

ROUTINE_SHARE = 0.1  # of the calls in a backlog, so that a lost callback is still noticed
LOCKED_OUT_SECONDS = 0.02


class CallStarter(Generic[J, A]):
    def __init__(self, pool: CallPool[J, A]) -> None:
        self._pool = pool
        self._queue = pool.queue
        self._services = pool.queue.services
        self.callee = pool.callee
        self._routine_credit = 0.0

    def step(self) -> None:
        self.callee.work_arrived.clear()
        room = min(self._pool.room, self._pool.calls_a_commit)
        self._pool.needs_room = room <= 0
        self.callee.work_arrived.wait(self._start(room) if room > 0 else 1)
        _take_turn(self._pool)

    def _start(self, room: int) -> float:
        """Return how long to rest."""
        pool, callee, now = self._pool, self.callee, self._services.now()
        with self._services.database.read() as tx:
            heads = self._queue.waiting(tx, now, room + 1)
        due = Counter({head.queue: head.due for head in heads})
        wanted = self._through_breaker(due) if callee.breaker.open else due.total()
        # What the shortcut has leased goes first, or its leases might run out while it waits for the rate.
        granted = 0 if pool.waits_for_the_rate else callee.rate_limit.take(min(wanted, room))
        pool.is_behind = granted < due.total()
        jobs = pool.lease(self._shares(due, granted), granted) if granted else []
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

    def _fail_without_calling(self) -> None:
        """So that the orders waiting to close show as stuck, with the reason. Then they leave this queue."""
        error = NoAnswer(self.callee.breaker.last_error)
        most = self._pool.calls_a_commit
        jobs = self._queue.lease([(Priority.DEADLINE, most)], most, sending=False)
        self._pool.results += [CallResult(job, error, called=False) for job in jobs]
        self._pool.finished.set()


class CallRecorder(Generic[J, A]):
    def __init__(self, pool: CallPool[J, A], shortcut: Shortcut) -> None:
        self._pool = pool
        self._shortcut = shortcut
        self._was_down = False

    def step(self) -> None:
        pool, callee = self._pool, self._pool.callee
        if not pool.results:
            pool.finished.clear()
            pool.finished.wait(1)
        _take_turn(pool)
        self._record()
        if self._was_down and not callee.breaker.open:
            self._shortcut.services.database.write(pool.queue.hasten_retries)
            callee.work_arrived.set()
        self._was_down = callee.breaker.open

    def finish(self, within_seconds: float) -> None:
        self._pool.end(within_seconds)
        while self._pool.results:
            self._record()

    def _record(self) -> None:
        """Where a result cannot be recorded, its lease runs out and the call is made again."""
        queue = self._pool.queue

        # The halves come in order. Each leaves the list when done, so that an outage puts back only the rest.
        def record(some: Sequence[CallResult[J, A]]) -> None:
            self._shortcut.change(queue.actor, lambda book: queue.record(book, some))
            del results[: len(some)]

        def give_up(result: CallResult[J, A], error: Exception) -> None:
            set_aside(queue.services, result.job.order_id, error)
            del results[0]

        with self._pool.some_results() as results:
            if results:
                in_halves(tuple(results), record, give_up)


def _take_turn(pool: CallPool[Any, Any]) -> None:
    """A few calls are as urgent as their deadlines. A crowd of them is long work."""
    if max(pool.under_way, len(pool.results)) > FEW:
        let_others_run()
    else:
        turn_the_loop()
