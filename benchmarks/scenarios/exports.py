"""Each export at 200,000 rows and at a tenth of that: the time a row, and the worker's memory."""

import time
from contextlib import closing

from benchmarks.consoles import Console
from benchmarks.scenarios.cases import open_cases
from tests.support import lopsided
from webapp.store.database import Database

COUNTS = {
    "orders": "SELECT count(*) FROM orders",
    "stuck": "SELECT count(*) FROM cases",
    "stock": "SELECT count(*) FROM stock",
    "audit": "SELECT (SELECT count(*) FROM audit_log) + (SELECT count(*) FROM events WHERE by_staff)",
}


def run(lab):
    small, large = _measure(lab, "pending_20k"), _measure(lab, "pending_200k")
    for name in COUNTS:
        (small_rate, small_peak), (rate, peak) = small[name], large[name]
        lab.record(f"{name}.csv", rate, "rows/s")
        lab.record(f"{name}.csv, time a row against a tenth", 100 * small_rate / rate, "%", under=150)
        lab.record(f"{name}.csv, peak memory over a tenth's", peak - small_peak, "MB", under=50)


def _measure(lab, store):
    with lab.shop(store) as shop:
        count = shop.reader.value(COUNTS["orders"])
        with closing(Database(shop.instance.settings["database_url"])) as database:
            lopsided.add_skus(database, count)
            lopsided.add_audit_rows(database, count)
        open_cases(shop, count)
        console = Console(shop.instance.url)
        return {name: _export(shop, console, name) for name in COUNTS}


def _export(shop, console, name):
    rows, peak, began = -1, 0, time.perf_counter()  # the first line is the headings
    for lines in console.export(f"/export/{name}.csv"):
        rows, peak = rows + lines, max(peak, shop.worker_megabytes())
    rate, stored = rows / (time.perf_counter() - began), shop.reader.value(COUNTS[name])
    assert rows == stored, f"{name}.csv has {rows} of {stored} rows"
    return rate, peak
