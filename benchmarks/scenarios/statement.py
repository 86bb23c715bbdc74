"""WeChat Pay's bill of 1,000,000 payments is uploaded and checked, while 100 orders a second close."""

import gzip
import time
from contextlib import closing
from datetime import datetime, timedelta
from operator import methodcaller
from tempfile import TemporaryFile

import gevent
import urllib3
from sqlalchemy import text

from benchmarks import deadlines
from benchmarks.scenarios import steady
from tests.providers.fakes import running
from tests.statements import bills
from tests.support.waiting import eventually
from webapp.store.database import Database

EVERY = 50_000  # of so many lines, one is left out and one has another amount
PLANTED_AT_ONCE = 20_000
PLANTED = """
    WITH RECURSIVE numbers (n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})
    INSERT INTO payments
        (id, account, transaction_id, reference, amount, currency, source, paid_at, received_at, dismissed_at)
    SELECT 'wechat:' || name, 'wechat', name, 'order_' || n, 100 + n % 9000, 'CNY', 'callback', at, at, at
    FROM (
        SELECT n, '420000' || (1000 + n % 997) || '20300131' || (1000000001 + n) AS name,
               {start} + CAST(n AS bigint) * 86400 / {count} * 1000000 AS at
        FROM numbers
    ) AS planted
"""


def run(lab):
    count = lab.count(1_000_000, least=100)
    start = (datetime.now(bills.BEIJING) - timedelta(days=1)).replace(
        hour=0, minute=0, second=0, microsecond=0
    )
    with running("wechat") as fake, TemporaryFile() as file:
        _write_bill(file, start, count)
        account = {f"providers__wechat__{name}": value for name, value in fake.settings().items()}
        with lab.shop(**account) as shop:
            _plant(shop, start, count)
            _measure(lab, shop, file, start.date(), count)


def _plant(shop, start, count):
    """A piece at a time. If it could not write for long, the instance would hold orders for the grace."""
    day = {"count": count, "start": int(start.timestamp()) * 1_000_000}
    with closing(Database(shop.instance.settings["database_url"])) as database:
        for first in range(0, count, PLANTED_AT_ONCE):
            piece = text(PLANTED.format(first=first, last=min(first + PLANTED_AT_ONCE, count) - 1, **day))
            database.write(methodcaller("execute", piece), seconds=None)
            time.sleep(0.01)
    shop.analyze()
    assert not shop.api.stats()["paused_until"], "closing is paused"


def _write_bill(file, start, count):
    kept = [n for n in range(count) if n % EVERY != 1]
    with gzip.open(file, "wt", 1, "utf-8", newline="") as bill:
        bill.write(f"{bills.WECHAT_HEADINGS}\r\n")
        for n in kept:
            at, name = (
                start + timedelta(seconds=n * 86400 // count),
                f"420000{1000 + n % 997}20300131{10**9 + 1 + n}",
            )
            bill.write(bills.wechat_line(at, f"order_{n}", name, "", 100 + n % 9000 + (n % EVERY == 2)))
        bill.write(bills.wechat_end(len(kept)))
    file.seek(0)


def _measure(lab, shop, file, day, count):
    offsets = deadlines.spread(steady.RATE, lab.seconds(40), lab.random)
    wave = deadlines.schedule(shop, offsets, lab.random)
    deadlines.sleep_until(wave.deadlines[0])
    watching, sizes = gevent.spawn(wave.watch, every=0.01), [shop.worker_megabytes()]
    cpu, began = shop.cpu_seconds(), time.perf_counter()
    checking = gevent.spawn(_check, shop, file, day)
    while not gevent.wait([checking], 0.2):
        sizes.append(shop.worker_megabytes())
    found, planted = checking.get(), len(range(1, count, EVERY))
    lab.record(f"{count:,} lines, uploaded and checked", time.perf_counter() - began, "s", under=60)
    lab.record("the worker's CPU meanwhile", shop.cpu_seconds() - cpu, "s")
    counts = [found[name] for name in ("matched", "only_theirs", "only_ours", "different")]
    assert counts == [count - 2 * planted, 0, planted, planted], counts
    lab.record("memory before", sizes[0], "MB")
    lab.record("more at its peak", max(sizes) - sizes[0], "MB", under=25)
    steady.record(lab, watching.get().verify(), p99_under=100)


def _check(shop, file, day):
    url = f"{shop.instance.url}/api/v1/statements?account=wechat&date={day}"
    answer = urllib3.request(
        "POST", url, body=file, headers={"Authorization": f"Bearer {shop.key}"}, timeout=600
    )
    assert answer.status == 201, answer.data
    path = f"/statements/{answer.json()['id']}"
    eventually(lambda: shop.api.ok("GET", path)["state"] == "done", within=600, every=0.1)
    return shop.api.ok("GET", path)
