"""Commit to screen: 500 sockets on 20 distinct views, each a full list that every new order belongs in.

Each sample runs from an order's `created_at`, read before its commit, to one socket's receiving its row.
"""

import re
import time

from benchmarks import orders
from benchmarks.consoles import Console
from benchmarks.deadlines import MILLISECOND, percentile
from tests.support.waiting import eventually

SKUS = orders.SKUS[:10]
NAMES = ("ana", "bea", "cruz", "diaz", "de", "la", "vega")
VIEWS = (
    *("/orders", "/orders?status=pending", "/orders?status=all"),
    *(f"/orders?sku={sku}" for sku in SKUS),
    *(f"/orders?q={name}" for name in NAMES),
)
IN_EVERY_VIEW = {"items": [{"sku": sku, "quantity": 1} for sku in SKUS], "customer": " ".join(NAMES)}
PROBE = re.compile(rb"PROBE\d+")


def run(lab):
    with lab.shop() as shop:
        shop.place([order | IN_EVERY_VIEW for order in shop.new_orders(200, lab.random)])
        with Console(shop.instance.url).screens(VIEWS, lab.count(500, least=len(VIEWS)), PROBE) as screens:
            time.sleep(1)  # lets the first, whole frames drain
            for n in range(probes := lab.count(40, least=8)):
                # Each is due sooner than the last, so it heads the lists that sort by deadline too.
                shop.api.place(number=f"PROBE{n}", timeout_seconds=1_000 - 5 * n, **IN_EVERY_VIEW)
                time.sleep(lab.random.uniform(0.05, 0.3))
            eventually(lambda: all(len(screen.first_seen) == probes for screen in screens), every=0.2)
        created_at = dict(shop.reader.rows("SELECT number, created_at FROM orders"))
    delays = [
        (at - created_at[number]) / MILLISECOND
        for screen in screens
        for number, at in screen.first_seen.items()
    ]
    lab.record("p50", percentile(delays, 0.5), "ms")
    lab.record("p99", percentile(delays, 0.99), "ms", under=300)
