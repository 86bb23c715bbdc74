"""Adding up a stretch of time: the stored sums, the entries at its ends, and what is not counted yet."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import BigInteger, bindparam, cast, func, select

from webapp.clock import Duration, Instant, from_datetime, to_datetime
from webapp.reports import counting, entries
from webapp.reports.counting import PERIODS, Change, Totals
from webapp.reports.entries import Kind
from webapp.runtime.turns import let_others_run
from webapp.store.database import Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.orders import cases
from webapp.store.tables.reports import report_entries, report_sums

MOST_UNCOUNTED = 20_000  # events and older orders that a report works through by itself
ROWS_A_SLICE = 1_000
PERIODS_A_SLICE = 500
NO_END = 2**62

_sums = report_sums.c
_FIGURES = [cast(func.sum(each), BigInteger) for each in _sums["times", "amount", "units"]]
_OF_PERIOD = _sums.period == bindparam("period")
_BY_NAME = (
    select(_sums.kind, _sums.currency, _sums.name, *_FIGURES)
    .where(_OF_PERIOD, among(_sums.kind, list(Kind)), among(_sums.start, listed("starts")))
    .group_by(_sums.kind, _sums.currency, _sums.name)
)
_LOST_BY_START = (
    select(_sums.start, _sums.currency, *_FIGURES)
    .where(_OF_PERIOD, _sums.kind == Kind.TIMED_OUT.value, among(_sums.start, listed("starts")))
    .group_by(_sums.start, _sums.currency)
)
_at = report_entries.c.at
_EXTENT = select(select(func.min(_at)).scalar_subquery(), select(func.max(_at)).scalar_subquery())
_ENTRIES = select(_at, report_entries.c.lines).where(_at >= bindparam("start"), _at < bindparam("end"))
# They can change without an event, so the sums cannot follow them.
_CASES_WITHOUT_AN_ORDER = entries.CASES.where(cases.c.order_id.is_(None))


class Added(NamedTuple):
    by_name: Totals  # by kind, currency and name
    lost_by_day: Totals  # by day and currency
    complete: bool


def add_up(tx: Transaction, start: Instant, end: Instant, zone: ZoneInfo) -> Added:
    """From one snapshot, and in slices."""
    progress = counting.progress(tx)
    ids, reached = counting.uncounted(tx, progress, NO_END, MOST_UNCOUNTED)
    complete = counting.uncounted(tx, reached, NO_END, 1)[1] == reached
    added = Added(Totals(), Totals(), complete)
    if complete:
        for some in _slices(sorted(ids), counting.SLICE):
            found = counting.difference(tx, entries.of_orders(tx, some))
            _add_changes(added, found.changes, start, end, zone)
    for rows in tx.execute(_CASES_WITHOUT_AN_ORDER).partitions(ROWS_A_SLICE):
        _add_changes(added, list(counting.put_on(entries.of_cases(rows))), start, end, zone)
        let_others_run()
    first, last = tx.execute(_EXTENT).one()
    if first is not None:
        longest = PERIODS[0]
        start, end = max(start, first - first % longest), min(end, last - last % longest + longest)
        if start < end:
            _add_stored(tx, added, start, end, zone)
    return added


def day_of(at: Instant, zone: ZoneInfo) -> date:
    return to_datetime(at).astimezone(zone).date()


def _add_changes(added: Added, changes: list[Change], start: Instant, end: Instant, zone: ZoneInfo) -> None:
    for at, (kind, currency, name, amount, units), sign in changes:
        if start <= at < end:
            added.by_name.add((kind, currency, name), sign, sign * amount, sign * units)
            if kind == Kind.TIMED_OUT:
                added.lost_by_day.add((day_of(at, zone), currency), sign, sign * amount, 0)


def _add_stored(tx: Transaction, added: Added, start: Instant, end: Instant, zone: ZoneInfo) -> None:
    finest = PERIODS[-1]
    low = min(start + -start % finest, end)
    high = max(end - end % finest, low)
    for left, right in ((start, low), (high, end)):
        ragged = tx.execute(_ENTRIES.execution_options(yield_per=ROWS_A_SLICE), {"start": left, "end": right})
        for rows in ragged.partitions(ROWS_A_SLICE):
            _add_changes(added, [(at, line, 1) for at, lines in rows for line in lines], left, right, zone)
            let_others_run()
    for period, starts in _cover(low, high):
        for some in _slices(starts, 2 if period == PERIODS[0] else 8):
            for kind, currency, name, *total in tx.execute(_BY_NAME, {"period": period, "starts": some}):
                added.by_name.add((kind, currency, name), *total)
    _add_days(tx, added.lost_by_day, low, high, zone)


def _add_days(tx: Transaction, lost: Totals, start: Instant, end: Instant, zone: ZoneInfo) -> None:
    first = day_of(start, zone)
    days = [first + timedelta(days=n) for n in range((day_of(end, zone) - first).days + 1)]
    bounds = [start, *(from_datetime(datetime.combine(day, time(), zone)) for day in days[1:]), end]
    wanted: defaultdict[Duration, list[Instant]] = defaultdict(list)
    for left, right in pairwise(bounds):
        for period, starts in _cover(left, right):
            wanted[period] += starts
    for period, every_start in wanted.items():
        for some in _slices(every_start, PERIODS_A_SLICE):
            for at, currency, *total in tx.execute(_LOST_BY_START, {"period": period, "starts": some}):
                lost.add((days[bisect_right(bounds, at) - 1], currency), *total)


def _cover(
    start: Instant, end: Instant, periods: Sequence[Duration] = PERIODS
) -> Iterator[tuple[Duration, range]]:
    """The fewest stored periods that make up this time, as their length and their starts."""
    if start >= end or not periods:
        return
    period, *shorter = periods
    low = min(start + -start % period, end)
    high = max(end - end % period, low)
    yield period, range(low, high, period)
    yield from _cover(start, low, shorter)
    yield from _cover(high, end, shorter)


def _slices(values: Sequence[int], size: int) -> Iterator[Sequence[int]]:
    for at in range(0, len(values), size):
        yield values[at : at + size]
        let_others_run()
