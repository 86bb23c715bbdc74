"""What a statement adds up to in each currency, beside our books as they stood when it came."""

from collections.abc import Iterable
from typing import NamedTuple

from webapp.providers.statements.protocol import PAYMENT, REFUND
from webapp.statements.model import Found, StoredLine, Sums

THEIRS, OURS = 0, 1


class Pair(NamedTuple):
    theirs: int
    ours: int

    @property
    def difference(self) -> int:
        return self.theirs - self.ours


class Sum(NamedTuple):
    payments: Pair
    refunds: Pair

    @property
    def net(self) -> Pair:
        return Pair(self.payments.theirs - self.refunds.theirs, self.payments.ours - self.refunds.ours)


def add(sums: Sums, lines: Iterable[StoredLine]) -> Sums:
    """In place. A line that is not yet paid counts for neither side."""
    matched, only_ours, pending = Found.MATCHED, Found.ONLY_OURS, Found.PENDING
    for line in lines:
        if line.found == pending:
            continue
        sides = (sums.get(line.currency) or _begin(sums, line.currency))[line.kind]
        if line.found != only_ours:
            sides[THEIRS] += line.amount
        if line.found in (matched, only_ours):
            sides[OURS] += line.amount
        elif line.our_currency and line.our_amount:
            _begin(sums, line.our_currency)[line.kind][OURS] += line.our_amount
    return sums


def _begin(sums: Sums, currency: str) -> dict[str, list[int]]:
    return sums.setdefault(currency, {PAYMENT: [0, 0], REFUND: [0, 0]})


def by_currency(sums: Sums | None) -> dict[str, Sum]:
    return {code: Sum(Pair(*it[PAYMENT]), Pair(*it[REFUND])) for code, it in sorted((sums or {}).items())}
