"""The one step that every trigger wakes: claim what is due, oldest first, and settle it."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

from webapp.actions.processing_errors import set_aside
from webapp.clock import Instant
from webapp.orders import review
from webapp.orders.book import Book
from webapp.orders.model import Actor, Order
from webapp.orders.timers import Timer, Trigger
from webapp.runtime.isolation import in_halves
from webapp.runtime.services import Services
from webapp.store.database import DatabaseUnavailable

BATCH = 1_000
CROWD = 20  # in the time that this many take, more have fallen due: no need to wait for Redis to say so


class Shortcut(Protocol):
    """See workers/shortcut.py."""

    def lease(self, book: Book, due: Sequence[Order]) -> None: ...

    def start(self) -> None: ...


def settle_batch(
    services: Services,
    timer: Timer,
    trigger: Trigger,
    since: Instant | None = None,
    shortcut: Shortcut | None = None,
) -> bool:
    """Return whether more may be due."""
    claimed: list[int] = []

    def settle(book: Book, only: Sequence[int] | None) -> bool:
        due = book.claim_due(timer, BATCH, only, since)
        if only is None:
            claimed[:] = [order.id for order in due]
        review.settle_due(book, timer, trigger, due)
        if shortcut:
            shortcut.lease(book, due)
        return book.more_due or len(due) >= CROWD

    def commit(only: Sequence[int] | None) -> bool:
        more_due = services.change(Actor(f"timer:{trigger}"), settle, only)
        if shortcut:
            shortcut.start()
        return more_due

    try:
        return commit(None)
    except Exception as error:
        if isinstance(error, DatabaseUnavailable) or not claimed:
            raise
        in_halves(claimed, commit, partial(set_aside, services))
    return len(claimed) == BATCH  # not for a mere crowd, which might be orders that cannot even be set aside
