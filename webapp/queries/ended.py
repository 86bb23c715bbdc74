"""How orders have ended lately and today, from the running counts."""

from collections import Counter, defaultdict
from typing import NamedTuple

from webapp.clock import DAY, HOUR, MINUTE, Instant
from webapp.orders import outcomes, tallies
from webapp.orders.outcomes import NO_PROVIDER, Group, Outcome
from webapp.queries.sums import Sums
from webapp.store.database import Transaction

LATELY = 30 * MINUTE
FEWEST_TO_JUDGE = 20


class Share(NamedTuple):
    """Of the orders that ended. Any close counts: a shop that is only watched cancels its own."""

    paid: int
    closed: int

    @property
    def orders(self) -> int:
        return self.paid + self.closed

    @property
    def percent(self) -> int:
        return round(100 * self.paid / self.orders)


class Checkout(NamedTuple):
    account: str
    lately: Share
    before: Share  # in the day before that

    @property
    def looks_broken(self) -> bool:
        enough = min(self.lately.orders, self.before.orders) >= FEWEST_TO_JUDGE
        return enough and self.account != NO_PROVIDER and 2 * self.lately.percent < self.before.percent


class Ended(NamedTuple):
    minutes: dict[Instant, list[Group]]
    today: defaultdict[str, Sums]  # by outcome
    checkouts: dict[str, Checkout]


def read(tx: Transaction, midnight: Instant, minutes_from: Instant) -> Ended:
    # In some zones the day does not begin on a whole hour of UTC.
    first_hour, later = midnight + -midnight % HOUR, tx.now + HOUR
    minutes, hours, first_minutes = tallies.named(
        tx,
        outcomes.PREFIX,
        (MINUTE, tx.now - LATELY, later),
        (HOUR, min(midnight, tx.now - DAY), later),
        (MINUTE, midnight, first_hour),
    )
    today: defaultdict[str, Sums] = defaultdict(Sums)
    of_today = [*first_minutes.values(), *(counts for at, counts in hours.items() if at >= first_hour)]
    for group in outcomes.groups(_total(of_today)):
        today[group.outcome].add(group.currency, group.orders, group.amount)
    lately, all_day = _total([*minutes.values()]), _total([*hours.values()])
    now, before = _shares(lately), _shares(all_day - lately)
    return Ended(
        {at: list(outcomes.groups(counts)) for at, counts in minutes.items() if at >= minutes_from},
        today,
        {name: Checkout(name, share, before.get(name, Share(0, 0))) for name, share in now.items()},
    )


def _total(some: list[Counter[str]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for counts in some:
        total.update(counts)
    return total


def _shares(counts: Counter[str]) -> dict[str, Share]:
    orders: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for group in outcomes.groups(counts):
        orders[group.account][group.outcome] += group.orders
    return {
        account: Share(
            each[Outcome.PAID] + each[Outcome.RESCUED], each[Outcome.LOST] + each[Outcome.CANCELLED]
        )
        for account, each in orders.items()
    }
