"""Finding and listing orders. Every list walks an index, so its cost does not grow with the table."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from operator import gt, lt
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, select

from webapp.clock import Instant
from webapp.orders import case_counts, tallies
from webapp.orders.model import HOLDING, OPEN, FullOrder
from webapp.orders.records import FULL_ORDERS, load_records
from webapp.queries import falling_due, filtering, matching, queue
from webapp.queries.filtering import Facts
from webapp.queries.paging import read_cursor, write_cursor
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.long_reads import long_read
from webapp.store.sets import among, listed
from webapp.store.tables.orders import case_is_open, cases, holds, orders, status_time

FEW_HOLDS = 4_000  # a SKU with more is quicker to meet by walking the list than by sorting its holders
FEW_STUCK = 2_500  # so many can all be sorted
_BY_NUMBER = FULL_ORDERS.select.where(among(orders.c.number, listed("keys")))
_BY_ID = FULL_ORDERS.select.where(among(orders.c.id, listed("keys")))


@dataclass(frozen=True, slots=True)
class Filter:
    """Open statuses list by soonest deadline, other statuses by latest change, no status by newest order.

    With any of `facts`, the newest order always comes first.
    """

    statuses: Collection[str] = ()
    stuck: bool = False
    text: str = ""
    sku: str = ""  # orders that hold it now
    since: Instant | None = None  # these two bound the time that the list is sorted by, given statuses
    until: Instant | None = None
    facts: Facts = field(default_factory=Facts)
    latest_account: str | None = None  # of the latest attempt; empty for orders with none


class Page(NamedTuple):
    orders: list[FullOrder]
    next_cursor: str | None
    truncated: bool = False  # the text matched more orders than a search returns


def get(tx: Transaction, number: str) -> FullOrder:
    if order := by_number(tx, [number]).get(number):
        return order
    raise not_found(number)


def not_found(number: str) -> Refusal:
    return Refusal("not_found", f"There is no order {number}.")


def by_number(tx: Transaction, numbers: Iterable[str]) -> dict[str, FullOrder]:
    return {order.number: order for order in _load(tx, _BY_NUMBER, numbers)}


def by_id(tx: Transaction, ids: Iterable[int]) -> dict[int, FullOrder]:
    return {order.id: order for order in _load(tx, _BY_ID, ids)}


def _load(tx: Transaction, statement: Select[*tuple[Any, ...]], keys: Iterable[int | str]) -> list[FullOrder]:
    found = FULL_ORDERS.load(tx, statement, keys=keys)
    load_records(tx, found)
    return found


def page(tx: Transaction, filter: Filter, limit: int, cursor: str | None = None) -> Page:
    keys, truncated = sort_keys(tx, filter, limit + 1, cursor)
    found = by_id(tx, [id for _, id in keys[:limit]])
    next_cursor = write_cursor(*keys[limit - 1]) if len(keys) > limit else None
    return Page([found[id] for _, id in keys[:limit]], next_cursor, truncated)


def sort_keys(
    tx: Transaction, filter: Filter, limit: int, cursor: str | None = None
) -> tuple[list[tuple[int, int]], bool]:
    """The (sort key, id) of the first orders after the cursor, and whether the search was cut short."""
    after = read_cursor(cursor) if cursor else None
    selection = filtering.Selection(tx, filter.facts, after) if filter.facts else None
    narrow: list[ColumnElement[bool]] = []
    broad: list[ColumnElement[bool]] = []
    truncated = False
    if filter.text.strip():
        matches, truncated = matching.orders_with(tx, filter.text)
        if truncated and selection and selection.is_few():
            broad.append(matching.order_has(filter.text))
            truncated = False
        else:
            narrow.append(among(orders.c.id, matches))
    by_status = filter.statuses and not (selection or narrow)
    if by_status and (first := _stuck_at_the_start(tx, filter, limit, cursor)) is not None:
        return first, False
    if filter.stuck:
        stuck = select(cases.c.order_id).where(case_is_open, cases.c.order_id.is_not(None))
        alone = not (filter.statuses or selection or narrow or filter.sku)
        narrow.append(orders.c.id.in_(_newest(stuck, after, limit) if alone else stuck))
    if filter.sku:
        holders = select(holds.c.order_id).where(holds.c.sku == filter.sku)
        if not (filter.statuses or selection or narrow):
            narrow.append(orders.c.id.in_(_newest(holders, after, limit)))
        elif tx.execute(holders.offset(FEW_HOLDS).limit(1)).first():
            broad.append(holders.where(holds.c.order_id == orders.c.id).scalar_subquery().is_not(None))
        else:
            narrow.append(orders.c.id.in_(holders))
    if filter.latest_account is not None:
        broad.append(falling_due.latest_account == filter.latest_account)
    if selection:
        broad += _bounds(filter)
        return _selected(
            tx, selection, filter.statuses or (HOLDING if filter.sku else ()), narrow, broad, limit
        ), truncated
    if not filter.statuses:
        newest = select(orders.c.id).where(*narrow, *broad, *([orders.c.id < after[1]] if after else []))
        ids = tx.execute(newest.order_by(orders.c.id.desc()).limit(limit)).scalars()
        return [(0, id) for id in ids], truncated
    ascending = OPEN.issuperset(filter.statuses)
    statuses = [each for each in filter.statuses if each in HOLDING or not filter.sku]
    keyed = _within(select(status_time, orders.c.id).where(*narrow, *broad), filter, after, ascending)
    if narrow:  # the planner must not walk a whole status in search of its few rows
        parts = [long_read(part.where(orders.c.status.concat("").in_(statuses))) for part in keyed]
    else:
        parts = [part.where(orders.c.status == each) for each in statuses for part in keyed]
    keys = [(key, id) for part in parts for key, id in tx.execute(part.limit(limit)).all()]
    return sorted(keys, reverse=not ascending)[:limit], truncated


def _stuck_at_the_start(
    tx: Transaction, filter: Filter, limit: int, cursor: str | None
) -> list[tuple[int, int]] | None:
    """Where very many are stuck, the list's start often has a page of them. None if it has not."""
    if not filter.stuck or tallies.totals(tx)[case_counts.STUCK_ORDERS] <= FEW_STUCK:
        return None
    first, _ = sort_keys(tx, replace(filter, stuck=False), FEW_STUCK, cursor)
    stuck = queue.stuck_among(tx, [id for _, id in first])
    enough = len(stuck) >= limit or len(first) < FEW_STUCK
    return [key for key in first if key[1] in stuck][:limit] if enough else None


