"""Running counts of the open cases and their money. They are tallies, which `Book.write` keeps."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from webapp.orders.model import Case
from webapp.orders.reasons import Reason
from webapp.orders.tallies import BILLION, ONLY_IN_TOTAL

STUCK_ORDERS = f"{ONLY_IN_TOTAL}orders"
_CASES = f"{ONLY_IN_TOTAL}cases:"


class Group(NamedTuple):
    reason: str
    currency: str
    account: str  # the one that does not answer, if that is the reason
    cases: int
    amount: int
    further: int  # cases that are counted under another currency, and have money in this one too


def of(some: Iterable[Case]) -> Counter[str]:
    """What these cases add to the tallies. Give all of an order's open cases, or none."""
    counts: Counter[str] = Counter()
    order_ids = set()
    for case in some:
        if case.ended_at is None:
            silent = case.detail if case.reason == Reason.PROVIDER_UNREACHABLE else None
            for currency, amount in case.sums.items():
                name = f"{_CASES}{case.reason}:{currency}:{(silent or '').partition(':')[0]}"
                counts[f"{name}:{'count' if currency == case.currency else 'further'}"] += 1
                counts[f"{name}:billions"] += amount // BILLION
                counts[f"{name}:units"] += amount % BILLION
            order_ids.add(case.order_id)
    counts[STUCK_ORDERS] = len(order_ids - {None})
    return counts


def groups(totals: Counter[str]) -> list[Group]:
    found: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for name, value in totals.items():
        if name.startswith(_CASES):
            reason, currency, account, part = name.removeprefix(_CASES).split(":")
            found[reason, currency, account][part] = value
    return [
        Group(*key, parts["count"], parts["billions"] * BILLION + parts["units"], parts["further"])
        for key, parts in sorted(found.items())
        if parts["count"] or parts["further"]
    ]
