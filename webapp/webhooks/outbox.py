"""An endpoint's queue of deliveries. Every function that writes needs the endpoint's lock.

Among one order's pending deliveries only the earliest has a due time, which keeps them in order.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Executable, bindparam, select, update

from webapp.clock import Instant
from webapp.queries import history
from webapp.queries.feed import NEWEST
from webapp.queries.history import Event
from webapp.store.database import Transaction
from webapp.store.sets import among, insert_rows, listed, update_rows
from webapp.store.tables.orders import events
from webapp.store.tables.webhooks import webhook_deliveries as table
from webapp.store.tables.webhooks import webhook_endpoints
from webapp.webhooks import endpoints, event_types, pacing
from webapp.webhooks.client import Result
from webapp.webhooks.endpoints import Endpoint

BATCH = 250


class State(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    EXHAUSTED = "exhausted"


class DueDelivery(NamedTuple):
    id: int
    event: Event
    tries: int
    first_tried_at: Instant | None
    tried_at: Instant | None

    @property
    def is_first_retry(self) -> bool:
        return self.first_tried_at is not None and self.first_tried_at == self.tried_at


DeliveryResult = tuple[DueDelivery, Result]


def _has_its_turn(endpoint_id: ColumnElement[Any]) -> ColumnElement[bool]:
    return (table.c.endpoint_id == endpoint_id) & table.c.due_at.is_not(None)


_NEW_EVENTS = (
    select(events.c.id, events.c.order_id, events.c.type)
    .where(events.c.id > bindparam("after"), events.c.id <= bindparam("horizon"))
    .order_by(events.c.id)
    .limit(BATCH)
)
# By order alone, so that no plan can walk an endpoint's whole backlog.
_OF_ORDERS = select(
    table.c.event_id, table.c.id, table.c.order_id, table.c.endpoint_id, table.c.state, table.c.due_at
).where(among(table.c.order_id, listed("ids")))
_JOBS = (
    select(table.c.id, table.c.event_id, table.c.tries, table.c.first_tried_at, table.c.tried_at)
    .where(_has_its_turn(bindparam("endpoint")))
    .limit(bindparam("limit"))
)
_SOONEST = _JOBS.order_by(table.c.due_at, table.c.id)
_DUE = _SOONEST.where(table.c.due_at <= bindparam("now"))
_LATEST_DUE = _DUE.order_by(None).order_by(table.c.due_at.desc(), table.c.id.desc())
_EVENTS = history.EVENTS.where(among(events.c.id, listed("ids")))
_FIRST_DUE = select(table.c.due_at).order_by(table.c.due_at).limit(1)
_NEXT_DUE = _FIRST_DUE.where(_has_its_turn(bindparam("endpoint")), table.c.due_at > bindparam("now"))
_SURVEY = endpoints.IN_USE.add_columns(
    NEWEST.scalar_subquery(), _FIRST_DUE.where(_has_its_turn(webhook_endpoints.c.id)).scalar_subquery()
)


def survey(tx: Transaction) -> list[tuple[Endpoint, Instant | None]]:
    """Each endpoint, and when it next has work."""
    found = []
    for *columns, newest_event, first_due in tx.execute(_SURVEY):
        endpoint = Endpoint(*columns)
        has_news = endpoint.queued_through < newest_event
        found.append((endpoint, 0 if has_news else pacing.next_send(endpoint, first_due)))
    return found


def fill(tx: Transaction, endpoint: Endpoint, horizon: int, may_go: Callable[[str], bool]) -> None:
    """Queue the next batch of events. One whose type may not go now is passed over."""
    if endpoint.queued_through >= horizon:
        return
    found = tx.execute(_NEW_EVENTS, {"after": endpoint.queued_through, "horizon": horizon}).all()
    endpoint.queued_through = found[-1].id if len(found) == BATCH else horizon
    wanted = [
        (id, order_id)
        for id, order_id, type in found
        if may_go(type) and event_types.passes(type, endpoint.event_types)
    ]
    _queue(tx, endpoint, wanted)


def make_up_for(tx: Transaction, endpoint: Endpoint, events: Sequence[tuple[int, int]]) -> None:
    """Queue those of these events, each with its order's id, that `fill` has passed over."""
    rows = tx.execute(_OF_ORDERS, {"ids": {order_id for _, order_id in events}})
    queued = {row.event_id for row in rows if row.endpoint_id == endpoint.id}
    _queue(tx, endpoint, [it for it in events if it[0] <= endpoint.queued_through and it[0] not in queued])


