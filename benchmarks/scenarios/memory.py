"""The worker's resident memory with 10,000 and with 1,000,000 orders pending, and during their export."""

import time

from benchmarks import deadlines
from benchmarks.consoles import Console
from benchmarks.shop import BATCH

LIMIT_MB = 200


def run(lab):
    with lab.shop("pending_10k") as small:
        _use(small, lab.random)
        lab.record("10,000 pending", small.worker_megabytes(), "MB", under=LIMIT_MB)
    shop = lab.shared_shop("pending_1m")
    console = _use(shop, lab.random)
    lab.record("1,000,000 pending", shop.worker_megabytes(), "MB", under=LIMIT_MB)
    stored = shop.reader.value("SELECT count(*) FROM orders")
    rows, peak, began = -1, 0, time.perf_counter()  # the first line is the headings
    for lines in console.export():
        rows, peak = rows + lines, max(peak, shop.worker_megabytes())
    assert rows == stored, f"the export has {rows} of {stored} orders"
    lab.record("peak while exporting them", peak, "MB", under=LIMIT_MB)
    lab.record("the export", rows / (time.perf_counter() - began), "rows/s")


def _use(shop, random):
    """Both instances have taken a batch, closed it and signed someone in by the time they are measured."""
    deadlines.schedule(shop, [0] * BATCH, random).watch(every=0.01).verify()
    return Console(shop.instance.url)
