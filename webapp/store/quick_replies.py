"""A PostgreSQL connection that, for urgent work, waits a moment for each reply before it lets others run.

A server on the same machine answers most statements sooner than a turn of the event loop takes. Yielding for
each would cost more than the statement, and let every other greenlet's work into the middle of a close.
"""

import os
import select
import time
from contextvars import ContextVar
from typing import Any, TypeVar

import psycopg
from gevent import monkey
from psycopg.abc import PQGen
from psycopg.pq import TransactionStatus
from psycopg.waiting import Ready, Wait

T = TypeVar("T")

MOMENT_SECONDS = 0.001
urgent = ContextVar("urgent", default=False)  # each greenlet has its own
_poll = monkey.get_original("select", "poll")


class Connection(psycopg.Connection[Any]):
    _is_quick = (
        True  # until a reply takes longer, as in a large batch or from afar; then for that transaction
    )

    def wait(self, gen: PQGen[T], *given: Any, **named: Any) -> T:
        self._is_quick |= self.pgconn.transaction_status == TransactionStatus.IDLE
        if self._is_quick and urgent.get():
            gen = self._taking_quick_replies(gen)
        return super().wait(gen, *given, **named)

    def _taking_quick_replies(self, gen: PQGen[T]) -> PQGen[T]:
        try:
            wanted = next(gen)
            while True:
                ready = Ready.R if wanted == Wait.R and self._reply_comes() else (yield wanted)
                wanted = gen.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _reply_comes(self) -> bool:
        watch, give_up = _poll(), time.perf_counter() + MOMENT_SECONDS
        watch.register(self.pgconn.socket, select.POLLIN)
        while self._is_quick and not watch.poll(0):
            self._is_quick = time.perf_counter() < give_up
            os.sched_yield()  # the server may need this very core
        return self._is_quick
