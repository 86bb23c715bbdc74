"""The limit: no queue. One connection closes 200 due orders a transaction, then sleeps until the next."""

import threading
import time

import psycopg
from common import DATABASE_URL, take_timers

BATCH = 200
CLOSE = f"""
WITH closed AS (
    UPDATE orders SET status = 'closed', closed_at = (SELECT micros())
    WHERE id = ANY(ARRAY(
        SELECT id FROM orders WHERE status = 'pending' AND deadline <= (SELECT micros())
        ORDER BY deadline LIMIT {BATCH} FOR UPDATE SKIP LOCKED
    ))
    RETURNING id, sku, closed_at
), recorded AS (
    INSERT INTO history (order_id, type, at) SELECT id, 'order.closed', closed_at FROM closed
), announced AS (
    INSERT INTO outbox (order_id, type) SELECT id, 'order.closed' FROM closed
), returned AS (
    UPDATE stock SET held = held - freed.units
    FROM (SELECT sku, count(*) AS units FROM closed GROUP BY sku) freed WHERE stock.sku = freed.sku
)
SELECT count(*) FROM closed
"""
NEXT = "SELECT deadline FROM orders WHERE status = 'pending' ORDER BY deadline LIMIT 1"

connection = psycopg.connect(DATABASE_URL, autocommit=True)
connection.execute("CREATE INDEX ON orders (deadline) WHERE status = 'pending'")
connection.execute("SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off")
new_orders = threading.Event()


def keep_closing():
    while True:
        new_orders.clear()
        if connection.execute(CLOSE).fetchone()[0] < BATCH:
            soonest = connection.execute(NEXT).fetchone()
            new_orders.wait(soonest and max(soonest[0] / 1e6 - time.time(), 0))


threading.Thread(target=keep_closing, daemon=True).start()
take_timers(lambda timers: new_orders.set())
