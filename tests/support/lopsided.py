"""Far more of one kind of row than usual, written straight into a store. The benchmarks use these too."""

from functools import partial

from sqlalchemy import insert, select

from webapp.orders import cases
from webapp.orders.book import Book
from webapp.orders.model import Actor, Sum
from webapp.orders.reasons import Reason
from webapp.store.sets import insert_rows
from webapp.store.tables.access import audit_log
from webapp.store.tables.notes import notes
from webapp.store.tables.orders import events, orders, stock
from webapp.store.tables.webhooks import webhook_deliveries, webhook_endpoints

ACTOR = Actor("system:test")
AT_ONCE = 5_000


def _change(ids, change, tx):
    book = Book(tx, ACTOR)
    for _, order in sorted(book.lock(ids).items()):
        change(book, order)
    book.write()


def open_cases(database, ids, reason=Reason.PROCESSING_ERROR, detail=None, currencies=("USD", "JPY")):
    """All for one amount, as after a sale."""

    def open_one(book, order):
        cases.open_case(book, order, reason, Sum(1990, currencies[order.id % len(currencies)]), detail)

    for start in range(0, len(ids), AT_ONCE):
        database.write(partial(_change, ids[start : start + AT_ONCE], open_one), seconds=None)


def add(database, table, count, row):
    """`row` is given its number and the time."""

    def write(numbers, tx):
        insert_rows(tx, table, [row(n, tx.now) for n in numbers])

    for start in range(0, count, AT_ONCE):
        database.write(partial(write, range(start, min(start + AT_ONCE, count))), seconds=None)


def add_skus(database, count, prefix="sku"):
    add(database, stock, count, lambda n, _: {"sku": f"{prefix}-{n:07}", "on_hand": 5, "held": 0})


def add_audit_rows(database, count):
    row = {"actor": ACTOR, "action": "export.started", "details": {"address": "/export/stock.csv"}}
    add(database, audit_log, count, lambda _, now: row | {"at": now})


def add_notes(database, order_id, count):
    row = {"order_id": order_id, "actor": "user:Ada"}
    add(database, notes, count, lambda n, now: row | {"at": now, "text": f"Note {n}"})


def lengthen(database, order_id, event_count, endpoint_count):
    """Copies of its first event, each delivered to so many new endpoints. Those are off, and never called."""
    with database.read() as tx:
        first = tx.execute(select(events).where(events.c.order_id == order_id)).mappings().first()
    copy = {name: value for name, value in first.items() if name != "id"}
    add(database, events, event_count - 1, lambda _, now: copy | {"at": now})

    def add_endpoints(tx):
        event_ids = tx.execute(select(events.c.id).where(events.c.order_id == order_id)).scalars().all()
        row = {"url": "http://127.0.0.1:9/", "event_types": ["order.paid"], "tag": "t", "secret": "s"}
        row |= {"created_at": tx.now, "disabled_at": tx.now, "queued_through": max(event_ids), "failures": 0}
        adding = insert(webhook_endpoints).values(row).returning(webhook_endpoints.c.id)
        endpoint_ids = [tx.execute(adding).scalar() for _ in range(endpoint_count)]
        return [{"event_id": event, "endpoint_id": it} for event in sorted(event_ids) for it in endpoint_ids]

    pairs = database.write(add_endpoints)
    sent = {"order_id": order_id, "state": "delivered", "tries": 1, "status": 200}
    add(database, webhook_deliveries, len(pairs), lambda n, now: pairs[n] | sent | {"tried_at": now})


def ids_of(database, numbers):
    with database.read() as tx:
        known = dict(tx.execute(select(orders.c.number, orders.c.id)).all())
    return [known[number] for number in numbers]
