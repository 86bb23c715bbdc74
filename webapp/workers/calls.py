"""Calls one provider account, or the shop: the most urgent first, within its pool, rate and breaker."""

from collections import Counter
from typing import Generic

from gevent.pool import Pool

from webapp.calls.leases import QUEUES
from webapp.calls.queue import A, CallQueue, CallResult, J
from webapp.clock import SECOND
from webapp.orders.model import Priority
from webapp.providers.protocol import NoAnswer
from webapp.runtime.turns import let_others_run

MOST_FAILED_AT_ONCE = 200


class CallWorker(Generic[J, A]):
    def __init__(self, queue: CallQueue[J, A]) -> None:
        self._queue = queue
        self._services = queue.services
        self._callee = queue.callee
        self._calls = Pool(queue.callee.pool)
        self._outcomes: list[CallResult[J, A]] = []
        self._was_down = False

    def step(self) -> None:
        self._callee.work_arrived.clear()
        self._record()
        rest_seconds = self._start_calls() if self._calls.free_count() else 1
        self._callee.work_arrived.wait(rest_seconds)
        let_others_run()

    def finish(self, within_seconds: float) -> None:
        self._calls.join(within_seconds)
        self._calls.kill()
        self._record()

    def _record(self) -> None:
        if outcomes := self._outcomes[:]:
            self._queue.record(outcomes)
            del self._outcomes[: len(outcomes)]
        if self._was_down and not self._callee.breaker.open:
            self._services.database.write(self._queue.hasten_retries)
        self._was_down = self._callee.breaker.open

    def _start_calls(self) -> float:
        """Return how long to rest."""
        callee, room, now = self._callee, self._calls.free_count(), self._services.now()
        with self._services.database.read() as tx:
            waiting = self._queue.waiting(tx, now, room)
        due = Counter(queue for queue, due_at in waiting if due_at <= now)
        next_due = min((due_at for _, due_at in waiting if due_at > now), default=now + SECOND)
        wanted = self._through_breaker(due) if callee.breaker.open else due.total()
        granted = callee.rate_limit.take(min(wanted, room)) if wanted else 0
        if granted:
            for job in self._queue.lease([queue for queue in QUEUES if due[queue]], granted):
                self._calls.spawn(self._call, job)
        if callee.breaker.open and due[Priority.DEADLINE]:
            self._fail_without_calling()
            return 0.01
        if granted < min(wanted, room):
            return min(max(0.5 / callee.rate, 0.015), 0.1)
        return max(next_due - now, 0) / SECOND

    def _through_breaker(self, due: Counter[int]) -> int:
        return due[Priority.WAITED_FOR] or int(bool(due) and self._callee.breaker.take_probe())

    def _call(self, job: J) -> None:
        self._outcomes.append(self._queue.call(job))
        self._callee.work_arrived.set()

    def _fail_without_calling(self) -> None:
        """So that the orders waiting to close show as stuck, with the reason. Then they leave this queue."""
        error = NoAnswer(self._callee.breaker.last_error)
        jobs = self._queue.lease([Priority.DEADLINE], MOST_FAILED_AT_ONCE, sending=False)
        self._outcomes += [CallResult(job, error, called=False) for job in jobs]
