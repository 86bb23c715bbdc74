"""Pages, searches, filters and /stats with 2,000,000 orders stored.

One request at a time over loopback, so the time is the server's and a little more. Each kind is
asked 20 times, about other orders each time, after one request that is not counted.
"""

import re
import sys
import time
from urllib.parse import quote

import urllib3

from benchmarks import orders
from benchmarks.consoles import Console
from benchmarks.deadlines import percentile
from tests.support.waiting import eventually
from webapp.clock import HOUR, rfc3339
from webapp.currencies import in_major_units

REPEATS = 20
STATUSES = ("pending", "paid", "confirmed", "closed")
SEARCHES = (
    *("{number}", "{tail}", "{end}", "{email}", "{name}", "txn_{paid}", "s", "1", "nothing-has-this"),
    *("{phone}", "{spaced_phone}", "{phone_end}", quote("小明"), "muller", "example.com"),
    *("ada+smith", "smith+ada", "ad+sm", "smith+garcia+nothing", "{name}+{end}+nothing"),
)
FILTERS = (
    *("from={start}", "from={start}&to={hour_on}", "to={start}&status=closed", "currency=USD&status=pending"),
    *(
        "currency=EUR",
        "provider={account}&status=paid",
        "provider={account}",
        "provider={account}&status=closed",
        "provider={account}&status=closing",
    ),
    *(
        "amount={amount}",
        "amount={paid_amount}&provider={account}&from={start}",
        "from={start}&to={hour_on}&q=s",
    ),
)
SIGNS_OF_A_ROW = (b"data-order=", b"data-kind=", b'"number":')
GROUPS = {
    "pages": (
        *("/", "/wall", "/health", "/orders", "/orders/{number}", "/stock"),
        *("/stuck", "/stuck/resolved", "/cases/{case}/hand-over"),
    ),
    "filters": (
        *(f"/orders?status={status}" for status in (*STATUSES, "all")),
        *("/orders?stuck=true", "/orders?sku={sku}", f"/orders?sku={orders.SKUS[0]}&status=pending"),
        *(f"/orders?{query}" for query in FILTERS),
    ),
    "payments": (
        *(
            "/payments",
            "/payments?provider={account}&to={start}",
            "/payments?q=txn_{paid}",
            "/payments?q={name}",
            "/payments?amount={paid_amount}",
            "/payments?amount={paid_amount}&provider={account}&from={start}",
        ),
        *(
            "/api/v1/payments",
            "/api/v1/payments?provider={account}&to={start}",
            "/api/v1/payments?q=txn_{paid}",
            "/api/v1/payments?amount={paid_minor_units}",
        ),
    ),
    "searches": (
        *(f"/orders?status=all&q={text}" for text in SEARCHES),
        *("/orders?status=closed&q={name}", "/orders?status=confirmed&q=s"),
    ),
    "API": (
        *("/api/v1/stats", "/api/v1/cases", "/api/v1/orders", "/api/v1/orders/{number}"),
        *(f"/api/v1/orders?status={status}" for status in STATUSES),
        *("/api/v1/orders?stuck=true", "/api/v1/orders?status=confirmed&cursor={cursor}"),
        *("/api/v1/orders?q={email}", "/api/v1/orders?q={name}", "/api/v1/events?after={id}", "/metrics"),
        *(
            "/api/v1/orders?amount={minor_units}",
            "/api/v1/orders?provider={account}&from={start}&to={hour_on}",
        ),
    ),
}


def run(lab):
    with lab.shop("mixed_2m") as shop:
        _check_store(shop)
        headers = {"Cookie": Console(shop.instance.url).cookie, "Authorization": f"Bearer {shop.key}"}
        http = urllib3.HTTPConnectionPool("127.0.0.1", shop.instance.port, headers=headers, retries=False)
        samples = [_sample(shop, lab.random) for _ in range(REPEATS + 1)]
        for group, patterns in GROUPS.items():
            slowest = max(_p95_ms(http, pattern, samples) for pattern in patterns)
            lab.record(f"{group}, p95 of the slowest kind", slowest, "ms", under=50)


def _check_store(shop):
    eventually(lambda: not shop.reader.value("SELECT count(*) FROM tally_log"))
    stats = shop.api.stats()
    stored = dict(shop.reader.rows("SELECT status, count(*) FROM orders GROUP BY status"))
    assert {status: n for status, n in stats["orders"].items() if n} == stored, "/stats is not exact"
    assert stats["open_cases"], "the store has no open case"
    shop.verify_stock()


def _sample(shop, random):
    id = random.randint(1, shop.reader.value("SELECT max(id) FROM orders") - 200)
    near = f"FROM orders WHERE id BETWEEN {id} AND {id + 200}"
    number = shop.reader.value(f"SELECT number {near}")
    created_at, amount = shop.reader.rows(f"SELECT created_at, amount {near}")[0]
    phone = shop.reader.value(f"SELECT customer {near} AND customer LIKE '138%'")
    values = {
        "start": rfc3339(created_at),
        "hour_on": rfc3339(created_at + HOUR),
        "amount": in_major_units(amount, "USD"),
        "paid_amount": in_major_units(shop.reader.value(f"SELECT amount {near} AND paid_at > 0"), "USD"),
        "minor_units": amount,
        "paid_minor_units": shop.reader.value(f"SELECT amount {near} AND paid_at > 0"),
        "account": shop.reader.value("SELECT max(account) FROM attempts"),
        "end": number[-4:],
        "phone": phone,
        "spaced_phone": f"{phone[:3]} {phone[3:7]} {phone[7:]}",
        "phone_end": phone[-4:],
        "id": id,
        "case": shop.reader.value("SELECT max(id) FROM cases"),
        "number": number,
        "tail": number.rpartition("-")[2],
        "paid": shop.reader.value(f"SELECT number {near} AND paid_at > 0"),
        "email": shop.reader.value(f"SELECT customer {near} AND customer LIKE 'buyer%'"),
        "name": random.choice(orders.FAMILY_NAMES),
        "sku": random.choice(orders.SKUS),
        "cursor": shop.api.ok("GET", "/orders", status="confirmed", limit=random.randint(1, 200))[
            "next_cursor"
        ],
    }
    return {name: quote(str(value), safe="") for name, value in values.items()}


def _p95_ms(http, pattern, samples):
    times = []
    for sample in samples:
        began = time.perf_counter()
        reply = http.request("GET", pattern.format(**sample))
        times.append((time.perf_counter() - began) * 1000)
        assert reply.status == 200, f"{pattern} answered {reply.status}"
        if re.search("q=|provider=|amount=|from=", pattern) and not re.search("nothing|closing", pattern):
            assert any(mark in reply.data for mark in SIGNS_OF_A_ROW), f"{pattern} found nothing"
    print(f"    {percentile(times[1:], 0.95):7.1f} ms  {pattern}", file=sys.stderr)
    return percentile(times[1:], 0.95)
