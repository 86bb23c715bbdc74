"""The delivery log: reading it, resending from it and pruning it."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, delete, func, select

from webapp.clock import DAY, Instant
from webapp.orders.model import Actor
from webapp.queries import history
from webapp.queries.history import Event
from webapp.queries.paging import NEWEST, read_cursor, write_cursor
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.sets import among, update_rows
from webapp.store.tables.orders import events
from webapp.store.tables.webhooks import webhook_deliveries as table
from webapp.store.tables.webhooks import webhook_endpoints
from webapp.webhooks import endpoints, outbox
from webapp.webhooks.endpoints import Endpoint
from webapp.webhooks.outbox import State

KEEP_DELIVERED = 14 * DAY
MOST_COUNTED = 5_000
CHUNK = 500
PAGE_OF_AN_ORDER = 40


class Delivery(NamedTuple):
    id: int
    endpoint_id: int
    event: Event
    order_id: int | None
    state: str
    due_at: Instant | None
    tries: int
    first_tried_at: Instant | None
    tried_at: Instant | None
    status: int | None
    error: str | None


class OfOrder(NamedTuple):
    by_endpoint: list[tuple[Endpoint, list[Delivery]]]  # newest first
    next_cursor: str | None


class Backlog(NamedTuple):
    endpoint: Endpoint
    pending: int  # these two stop at the most that was to be counted
    exhausted: int
    failing: bool


def backlogs(tx: Transaction, most_counted: int = MOST_COUNTED) -> list[Backlog]:
    return [backlog(tx, endpoint, most_counted) for endpoint in endpoints.in_use(tx)]


def backlog(tx: Transaction, endpoint: Endpoint, most_counted: int = MOST_COUNTED) -> Backlog:
    def count(state: State) -> int:
        rows = _ids(endpoint.id, state).limit(most_counted).subquery()
        return int(tx.execute(select(func.count()).select_from(rows)).scalar_one())

    return Backlog(endpoint, count(State.PENDING), count(State.EXHAUSTED), endpoint.is_failing(tx.now))


def of_order(tx: Transaction, order_id: int, cursor: str = "") -> OfOrder:
    before = read_cursor(cursor)[1] if cursor else NEWEST
    newest = select(table.c.id).where(table.c.order_id == order_id, table.c.id < before)
    ids = tx.execute(newest.order_by(table.c.id.desc()).limit(PAGE_OF_AN_ORDER + 1)).scalars().all()
    if not ids:
        return OfOrder([], None)
    found = _load(tx, among(table.c.id, ids[:PAGE_OF_AN_ORDER]))
    grouped = [(it, [each for each in found if each.endpoint_id == it.id]) for it in endpoints.in_use(tx)]
    next_cursor = write_cursor(0, found[-1].id) if len(ids) > len(found) else None
    return OfOrder([(endpoint, deliveries) for endpoint, deliveries in grouped if deliveries], next_cursor)


def of_endpoint(
    tx: Transaction, endpoint_id: int, states: Sequence[State], limit: int, before: int | None = None
) -> list[Delivery]:
    """Newest first."""
    ids: list[int] = []
    for state in states:
        newest = _ids(endpoint_id, state).order_by(table.c.id.desc()).limit(limit)
        ids += tx.execute(newest.where(table.c.id < before) if before else newest).scalars()
    return _load(tx, among(table.c.id, sorted(ids)[-limit:]))


def resend(tx: Transaction, actor: Actor, delivery_id: int) -> None:
    """One that is pending keeps its place, and its order's turn comes now."""
    endpoint = endpoints.get(tx, _get(tx, delivery_id).endpoint_id, lock=True)
    delivery = _get(tx, delivery_id)  # as it is under the lock
    if delivery.state != State.PENDING or delivery.order_id is None:
        _queue_again(tx, [(delivery.id, delivery.order_id)])
    outbox.give_turns(tx, endpoint, [delivery.order_id])
    _try_now(tx, endpoint)
    endpoints.note(tx, actor, "resent", endpoint, event=delivery.event.id, number=delivery.event.number)


def resend_exhausted(tx: Transaction, actor: Actor, endpoint_id: int) -> int:
    """Queue the oldest chunk again, and return its size."""
    endpoint = endpoints.get(tx, endpoint_id, lock=True)
    oldest = _ids(endpoint_id, State.EXHAUSTED).add_columns(table.c.order_id).order_by(table.c.id)
    found = [(id, order_id) for id, order_id in tx.execute(oldest.limit(CHUNK))]
    if found:
        _queue_again(tx, found)
        outbox.give_turns(tx, endpoint, (order_id for _, order_id in found))
        _try_now(tx, endpoint)
        endpoints.note(tx, actor, "exhausted_resent", endpoint, count=len(found))
    return len(found)


def prune(tx: Transaction) -> bool:
    """Delete a chunk of what is no longer kept. True if there may be more."""
    for id, removed_at in tx.execute(select(webhook_endpoints.c.id, webhook_endpoints.c.removed_at)).all():
        if removed_at:
            unwanted = list(tx.execute(_ids(id, *State).limit(CHUNK)).scalars())
        else:
            oldest = _ids(id, State.DELIVERED).add_columns(table.c.tried_at).order_by(table.c.id).limit(CHUNK)
            unwanted = [each for each, tried_at in tx.execute(oldest) if tried_at < tx.now - KEEP_DELIVERED]
        if unwanted:
            tx.execute(delete(table).where(among(table.c.id, unwanted)))
            return True
        if removed_at:
            tx.execute(delete(webhook_endpoints).where(webhook_endpoints.c.id == id))
    return False


def _ids(endpoint_id: int, *states: State) -> Select[int]:
    return select(table.c.id).where(table.c.endpoint_id == endpoint_id, table.c.state.in_(states))


def _load(tx: Transaction, condition: ColumnElement[bool]) -> list[Delivery]:
    rows = tx.execute(select(table).where(condition).order_by(table.c.id.desc())).all()
    of_rows = history.EVENTS.where(among(events.c.id, {row.event_id for row in rows}))
    by_id = {event.id: event for event in history.load(tx, of_rows)}
    return [Delivery(id, endpoint_id, by_id[event_id], *rest) for id, endpoint_id, event_id, *rest in rows]


def _get(tx: Transaction, delivery_id: int) -> Delivery:
    for delivery in _load(tx, table.c.id == delivery_id):
        return delivery
    raise Refusal("not_found", "There is no such delivery.")


def _queue_again(tx: Transaction, found: Sequence[tuple[int, int | None]]) -> None:
    fresh = {"state": State.PENDING.value, "first_tried_at": None}
    update_rows(tx, table, [{"id": id, **fresh, "due_at": None if order else tx.now} for id, order in found])


def _try_now(tx: Transaction, endpoint: Endpoint) -> None:
    endpoint.quiet_until = endpoint.probe_at = None
    endpoints.save(tx, endpoint, "quiet_until", "probe_at")
