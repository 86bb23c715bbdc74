"""Overview and Stuck with 50,000 open cases: their times, and what keeping them open does to closing."""

from contextlib import closing

from benchmarks import deadlines
from benchmarks.consoles import Console
from benchmarks.scenarios.steady import RATE
from tests.support import lopsided
from webapp.store.database import Database

CASES = 50_000
VIEWS = ("/", "/stuck")


def run(lab):
    with lab.shop("pending_200k") as shop:
        count = lab.count(CASES)
        open_cases(shop, count)
        assert shop.api.stats()["open_cases"] == count, "the running count of cases is wrong"
        console = Console(shop.instance.url)
        for page in (*VIEWS, "/stuck?currency=USD", "/stuck?unowned=true", "/orders?stuck=true", "/stock"):
            lab.record(f"{page}, p95", console.p95_ms(page), "ms", under=50)
        _close_steadily(lab, shop, 1)  # opens connections and warms caches
        alone = _close_steadily(lab, shop, lab.seconds(10))
        with console.screens(VIEWS, len(VIEWS)):
            watched = _close_steadily(lab, shop, lab.seconds(10))
    for name, share in (("p50", 0.5), ("p99", 0.99)):
        without, beside = alone.stamped_ms(share), watched.stamped_ms(share)
        lab.record(f"{name} by closed_at, no page open", without, "ms")
        lab.record(
            f"{name} by closed_at, both open", beside, "ms", under=2 * without if share == 0.5 else None
        )


def open_cases(shop, count):
    ids = [id for (id,) in shop.reader.rows(f"SELECT id FROM orders ORDER BY id LIMIT {count}")]
    with closing(Database(shop.instance.settings["database_url"])) as database:
        lopsided.open_cases(database, ids)
    shop.analyze()


def _close_steadily(lab, shop, seconds):
    return deadlines.schedule(shop, deadlines.spread(RATE, seconds, lab.random), lab.random).watch().verify()
