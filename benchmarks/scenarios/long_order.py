"""The page of an order with 3,000 events, each delivered to 20 endpoints."""

from contextlib import closing

from benchmarks import orders
from benchmarks.consoles import Console
from tests.support import lopsided
from webapp.store.database import Database

EVENTS, ENDPOINTS = 3_000, 20


def run(lab):
    with lab.shop() as shop, closing(Database(shop.instance.settings["database_url"])) as database:
        number, events = shop.api.place(timeout_seconds=orders.DAY_SECONDS), lab.count(EVENTS)
        lopsided.lengthen(database, *lopsided.ids_of(database, [number]), events, ENDPOINTS)
        shop.analyze()
        assert shop.reader.value("SELECT count(*) FROM webhook_deliveries") == events * ENDPOINTS
        console, page = Console(shop.instance.url), f"/orders/{number}"
        lab.record("its page, p95", console.p95_ms(page), "ms", under=50)
        lab.record("its size", len(console.read(page)) / 1000, "kB")
