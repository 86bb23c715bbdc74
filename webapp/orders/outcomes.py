"""Running counts of how orders ended and what they were worth, by provider and currency. They are tallies."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from webapp.clock import MINUTE, Instant
from webapp.orders.tallies import BILLION, NOT_IN_TOTAL

PREFIX = NOT_IN_TOTAL
NO_PROVIDER = ""


class Outcome(StrEnum):
    PAID = "paid"
    RESCUED = "rescued"  # paid, which only asking before the close found out
    LOST = "lost"  # closed by its timer, and not reopened
    CANCELLED = "cancelled"  # closed by a person or the shop


class Group(NamedTuple):
    outcome: str
    account: str
    currency: str
    orders: int
    amount: int


# The orders' amounts, by time, outcome, account and currency. Appending to a list is all that a close pays.
Amounts = defaultdict[tuple[Instant, str, str, str], list[int]]


def by_minute(ended: Amounts, undone: Amounts) -> defaultdict[Instant, Counter[str]]:
    found: defaultdict[Instant, Counter[str]] = defaultdict(Counter)
    for sign, some in ((1, ended), (-1, undone)):
        for (at, outcome, account, currency), amounts in some.items():
            counts, name = found[at - at % MINUTE], f"{PREFIX}{outcome}:{account}:{currency}"
            billions, units = divmod(sum(amounts), BILLION)
            counts[f"{name}:count"] += sign * len(amounts)
            counts[f"{name}:billions"] += sign * billions
            counts[f"{name}:units"] += sign * units
    return found


def groups(counts: Counter[str]) -> Iterator[Group]:
    for name, orders in counts.items():
        if orders > 0 and name.endswith(":count"):
            stem = name.removesuffix(":count")
            _, outcome, account, currency = stem.split(":")
            amount = counts[f"{stem}:billions"] * BILLION + counts[f"{stem}:units"]
            yield Group(outcome, account, currency, orders, amount)
