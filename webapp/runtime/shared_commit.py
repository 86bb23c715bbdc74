"""Requests that arrive together share one commit, and each is answered only after it."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import gevent
from gevent.event import AsyncResult

from webapp.orders.model import Actor
from webapp.runtime.isolation import in_halves
from webapp.runtime.turns import let_others_run
from webapp.store.database import DatabaseUnavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

# A commit of this many holds the process for about ten milliseconds, and deadlines wait behind it.
MOST_PER_COMMIT = 250


@dataclass(frozen=True, slots=True)
class _Request(Generic[Item, Result]):
    actor: Actor
    items: Sequence[Item]
    weight: int
    answer: "AsyncResult[Sequence[Result]]"


class SharedCommit(Generic[Item, Result]):
    def __init__(self, commit: Callable[[Actor, Sequence[Item]], Sequence[Result]]) -> None:
        """`commit` gives a result for each item."""
        self._commit_items = commit
        self._waiting: deque[_Request[Item, Result]] = deque()
        self._committing = False

    def join(self, actor: Actor, items: Sequence[Item], weight: int) -> Sequence[Result]:
        request: _Request[Item, Result] = _Request(actor, items, weight, AsyncResult())
        self._waiting.append(request)
        if not self._committing:
            self._committing = True
            gevent.spawn(self._commit_all)
        return request.answer.get() or []

    def _commit_all(self) -> None:
        try:
            while self._waiting:
                self._commit_next()
        finally:
            self._committing = False

    def _commit_next(self) -> None:
        let_others_run()  # timers go first, and other requests join this commit
        group = self._take_group()
        try:
            in_halves(group, self._commit, lambda request, error: request.answer.set_exception(error))
        except DatabaseUnavailable as error:
            for request in (*group, *self._waiting):
                if not request.answer.ready():
                    request.answer.set_exception(error)
            self._waiting.clear()

    def _take_group(self) -> list[_Request[Item, Result]]:
        group = [self._waiting.popleft()]
        room = MOST_PER_COMMIT - group[0].weight
        while self._waiting and self._waiting[0].actor == group[0].actor and self._waiting[0].weight <= room:
            group.append(self._waiting.popleft())
            room -= group[-1].weight
        return group

    def _commit(self, group: Sequence[_Request[Item, Result]]) -> None:
        results = iter(
            self._commit_items(group[0].actor, [item for request in group for item in request.items])
        )
        for request in group:
            request.answer.set([next(results) for _ in request.items])
