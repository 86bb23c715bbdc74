"""Keeping the stored sums up with the orders, outside the transactions that change them.

An order that has had an event is looked at again: what it added before is taken off, and what it adds now is
put on. So counting one twice does no harm.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Executable, bindparam, select, update
from sqlalchemy.dialects import postgresql, sqlite

from webapp.clock import DAY, HOUR, MINUTE, Instant
from webapp.reports import entries
from webapp.reports.entries import Entries, Key, Line
from webapp.runtime.turns import let_others_run
from webapp.store.database import Database, Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.orders import cases, events, orders
from webapp.store.tables.reports import report_entries, report_progress, report_sums

# Each is a multiple of the next. Every time zone's midnight falls on a quarter of an hour.
PERIODS = (16 * DAY, DAY, 2 * HOUR, 15 * MINUTE)
SLICE = 50
Change = tuple[Instant, Line, int]  # 1 puts the line on, and -1 takes it off

_PROGRESS = select(report_progress)
_STORED = select(report_entries).where(among(report_entries.c.source_id, listed("ids")))
_EVENTS = (
    select(events.c.id, events.c.order_id)
    .where(events.c.id > bindparam("after"), events.c.id <= bindparam("through"))
    .order_by(events.c.id)
    .limit(bindparam("limit"))
)
_OLDER = (
    select(orders.c.id)
    .where(orders.c.id <= bindparam("older"))
    .order_by(orders.c.id.desc())
    .limit(bindparam("limit"))
)


class Progress(NamedTuple):
    version: int
    events_through: int
    older: int


class Difference(NamedTuple):
    entries: Entries
    changes: list[Change]


class Totals(defaultdict[Any, list[int]]):
    """Times, amount and units, by any key."""

    def __init__(self) -> None:
        super().__init__(lambda: [0, 0, 0])

    def add(self, key: Any, times: int, amount: int, units: int) -> None:
        total = self[key]
        total[0] += times
        total[1] += amount
        total[2] += units


def progress(tx: Transaction) -> Progress:
    return Progress(*tx.execute(_PROGRESS).one())


def uncounted(tx: Transaction, since: Progress, through: int, limit: int) -> tuple[set[int], Progress]:
    """The next orders to look at, and the progress once that is done. Recent changes come first."""
    news = tx.execute(_EVENTS, {"after": since.events_through, "through": through, "limit": limit}).all()
    ids = {id for _, id in news if id is not None}
    older, room = since.older, limit - len(news)
    if older and room:
        past = tx.execute(_OLDER, {"older": older, "limit": room}).scalars().all()
        ids.update(past)
        older = past[-1] - 1 if len(past) == room else 0
    return ids, Progress(since.version, news[-1].id if news else since.events_through, older)


def difference(tx: Transaction, current: Entries) -> Difference:
    rows = tx.execute(_STORED, {"ids": {key.source_id for key in current}})
    stored = {Key(id, source, at): lines for id, source, at, lines in rows}
    changed = {key: lines for key, lines in current.items() if lines != stored.get(key)}
    taken_off = [(key.at, line, -1) for key in changed for line in stored.get(key, ())]
    return Difference(changed, [*taken_off, *put_on(changed)])


def put_on(some: Entries) -> Iterator[Change]:
    return ((key.at, line, 1) for key, lines in some.items() for line in lines)


def count_a_slice(database: Database, through: int, size: int = SLICE) -> bool:
    """False if there was nothing to count. `through` is the feed's horizon."""
    with database.read() as tx:
        before = progress(tx)
        ids, after = uncounted(tx, before, through, size)
        if after == before:
            return False
        found = difference(tx, entries.of_orders(tx, ids))
    let_others_run()

    def store(tx: Transaction) -> None:
        # Otherwise another instance, or a deletion, has changed the sums since we read them.
        unchanged = update(report_progress).where(report_progress.c.version == before.version)
        if tx.execute(unchanged, after._replace(version=before.version + 1)._asdict()).rowcount:
            _store(tx, found)

    database.write(store)
    return True


def count_before_deleting(tx: Transaction, order_ids: Sequence[int], case_ids: Sequence[int]) -> None:
    """`case_ids` are of cases with no order, which reports read directly for as long as they exist."""
    tx.execute(update(report_progress).values(version=report_progress.c.version + 1))
    loose = entries.of_cases(tx.execute(entries.CASES.where(among(cases.c.id, case_ids))))
    _store(tx, difference(tx, entries.of_orders(tx, order_ids) | loose))


def _store(tx: Transaction, found: Difference) -> None:
    put, grow = _upserts(tx.on_postgres)
    if rows := [{**key._asdict(), "lines": lines} for key, lines in found.entries.items()]:
        tx.execute(put, rows)
    if sums := _by_period(found.changes):
        tx.execute(grow, sums)


@cache
def _upserts(on_postgres: bool) -> tuple[Executable, Executable]:
    """For the entries, and for the sums."""
    insert = (postgresql if on_postgres else sqlite).insert
    entry, total = insert(report_entries), insert(report_sums)
    lines = {"lines": entry.excluded.lines}
    grown = {name: report_sums.c[name] + total.excluded[name] for name in ("times", "amount", "units")}
    put = entry.on_conflict_do_update(index_elements=report_entries.primary_key, set_=lines)
    grow = total.on_conflict_do_update(index_elements=report_sums.primary_key, set_=grown)
    if on_postgres:  # with RETURNING each is one statement, as in tallies.py
        return put.returning(report_entries.c.at), grow.returning(report_sums.c.period)
    return put, grow


def _by_period(changes: Iterable[Change]) -> list[dict[str, Any]]:
    finest, sums = Totals(), Totals()
    for at, (kind, currency, name, amount, units), sign in changes:
        finest.add((str(kind), at - at % PERIODS[-1], currency, name), sign, sign * amount, sign * units)
    for (kind, at, currency, name), total in finest.items():
        for period in PERIODS:
            sums.add((period, kind, at - at % period, currency, name), *total)
    names = report_sums.c.keys()
    return [dict(zip(names, (*key, *total), strict=True)) for key, total in sums.items() if any(total)]
