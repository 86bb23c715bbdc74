"""Erasing and deleting settled orders once they are old enough."""

from collections.abc import Callable, Sequence
from functools import partial

from gevent.event import Event
from sqlalchemy import ColumnElement, exists, func, select

from webapp.clock import DAY, SECOND, Instant
from webapp.erasure import deletion, details, mentions
from webapp.erasure.strides import batches
from webapp.orders.model import Actor, FullOrder, Status
from webapp.queries import listing
from webapp.runtime.services import Services
from webapp.settings import Settings
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.orders import events, orders, status_time
from webapp.store.tables.webhooks import webhook_deliveries as deliveries
from webapp.store.tables.webhooks import webhook_endpoints as endpoints
from webapp.webhooks.outbox import State

BATCH = 50
LONGEST_REST_SECONDS = 6 * 3600
ACTOR = Actor("system:retention")
Remove = Callable[[Transaction, Sequence[FullOrder]], None]

_paid_for = (orders.c.status == Status.CONFIRMED) & orders.c.paid_at.is_not(None)
_SETTLED = (orders.c.status == Status.CLOSED) | _paid_for
_ITS_EVENTS = select(events.c.id).where(events.c.order_id == orders.c.id)
_QUEUED_THROUGH = select(func.min(endpoints.c.queued_through)).where(endpoints.c.removed_at.is_(None))
_UNQUEUED = _ITS_EVENTS.where(events.c.id > _QUEUED_THROUGH.scalar_subquery()).exists()
_UNSENT = exists().where(deliveries.c.order_id == orders.c.id, deliveries.c.state == State.PENDING)


def seconds_between_rounds(settings: Settings) -> float | None:
    """None if nothing is ever removed."""
    ages = list(filter(None, [settings.erase_after_days, settings.delete_after_days]))
    return min(max(min(ages) * DAY / SECOND / 10, 1), LONGEST_REST_SECONDS) if ages else None


def remove_what_is_old(services: Services, stopping: Event) -> None:
    """One round. It looks at every order, so one that was in use the last time is not forgotten."""
    settings, now, removed = services.settings, services.now(), 0
    erase_before, delete_before = (
        now - int(days * DAY) if days else 0
        for days in (settings.erase_after_days, settings.delete_after_days)
    )
    if delete_before:
        due = _quiet_since(delete_before) & ~_UNSENT & ~_UNQUEUED
        removed += _remove(services, stopping, due, lambda tx, some: deletion.delete_orders(tx, ACTOR, some))
    if erase_before:
        due = orders.c.erased_at.is_(None) & _quiet_since(erase_before)
        removed += _remove(services, stopping, due, details.erase)
    if not stopping.is_set():
        mentions.erase_older(services.database, max(erase_before, delete_before))
    if removed:
        services.database.empty_log()


def _quiet_since(before: Instant) -> ColumnElement[bool]:
    # `+ 0` keeps the planner on the window of ids.
    return _SETTLED & (status_time + 0 < before) & ~_ITS_EVENTS.where(events.c.at >= before).exists()


def _remove(services: Services, stopping: Event, due: ColumnElement[bool], remove: Remove) -> int:
    def work(tx: Transaction, ids: list[int]) -> int:
        free = select(orders.c.id).where(among(orders.c.id, ids)).with_for_update(skip_locked=True)
        # Judged again once it is locked: it may have been reopened or paid since it was found.
        still_due = select(orders.c.id).where(among(orders.c.id, tx.execute(free).scalars().all()), due)
        found = listing.by_id(tx, tx.execute(still_due).scalars().all()).values()
        if settled := [order for order in found if not details.is_in_use(order)]:
            remove(tx, settled)
        return len(settled)

    removed = 0
    for rows in batches(services.database, orders, due, BATCH):
        if stopping.is_set():
            break
        removed += services.database.write(partial(work, ids=[row.id for row in rows]))
    return removed
