"""The runway as lanes and bars, which a template draws: a lane for each provider, a bar for each minute."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from webapp.clock import MINUTE, Instant
from webapp.console.charts import top_without_spikes
from webapp.orders.outcomes import NO_PROVIDER, Outcome
from webapp.queries.ended import Checkout, Ended
from webapp.queries.falling_due import AHEAD, SOON, Count
from webapp.queries.sums import Sums

BEHIND = 10 * MINUTE
LEAST_TOP = 4  # so that a single order does not look like a crowd
TALLEST, SHORTEST, THINNEST = 60, 6, 1.5  # in hundredths of a lane
FEW_BARS = 10
ROOM = 7 * MINUTE  # that a bar's value takes
KINDS = ("paid", "closed", "waiting", "due")  # from the bottom of a bar up
_KIND_OF = {Outcome.PAID.value: "paid", Outcome.RESCUED.value: "paid"}

Minutes = defaultdict[Instant, defaultdict[str, Sums]]  # by kind


class Piece(NamedTuple):
    kind: str
    sums: Sums
    y: float
    height: float


class Bar(NamedTuple):
    minute: Instant
    pieces: list[Piece]
    orders: int


class Period(NamedTuple):
    start: Instant
    end: Instant
    sums: Sums


def _minutes() -> Minutes:
    return defaultdict(lambda: defaultdict(Sums))


def _orders(kinds: dict[str, Sums]) -> int:
    return sum(sums.orders for sums in kinds.values())


@dataclass
class Lane:
    account: str
    checkout: Checkout | None
    past: Minutes = field(default_factory=_minutes)
    future: Minutes = field(default_factory=_minutes)
    totals: defaultdict[str, Sums] = field(default_factory=lambda: defaultdict(Sums))

    def put(self, minute: Instant, kind: str, sums: Sums) -> None:
        (self.future if kind == "due" else self.past)[minute][kind].include(sums)
        self.totals[kind].include(sums)

    def periods(self) -> list[Period]:
        found: defaultdict[Instant, Sums] = defaultdict(Sums)
        for minute, kinds in self.future.items():
            found[minute - minute % SOON].include(kinds["due"])
        return [Period(start, start + SOON, found[start]) for start in sorted(found)]


class Runway:
    def __init__(self, now: Instant, due: Count, ended: Ended, accounts: Iterable[str]) -> None:
        self.origin = now - now % MINUTE
        self.first = self.origin - BEHIND
        self._checkouts = ended.checkouts
        self._lanes: dict[str, Lane] = {}
        for account in (*accounts, *ended.checkouts):
            self._lane(account)
        for cell, sums in due.cells.items():
            if cell.overdue:  # however long ago, it stays in sight
                self._lane(cell.account).put(max(cell.minute, self.first + MINUTE), "waiting", sums)
            elif cell.minute >= self.origin:
                self._lane(cell.account).put(cell.minute, "due", sums)
        for minute, groups in ended.minutes.items():
            for outcome, account, currency, orders, amount in groups:
                (sums := Sums()).add(currency, orders, amount)
                self._lane(account).put(minute, _KIND_OF.get(outcome, "closed"), sums)
        lanes = self._lanes.values() or [self._lane(NO_PROVIDER)]
        self.lanes = sorted(lanes, key=lambda lane: (lane.account == NO_PROVIDER, lane.account))
        # What has ended needs nobody, so a burst of it may not flatten what is to come.
        minutes = [kinds for lane in lanes for side in (lane.past, lane.future) for kinds in side.values()]
        still_open = (kinds for kinds in minutes if kinds.keys() & {"waiting", "due"})
        self.top = max([LEAST_TOP, top_without_spikes(map(_orders, minutes)), *map(_orders, still_open)])

    def _lane(self, account: str) -> Lane:
        if account not in self._lanes:
            self._lanes[account] = Lane(account, self._checkouts.get(account))
        return self._lanes[account]

    def bars(self, minutes: Minutes) -> list[Bar]:
        bars = []
        for minute, kinds in sorted(minutes.items()):
            orders = _orders(kinds)
            whole, y, pieces = max(TALLEST * min(orders / self.top, 1), SHORTEST), 100.0, []
            for kind in filter(kinds.__contains__, KINDS):
                height = round(max(whole * kinds[kind].orders / orders, THINNEST), 1)
                y = round(y - height, 1)
                pieces.append(Piece(kind, kinds[kind], y, height))
            bars.append(Bar(minute, pieces, orders))
        return bars

    @staticmethod
    def values_at(bars: list[Bar]) -> dict[Instant, float]:
        """The fullest bars show their value, where there is room: how high, to clear their neighbours."""
        ranked = sorted(bars, key=lambda bar: -bar.orders)
        least = 2 * ranked[len(bars) // 2].orders if len(bars) > FEW_BARS else 0
        chosen: dict[Instant, float] = {}
        for bar in ranked:
            if (bar.orders >= least or not chosen) and all(abs(bar.minute - at) > ROOM for at in chosen):
                near = (each for each in bars if abs(each.minute - bar.minute) < ROOM)
                chosen[bar.minute] = min(each.pieces[-1].y for each in near)
        return chosen

    def x(self, minute: Instant, past: bool, share: float = 0) -> str:
        """Of a point in this minute, across its side of the line. The browser slides both along."""
        start, width = (self.first, BEHIND) if past else (self.origin, AHEAD + MINUTE)
        return f"{100 * (minute + share * MINUTE - start) / width:.2f}%"