def _queue(tx: Transaction, endpoint: Endpoint, wanted: Sequence[tuple[int, int | None]]) -> None:
    taken = set(_first_in_line(tx, endpoint, (order_id for _, order_id in wanted)))
    fresh = {"endpoint_id": endpoint.id, "state": State.PENDING, "tries": 0}
    rows = []
    for event_id, order_id in wanted:
        due_at = None if order_id in taken else tx.now
        rows.append({**fresh, "event_id": event_id, "order_id": order_id, "due_at": due_at})
        if order_id:
            taken.add(order_id)
    insert_rows(tx, table, rows)


def due(tx: Transaction, endpoint: Endpoint, limit: int, in_hand: Collection[int]) -> list[DueDelivery]:
    return _jobs(tx, _DUE, endpoint, limit, in_hand)


def probes(tx: Transaction, endpoint: Endpoint, in_hand: Collection[int]) -> list[DueDelivery]:
    """For an endpoint that is down. The latest go first: it may reject only the older ones."""
    latest = _jobs(tx, _LATEST_DUE, endpoint, BATCH // 5, in_hand)
    if first_retries := [job for job in latest if job.is_first_retry]:
        return first_retries
    if in_hand or tx.now < (endpoint.probe_at or 0):
        return []
    pacing.put_off_probe(endpoint, tx.now)
    return latest[:1] or _jobs(tx, _SOONEST, endpoint, 1, in_hand)


def next_due(tx: Transaction, endpoint: Endpoint) -> Instant | None:
    return tx.execute(_NEXT_DUE, {"endpoint": endpoint.id, "now": tx.now}).scalar()


def record(tx: Transaction, endpoint: Endpoint, outcomes: Sequence[DeliveryResult]) -> None:
    failing_since = endpoint.failing_since
    for job, result in outcomes:
        pacing.learn(endpoint, result, tx.now, first_try=job.first_tried_at is None)
    rows = [_after_try(job, result, tx.now) for job, result in outcomes]
    update_rows(tx, table, rows)
    finished = (job for (job, _), row in zip(outcomes, rows, strict=True) if row["due_at"] is None)
    give_turns(tx, endpoint, (job.event.order_id for job in finished))
    if failing_since and failing_since != endpoint.failing_since:
        _hasten(tx, endpoint, failing_since)


def give_turns(tx: Transaction, endpoint: Endpoint, order_ids: Iterable[int | None]) -> None:
    """Make each of these orders' next delivery due now."""
    first = _first_in_line(tx, endpoint, order_ids)
    update_rows(tx, table, [{"id": id, "due_at": tx.now} for id in first.values()])


def _first_in_line(tx: Transaction, endpoint: Endpoint, order_ids: Iterable[int | None]) -> dict[int, int]:
    """By order: the pending delivery that has its turn, or else the earliest."""
    wanted = set(filter(None, order_ids))
    rows = tx.execute(_OF_ORDERS, {"ids": wanted}) if wanted else ()
    pending = [
        (due_at is None, event_id, order_id, id)
        for event_id, id, order_id, endpoint_id, state, due_at in rows
        if endpoint_id == endpoint.id and state == State.PENDING
    ]
    return {order_id: id for _, _, order_id, id in sorted(pending, reverse=True)}


def _jobs(
    tx: Transaction, statement: Executable, endpoint: Endpoint, limit: int, in_hand: Collection[int]
) -> list[DueDelivery]:
    found = tx.execute(statement, {"endpoint": endpoint.id, "now": tx.now, "limit": limit + len(in_hand)})
    rows = [row for row in found if row[0] not in in_hand][:limit]
    loaded = history.load(tx, _EVENTS.params(ids=[row[1] for row in rows])) if rows else ()
    by_id = {event.id: event for event in loaded}
    return [DueDelivery(id, by_id[event_id], *tries) for id, event_id, *tries in rows]


def _after_try(job: DueDelivery, result: Result, now: Instant) -> dict[str, Any]:
    first_tried_at = job.first_tried_at or now
    state, due_at = State.DELIVERED, None
    if result.error:
        due_at = now if result.status == pacing.GONE else pacing.retry_at(first_tried_at, now)
        state = State.PENDING if due_at else State.EXHAUSTED
    times = {"due_at": due_at, "first_tried_at": first_tried_at, "tried_at": now}
    reply = {"status": result.status, "error": result.error}
    return {"id": job.id, "state": state.value, "tries": job.tries + 1, **times, **reply}


def _hasten(tx: Transaction, endpoint: Endpoint, failing_since: Instant) -> None:
    """The endpoint is back, so what began to fail while it was away need not wait out its back-off."""
    waiting = table.c.endpoint_id == endpoint.id, table.c.due_at > tx.now + 2 * pacing.FIRST_RETRY
    tx.execute(update(table).where(*waiting, table.c.first_tried_at >= failing_since).values(due_at=tx.now))
