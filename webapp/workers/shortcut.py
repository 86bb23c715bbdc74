"""While nothing is queued, a transaction that plans calls leases them too.

That saves the transactions in which a call worker would find and lease them.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from webapp.orders import schedule
from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.runtime.services import Services
from webapp.workers.pool import CallPool

T = TypeVar("T")


class Shortcut:
    """It remembers its last transaction, so each greenlet needs its own."""

    def __init__(self, services: Services, pools: Collection[CallPool[Any, Any]] = ()) -> None:
        self.services = services
        self._used: list[CallPool[Any, Any]] = []  # by the last transaction, if it left no call to a queue
        self._pools = pools
        self._leased: dict[CallPool[Any, Any], Sequence[Any]] = {}

    def change(self, actor: Actor, work: Callable[[Book], T]) -> T:
        """As `Services.change`. The calls start after the commit."""

        def work_and_lease(book: Book) -> T:
            self._give_back()  # it runs again if it loses a race
            result = work(book)
            if (book.accounts_to_call or book.shop_to_ask) and not book.pause:
                self._lease(book)
            return result

        try:
            result = self.services.change(actor, work_and_lease)
        except BaseException:
            self._give_back()
            raise
        for pool, jobs in self._leased.items():
            pool.start_promised(jobs)
        self._leased = {}
        return result

    def keeps_up(self, calls: int) -> bool:
        """Whether the last transaction's calls all took the shortcut, and this many more could."""
        return bool(self._used) and all(pool.can_take(calls) for pool in self._used)

    def wait_for_room(self, calls: int) -> None:
        """In the pools that the last transaction used. It gives up within moments."""
        for pool in self._used:
            pool.wait_for_room(calls)

    def _lease(self, book: Book) -> None:
        for pool in list(self._pools):
            if jobs := pool.lease_at_once(book):
                self._leased[pool] = jobs
        if self._leased:
            book.accounts_to_call, book.shop_to_ask = set(), False
            for order in book.orders.values():
                schedule.note_calls(book, order)
        self._used = [] if book.accounts_to_call or book.shop_to_ask else list(self._leased)

    def _give_back(self) -> None:
        for pool, jobs in self._leased.items():
            pool.give_back(jobs)
        self._leased, self._used = {}, []
