"""The one step that every trigger wakes: claim what is due, oldest first, and settle it."""

from collections.abc import Sequence
from functools import partial

from gevent.event import Event

from webapp.actions.processing_errors import set_aside
from webapp.clock import SECOND, Instant
from webapp.orders import review
from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.orders.timers import Timer, Trigger
from webapp.runtime.isolation import in_halves
from webapp.runtime.turns import right_of_way, turn_the_loop
from webapp.store.database import DatabaseUnavailable
from webapp.workers.pool import calls_a_commit
from webapp.workers.shortcut import Shortcut

BATCH = 1_000
CROWD = 20  # in the time that this many take, more have fallen due: no need to wait for Redis to say so
# A crowd is claimed at the pace of its calls only until it is this late, since other orders wait behind it.
PACED_FOR = 5 * SECOND


def settle_when_woken(shortcut: Shortcut, timer: Timer, stopping: Event) -> None:
    services = shortcut.services
    wakeup = services.wakeups[timer]
    trigger = wakeup.wait()
    if not stopping.is_set():
        services.show_presence()
        _settle_what_is_due(shortcut, timer, trigger, stopping)
    if stopping.is_set():
        wakeup.wake(trigger)


def _settle_what_is_due(shortcut: Shortcut, timer: Timer, trigger: Trigger, stopping: Event) -> None:
    services = shortcut.services
    wakeup, calls = services.wakeups[timer], calls_a_commit(services)
    room = calls * services.batches_at_once

    def is_paced() -> bool:
        return shortcut.keeps_up(room) and services.now() - (wakeup.next_due or 0) < PACED_FOR

    def step(limit: int, since: Instant | None) -> bool:
        if more := settle_batch(shortcut, timer, trigger, limit, since) and not stopping.is_set():
            wakeup.wake(trigger)
            turn_the_loop()
        return more

    # PostgreSQL's index keeps what has been settled until a vacuum, so amid a crowd we skip to where the
    # last sweep found it to begin. Each step wakes a closer again, which looks before that too.
    with right_of_way():
        more = step(calls, None)
        while more and not is_paced():
            more = step(BATCH, wakeup.next_due)
    while more and is_paced():
        shortcut.wait_for_room(room)
        more = step(calls, wakeup.next_due)


def settle_batch(
    shortcut: Shortcut, timer: Timer, trigger: Trigger, limit: int = BATCH, since: Instant | None = None
) -> bool:
    """Return whether more may be due."""
    claimed: list[int] = []

    def commit(only: Sequence[int] | None) -> bool:
        def settle(book: Book) -> bool:
            due = book.claim_due(timer, limit, only, since)
            if only is None:
                claimed[:] = [order.id for order in due]
            review.settle_due(book, timer, trigger, due)
            return book.more_due or len(due) >= CROWD

        return shortcut.change(Actor(f"timer:{trigger}"), settle)

    try:
        return commit(None)
    except Exception as error:
        if isinstance(error, DatabaseUnavailable) or not claimed:
            raise
        in_halves(claimed, commit, partial(set_aside, shortcut.services))
    return len(claimed) == limit  # not for a mere crowd, which might be orders that cannot even be set aside
