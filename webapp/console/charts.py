"""The health page's charts as coordinates, which a template draws as SVG, so they are live."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import log10
from typing import NamedTuple

from flask_babel import gettext

from webapp.clock import Duration, Instant
from webapp.orders import tallies

HEIGHT = 100
FLOWS = ("created", "paid", "closed")
# Lateness spans milliseconds to minutes, so each step of this scale is ten times the last.
DELAY_STEPS_MS = (10, 100, 1000, 10_000)
FEWEST_BARS = 7
SPIKE, FEWEST_TO_JUDGE = 5, 8

Buckets = Sequence[tuple[Instant, Counter[str]]]


class Flow(NamedTuple):
    top: int
    peak: int  # above the top, if a spike is cut off
    lines: dict[str, str]  # SVG points, by name


def buckets(series: Mapping[Instant, Counter[str]], period: Duration, count: int, now: Instant) -> Buckets:
    last = now - now % period
    return [(at, series.get(at, Counter())) for at in range(last - (count - 1) * period, last + 1, period)]


def flow(found: Buckets) -> Flow:
    top = _round_up(top_without_spikes(max(counts[name] for name in FLOWS) for _, counts in found))

    def line(name: str) -> str:
        heights = (HEIGHT * (1 - min(counts[name] / top, 1)) for _, counts in found)
        return " ".join(f"{x + 0.5},{y:.1f}" for x, y in enumerate(heights))

    return Flow(
        top, max(counts[name] for _, counts in found for name in FLOWS), {name: line(name) for name in FLOWS}
    )


def top_without_spikes(values: Iterable[int]) -> int:
    """A scale that held a flash sale would flatten all the rest. A spike is several times a busy period."""
    busy = sorted(filter(None, values))
    if len(busy) < FEWEST_TO_JUDGE:
        return max(busy, default=0)
    return max(value for value in busy if value <= SPIKE * busy[len(busy) * 3 // 4])


def _round_up(value: int) -> int:
    """To a round number whose half is whole."""
    tops: Iterator[int] = (step * 10**power for power in range(18) for step in (2, 4, 6, 10))
    return next(top for top in tops if top >= value)


def delay_ms(counts: Counter[str]) -> float | None:
    return tallies.lateness_quantile_ms(counts, 0.99) if counts["closed"] else None


def since_first_delay(found: Buckets) -> Buckets:
    """A new installation's few bars fill the chart, instead of huddling at its edge."""
    first = next((index for index, (_, counts) in enumerate(found) if delay_ms(counts)), 0)
    return found[min(first, len(found) - FEWEST_BARS) :]


def delay_height(milliseconds: float) -> float:
    return round(min(max(log10(milliseconds) / len(DELAY_STEPS_MS), 0.03), 1) * HEIGHT, 1)


def delay_words(milliseconds: float | None) -> str:
    """Tallies know the bound of a bucket, not the exact figure."""
    if milliseconds is None:
        return "–"
    if milliseconds == float("inf"):
        return str(gettext("over 10 min"))
    return f"≤ {milliseconds:g} ms" if milliseconds < 1000 else f"≤ {milliseconds / 1000:g} s"