def _newest(order_ids: Select[Any], after: tuple[int, int] | None, limit: int) -> Select[Any]:
    """For a list with no other condition: their own index is in its order, so the rest need not be read."""
    (id,) = order_ids.selected_columns
    return (
        (order_ids.where(id < after[1]) if after else order_ids).distinct().order_by(id.desc()).limit(limit)
    )


def _selected(
    tx: Transaction,
    selection: filtering.Selection,
    statuses: Collection[str],
    narrow: filtering.Conditions,
    broad: filtering.Conditions,
    limit: int,
) -> list[tuple[int, int]]:
    """Start from whichever has fewest orders: a narrow condition, the statuses, or the selection."""
    others = [*broad, orders.c.status.concat("").in_(statuses)] if statuses else broad
    if narrow:
        return selection.among([*narrow, *others], limit)
    if statuses:
        totals = tallies.totals(tx)
        count = sum(totals[f"status:{each}"] for each in statuses)
        if count > filtering.FEW and (keys := selection.walk_briefly(others, limit)) is not None:
            return keys
        if selection.exceeds(count):
            return selection.among([orders.c.status.in_(statuses), *broad], limit)
    return selection.walk(others, limit)


def _bounds(filter: Filter) -> list[ColumnElement[bool]]:
    bounds = [] if filter.since is None else [status_time >= filter.since]
    return bounds if filter.until is None else [*bounds, status_time < filter.until]


def _within(
    keyed: Select[*tuple[Any, ...]], filter: Filter, after: tuple[int, int] | None, ascending: bool
) -> list[Select[*tuple[Any, ...]]]:
    """The cursor's own time is apart, so that each part seeks: in a sale, thousands share a deadline."""
    by_time, by_id = (each if ascending else each.desc() for each in (status_time, orders.c.id))
    keyed, beyond = keyed.where(*_bounds(filter)), gt if ascending else lt
    if after is None:
        return [keyed.order_by(by_time, by_id)]
    same_time = keyed.where(status_time == after[0], beyond(orders.c.id, after[1])).order_by(by_id)
    return [same_time, keyed.where(beyond(status_time, after[0])).order_by(by_time, by_id)]
