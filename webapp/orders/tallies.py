"""Exact running counts, in total and by minute and hour, so that no page has to count orders.

Names: `status:<status>` (net change), `created`, `paid`, `closed`, `confirmed`, `rescued`, `units_released`,
`closed_by:<source>`, and for closes by a timer `late:<upper bound in ms, or inf>` and `late_micros`.
Those of open cases are named in case_counts.py, and those of how orders ended in outcomes.py.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator

from sqlalchemy import bindparam, delete, select
from sqlalchemy.dialects import postgresql, sqlite

from webapp.clock import DAY, HOUR, MILLISECOND, MINUTE, Duration, Instant
from webapp.store.database import Transaction
from webapp.store.sets import insert_columns
from webapp.store.tables.operations import tallies, tally_log

ALL_TIME = 0
ONLY_IN_TOTAL = "open:"  # names that start so are not kept by minute and hour
NOT_IN_TOTAL = "ended:"  # and these are kept only by minute and hour
BILLION = 10**9  # a sum is kept in two parts, since many large amounts would overflow one
KEPT_FOR = {MINUTE: 2 * DAY, HOUR: 400 * DAY}
LATENESS_BOUNDS_MS = (1, 2, 3, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000, 60_000, 600_000)
LATENESS_NAMES = (*(f"late:{bound}" for bound in LATENESS_BOUNDS_MS), "late:inf")
_BOUNDS = [bound * MILLISECOND for bound in LATENESS_BOUNDS_MS]
_UNFOLDED = select(tally_log.c.at, tally_log.c.counts)
_NAMED = select(tallies.c.start, tallies.c.name, tallies.c.value).where(
    tallies.c.period == bindparam("period"),
    tallies.c.start >= bindparam("since"),
    tallies.c.start < bindparam("until"),
    tallies.c.name.startswith(bindparam("prefix")),
)


def count_lateness(counts: Counter[str], lateness: Duration) -> None:
    counts[LATENESS_NAMES[bisect_left(_BOUNDS, lateness)]] += 1
    counts["late_micros"] += lateness


def lateness_quantile_ms(counts: Counter[str], quantile: float) -> float | None:
    """The upper bound of the bucket that holds this quantile; None if no timer closed anything."""
    wanted, seen = quantile * sum(counts[name] for name in LATENESS_NAMES), 0
    for name in LATENESS_NAMES:
        seen += counts[name]
        if seen and seen >= wanted:
            return float(name.removeprefix("late:"))
    return None


def append(tx: Transaction, counts: Counter[str], at: Instant | None = None) -> None:
    if changed := {name: value for name, value in counts.items() if value}:
        insert_columns(tx, tally_log, {"at": [at or tx.now], "counts": [changed]})


def fold(tx: Transaction) -> None:
    sums: Counter[tuple[int, int, str]] = Counter()
    by_minute: defaultdict[Instant, Counter[str]] = defaultdict(Counter)
    free = select(tally_log.c.id).with_for_update(skip_locked=True)
    taken = delete(tally_log).where(tally_log.c.id.in_(free)).returning(tally_log.c.at, tally_log.c.counts)
    for at, counts in tx.execute(taken):
        by_minute[_start(at, MINUTE)].update(counts)
    for minute, counts in by_minute.items():
        for name, value in counts.items():
            for period in _periods(name):
                sums[period, _start(minute, period), name] += value
    if sums:
        add = (postgresql if tx.on_postgres else sqlite).insert(tallies)
        grow = {"value": tallies.c.value + add.excluded.value}
        rows = [dict(zip(tallies.c.keys(), (*key, sums[key]), strict=True)) for key in sorted(sums)]
        upsert = add.on_conflict_do_update(index_elements=tallies.primary_key, set_=grow)
        # With RETURNING this is one statement. Without, it is a pipeline, and PostgreSQL's idle timeout
        # would never free the rows of an instance that froze in the middle of it.
        tx.execute(upsert.returning(tallies.c.period), rows)


def _periods(name: str) -> tuple[Duration, ...]:
    if name.startswith(ONLY_IN_TOTAL):
        return (ALL_TIME,)
    return (MINUTE, HOUR) if name.startswith(NOT_IN_TOTAL) else (ALL_TIME, MINUTE, HOUR)


def prune(tx: Transaction) -> None:
    for period, kept_for in KEPT_FOR.items():
        tx.execute(delete(tallies).where(tallies.c.period == period, tallies.c.start < tx.now - kept_for))


def totals(tx: Transaction) -> Counter[str]:
    return series(tx, ALL_TIME, 0)[0]


def series(tx: Transaction, period: Duration, since: Instant) -> defaultdict[Instant, Counter[str]]:
    """Counts by the start of each MINUTE or HOUR, from the one that holds `since`."""
    first = _start(since, period)
    found: defaultdict[Instant, Counter[str]] = defaultdict(Counter)
    folded = select(tallies.c.start, tallies.c.name, tallies.c.value)
    for start, name, value in tx.execute(folded.where(tallies.c.period == period, tallies.c.start >= first)):
        found[start][name] = value
    for at, counts in tx.execute(_UNFOLDED):
        if at >= first:
            found[_start(at, period)].update(counts)
    return found


def named(
    tx: Transaction, prefix: str, *spans: tuple[Duration, Instant, Instant]
) -> Iterator[defaultdict[Instant, Counter[str]]]:
    """A series of the names with this prefix for each period, start and end."""
    unfolded: defaultdict[Instant, Counter[str]] = defaultdict(Counter)
    for at, counts in tx.execute(_UNFOLDED):
        minute = unfolded[_start(at, MINUTE)]
        for name, value in counts.items():
            if name.startswith(prefix):
                minute[name] += value
    for period, since, until in spans:
        span = {"period": period, "since": (first := _start(since, period)), "until": until, "prefix": prefix}
        found: defaultdict[Instant, Counter[str]] = defaultdict(Counter)
        for start, name, value in tx.execute(_NAMED, span):
            found[start][name] = value
        for at, counts in unfolded.items():
            if first <= at < until:
                found[_start(at, period)].update(counts)
        yield found


def _start(at: Instant, period: Duration) -> Instant:
    return at - at % period if period else 0
