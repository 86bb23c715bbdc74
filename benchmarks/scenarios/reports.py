"""A year's report over 2,000,000 orders: alone, and then again and again while 100 orders a second close."""

import time

import gevent
import urllib3

from benchmarks import deadlines
from benchmarks.consoles import Console
from benchmarks.scenarios import steady
from webapp.clock import DAY, host_now, rfc3339, to_datetime

REPEATS = 20
ZONE = "Asia/Kathmandu"  # its days begin at a quarter past, so each is made of the most stored periods
STORED = """
    SELECT currency, count(*),
      sum(CASE WHEN status = 'closed' AND close_source IN ('expiry_event', 'delay_queue', 'sweep')
          THEN amount ELSE 0 END)
    FROM orders GROUP BY currency ORDER BY currency
"""


def run(lab):
    with lab.shop("mixed_2m") as shop:
        cookie = f"{Console(shop.instance.url).cookie}; zone={ZONE}"
        headers = {"Cookie": cookie, "Authorization": f"Bearer {shop.key}"}
        http = urllib3.HTTPConnectionPool("127.0.0.1", shop.instance.port, headers=headers, retries=False)
        start = host_now() - 365 * DAY
        call = f"/api/v1/reports/timeouts?from={rfc3339(start)}&zone={ZONE}"
        page = f"/reports?from={to_datetime(start).date()}"
        for name, path in (("GET /reports/timeouts", call), ("/reports", page)):
            times = [_ms(http, path) for _ in range(REPEATS + 1)][1:]
            lab.record(f"{name} for a year, p95", deadlines.percentile(times, 0.95), "ms", under=300)

        wave = deadlines.schedule(
            shop, deadlines.spread(steady.RATE, lab.seconds(15), lab.random), lab.random
        )
        deadlines.sleep_until(wave.deadlines[0])
        watching = gevent.spawn(wave.watch)
        while not gevent.wait([watching], 0.5):
            _ms(http, page)
        steady.record(lab, watching.get().verify(), p99_under=10)

        found = http.request("GET", call).json()
        totals = [(it["currency"], it["created"], it["timed_out_amount"]) for it in found["totals"]]
        assert found["complete"] and totals == [tuple(row) for row in shop.reader.rows(STORED)], totals


def _ms(http, path):
    began = time.perf_counter()
    reply = http.request("GET", path)
    assert reply.status == 200, f"{path} answered {reply.status}"
    return (time.perf_counter() - began) * 1000
