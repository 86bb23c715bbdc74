"""When few orders are due and nothing is queued, the closer leases their calls in its own transaction.

That saves the two transactions in which a call worker would find and lease them.
"""

from collections.abc import Collection, Sequence
from typing import Any

from webapp.orders import schedule
from webapp.orders.book import Book
from webapp.orders.model import Order
from webapp.workers.calls import FEW, CallWorker


class Shortcut:
    def __init__(self, workers: Collection[CallWorker[Any, Any]]) -> None:
        self._workers = workers
        self._leased: list[tuple[CallWorker[Any, Any], Sequence[Any]]] = []

    def lease(self, book: Book, due: Sequence[Order]) -> None:
        """It may run again, if the transaction loses a race."""
        self._leased = []
        if len(due) > FEW or not (book.accounts_to_call or book.shop_to_ask) or book.watching:
            return
        self._leased = [(worker, worker.lease_at_once(book, due)) for worker in list(self._workers)]
        book.accounts_to_call, book.shop_to_ask = set(), False
        for order in due:
            schedule.note_calls(book, order)

    def start(self) -> None:
        """After the commit."""
        for worker, jobs in self._leased:
            worker.start_leased(jobs)
