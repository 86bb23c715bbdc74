"""Taking orders."""

from collections.abc import Iterator, Sequence

from webapp.actions.services import Services
from webapp.actions.shared_commit import MOST_PER_COMMIT, SharedCommit
from webapp.orders import placing
from webapp.orders.model import Actor
from webapp.orders.placing import NewOrder, Placement

ITEMS_LIKE_AN_ORDER = 8  # this many cost as much to store as one more order


class Intake:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._commits: SharedCommit[NewOrder, Placement] = SharedCommit()

    def place(self, actor: Actor, orders: Sequence[NewOrder]) -> list[Placement]:
        def commit(together: Sequence[NewOrder]) -> list[Placement]:
            return self._services.change(actor, lambda book: placing.place(book, together))

        return [each for portion in _portions(orders) for each in self._commits.join(actor, commit, *portion)]


def _portions(orders: Sequence[NewOrder]) -> Iterator[tuple[Sequence[NewOrder], int]]:
    """Runs of orders that each fill a commit, with their weights."""
    start = weight = 0
    for end, order in enumerate(orders, 1):
        weight += 1 + len(order.items) // ITEMS_LIKE_AN_ORDER
        if weight >= MOST_PER_COMMIT or end == len(orders):
            yield orders[start:end], weight
            start, weight = end, 0
