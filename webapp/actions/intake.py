"""Taking orders."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from gevent.lock import Semaphore

from webapp.orders.model import Actor
from webapp.runtime.services import Services
from webapp.runtime.shared_commit import MOST_PER_COMMIT, SharedCommit
from webapp.verbs import placing
from webapp.verbs.placing import Draft, Placement

ITEMS_LIKE_AN_ORDER = 8  # this many cost as much to store as one more order


class Intake:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._commits = SharedCommit(self._commit)
        self._large_request = Semaphore()

    def place(self, actor: Actor, drafts: Sequence[Draft]) -> list[Placement]:
        portions = list(_portions(drafts))
        # Large requests go one at a time. Then a small one waits for one commit at most, and the next large
        # one is read while the database works, where they would otherwise all end and begin together.
        with self._large_request if len(portions) > 1 else nullcontext():
            return [each for portion in portions for each in self._commits.join(actor, *portion)]

    def _commit(self, actor: Actor, drafts: Sequence[Draft]) -> list[Placement]:
        return self._services.change(actor, placing.place, drafts)


def _portions(orders: Sequence[Draft]) -> Iterator[tuple[Sequence[Draft], int]]:
    """Runs of orders that each fill a commit, with their weights."""
    start = weight = 0
    for end, order in enumerate(orders, 1):
        weight += 1 + len(order.items) // ITEMS_LIKE_AN_ORDER
        if weight >= MOST_PER_COMMIT or end == len(orders):
            yield orders[start:end], weight
            start, weight = end, 0
