"""Taking orders."""

from collections.abc import Iterator, Sequence

from gevent.lock import Semaphore

from webapp.clock import SECOND
from webapp.orders.model import Actor
from webapp.orders.timers import Timer
from webapp.runtime.services import Services
from webapp.runtime.shared_commit import MOST_PER_COMMIT, SharedCommit
from webapp.verbs import placing
from webapp.verbs.placing import Draft, Placement

ITEMS_LIKE_AN_ORDER = 8  # this many cost as much to store as one more order
# One commit of this many is a fifth cheaper than four, but takes 30 ms, which no deadline should wait for.
MOST_WHILE_QUIET = 1_000
NEAR = SECOND


class Intake:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._commits = SharedCommit(self._commit)
        self._large_request = Semaphore()

    def place(self, actor: Actor, drafts: Sequence[Draft]) -> list[Placement]:
        if (weight := sum(map(_weight, drafts))) <= MOST_PER_COMMIT:
            return list(self._commits.join(actor, drafts, weight)) if drafts else []
        # Large requests go one at a time. Then a small one waits for one commit at most, and the next large
        # one is read while the database works, where they would otherwise all end and begin together.
        with self._large_request:
            portions = _portions(drafts, MOST_PER_COMMIT if self._deadline_is_near() else MOST_WHILE_QUIET)
            return [each for portion in portions for each in self._commits.join(actor, *portion)]

    def _deadline_is_near(self) -> bool:
        return self._services.pending_work.is_due_by(Timer.PAY, self._services.now() + NEAR)

    def _commit(self, actor: Actor, drafts: Sequence[Draft]) -> list[Placement]:
        return self._services.change(actor, placing.place, drafts)


def _weight(order: Draft) -> int:
    return 1 + len(order.items) // ITEMS_LIKE_AN_ORDER


def _portions(orders: Sequence[Draft], most: int) -> Iterator[tuple[Sequence[Draft], int]]:
    """Runs of orders that each fill a commit, with their weights."""
    start = weight = 0
    for end, order in enumerate(orders, 1):
        weight += _weight(order)
        if weight >= most or end == len(orders):
            yield orders[start:end], weight
            start, weight = end, 0
