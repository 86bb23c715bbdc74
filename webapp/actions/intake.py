"""Taking orders. Requests that arrive together share one commit, and each is answered only after it."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import gevent
from gevent.event import AsyncResult

from webapp.actions.isolation import in_halves
from webapp.actions.services import Services
from webapp.actions.turns import let_others_run
from webapp.orders import placing
from webapp.orders.model import Actor
from webapp.orders.placing import NewOrder, Placement
from webapp.store.database import DatabaseUnavailable

# A commit of this many holds the process for about ten milliseconds, and deadlines wait behind it.
MOST_PER_COMMIT = 250


class _Request(NamedTuple):
    actor: Actor
    orders: Sequence[NewOrder]
    answer: "AsyncResult[list[Placement]]"


class Intake:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._waiting: deque[_Request] = deque()
        self._committing = False

    def place(self, actor: Actor, orders: Sequence[NewOrder]) -> list[Placement]:
        placements: list[Placement] = []
        for start in range(0, len(orders), MOST_PER_COMMIT):
            request = _Request(actor, orders[start : start + MOST_PER_COMMIT], AsyncResult())
            self._waiting.append(request)
            if not self._committing:
                self._committing = True
                gevent.spawn(self._commit_all)
            placements += request.answer.get() or []
        return placements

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

    def _take_group(self) -> list[_Request]:
        group = [self._waiting.popleft()]
        room = MOST_PER_COMMIT - len(group[0].orders)
        while (
            self._waiting
            and self._waiting[0].actor == group[0].actor
            and len(self._waiting[0].orders) <= room
        ):
            group.append(self._waiting.popleft())
            room -= len(group[-1].orders)
        return group

    def _commit(self, group: Sequence[_Request]) -> None:
        orders = [order for request in group for order in request.orders]
        placements = iter(self._services.change(group[0].actor, lambda book: placing.place(book, orders)))
        for request in group:
            request.answer.set([next(placements) for _ in request.orders])
