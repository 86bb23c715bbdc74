"""After the clock has stepped back, brings near whatever was to wait only a while.

Deadlines and the end of a pause stay, since people were told them. Columns are found by their names, so a new
queue is covered by naming its own alike.
"""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, Table, Update, case, or_, select, update

from webapp.clock import SECOND, Duration, Instant
from webapp.orders import transitions
from webapp.orders.book import Book
from webapp.orders.model import OPEN, Actor, Status
from webapp.orders.review import review
from webapp.runtime import clock_steps
from webapp.runtime.services import WEBHOOKS_CHANGED, Services
from webapp.runtime.turns import let_others_run
from webapp.store.database import Transaction
from webapp.store.tables.alerts import alert_channels
from webapp.store.tables.base import metadata
from webapp.store.tables.operations import continuity
from webapp.store.tables.orders import is_unmatched, orders, payments
from webapp.store.tables.sessions import password_tries

LONGEST_LEASE = 15 * SECOND
WAITS = ("due_at", "poll_at", "probe_at", "quiet_until", "digest_at")
HAPPENED = ("tried_at", "first_tried_at", "answered_at", "requery_at", "withdrawn_at", "failing_since")
BATCH = 200


def repair(services: Services) -> None:
    database = services.database
    with database.read() as tx:
        step, now = clock_steps.last(tx), tx.now
    if not step.repairs_left or (step.repairs_left < clock_steps.REPAIRS and now < step.at + LONGEST_LEASE):
        return
    for statement in _statements(now, step.size):
        database.write(lambda tx, it=statement: tx.execute(it), seconds=None)  # type: ignore[misc]
        let_others_run()
    database.write(_repair_alerts)
    with database.read() as tx:
        ids = _orders_ahead(tx)
    for start in range(0, len(ids), BATCH):
        services.change(Actor(clock_steps.ACTOR), _repair_orders, ids[start : start + BATCH])
        let_others_run()
    done = update(continuity).where(continuity.c.clock_stepped_at == step.at)
    done = done.values(clock_repairs_left=step.repairs_left - 1)
    services.write_and_broadcast(lambda tx: tx.execute(done), WEBHOOKS_CHANGED)


def _statements(now: Instant, step: Duration) -> Iterator[Update]:
    for table in metadata.sorted_tables:
        # Of a queue, only the rows that are in it.
        queued = [table.c.due_at.is_not(None)] if "due_at" in table.c else []
        for name in HAPPENED if queued or "leased_until" in table.c else ():
            yield from _cap(table, name, now, *queued)
        yield from _cap(table, "leased_until", now + LONGEST_LEASE, *queued)
        for column in (table.c[name] for name in WAITS if name in table.c):
            sooner = case((column + step > now, column + step), else_=now)
            yield update(table).where(column > now, *queued).values({column: sooner})
    yield from _cap(password_tries, "at", now)
    yield from _cap(payments, "received_at", now, is_unmatched, payments.c.dismissed_at.is_(None))


def _cap(table: Table, name: str, latest: Instant, *only: ColumnElement[bool]) -> Iterator[Update]:
    if name in table.c:
        # What has happened since `latest` was read is left as it is.
        yield update(table).where(table.c[name] > latest + SECOND, *only).values({name: latest})


def _repair_alerts(tx: Transaction) -> None:
    for id, troubles in tx.execute(select(alert_channels.c.id, alert_channels.c.troubles).with_for_update()):
        seen = {key: it | {"seen_at": min(it["seen_at"], tx.now)} for key, it in troubles.items()}
        tx.execute(update(alert_channels).where(alert_channels.c.id == id).values(troubles=seen))


def _orders_ahead(tx: Transaction) -> Sequence[int]:
    ahead = (each > tx.now for each in (orders.c.close_wanted_at, orders.c.counting_until, orders.c.paid_at))
    unsettled = orders.c.status.in_([*OPEN, Status.PAID])
    return tx.execute(select(orders.c.id).where(unsettled, or_(*ahead))).scalars().all()


def _repair_orders(book: Book, ids: Sequence[int]) -> None:
    for order in book.lock(ids).values():
        by_timer = order.close_source in transitions.TRIGGERS
        if order.status == Status.PENDING and by_timer and order.deadline > book.now:
            transitions.withdraw_close(order)
        order.close_wanted_at = order.close_wanted_at and min(order.close_wanted_at, book.now)
        order.counting_until = order.counting_until and min(order.counting_until, book.now + LONGEST_LEASE)
        order.paid_at = order.paid_at and min(order.paid_at, book.now)
        review(book, order)
