"""Orders for one hot SKU, singly and in batches, beside a bare Flask route on the same kind of worker."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from benchmarks import load, orders
from benchmarks.deadlines import percentile
from benchmarks.shop import BATCH
from tests.support.programs import free_port
from tests.support.waiting import eventually

CONNECTIONS, BATCH_CONNECTIONS = 32, 4


def run(lab):
    seconds = lab.seconds(4)
    with lab.shop() as shop:
        with _bare_route() as port:
            post_singly(port, shop.key, lab.random, 0.3)
            bare = post_singly(port, shop.key, lab.random, seconds)
        warm_up = post_singly(shop.instance.port, shop.key, lab.random, 0.3)
        single = post_singly(shop.instance.port, shop.key, lab.random, seconds)
        batch = post_batches(shop.instance.port, shop.key, lab.random, seconds)
        sent = len(warm_up.waits_ms) + len(single.waits_ms) + BATCH * len(batch.waits_ms)
        assert shop.api.stats()["orders"]["pending"] == sent, "not every acknowledged order was stored"
        assert shop.api.stock(orders.SKUS[0]) == (orders.ON_HAND, sent), "the stock does not add up"
    lab.record("bare Flask route", bare.rate, "requests/s")
    lab.record("bare Flask route, p99", percentile(bare.waits_ms, 0.99), "ms")
    lab.record("POST /orders", single.rate, "orders/s")
    lab.record("POST /orders against the bare route", single.rate / bare.rate, "times", at_least=1 / 3)
    lab.record("POST /orders, p99", percentile(single.waits_ms, 0.99), "ms", under=100)
    lab.record("POST /orders/batch", BATCH * batch.rate, "orders/s")
    lab.record("batches against the bare route", BATCH * batch.rate / bare.rate, "times", at_least=2.5)


def post_singly(port, key, random, seconds):
    requests = [load.post("/api/v1/orders", key, order) for order in _hot_orders(random)]
    return load.hammer(port, requests, connections=CONNECTIONS, seconds=seconds, expect=201)


def post_batches(port, key, random, seconds):
    requests = [load.post("/api/v1/orders/batch", key, {"orders": _hot_orders(random)})]
    return load.hammer(port, requests, connections=BATCH_CONNECTIONS, seconds=seconds, expect=200)


def _hot_orders(random):
    hot = {"items": [{"sku": orders.SKUS[0], "quantity": 1}]}
    return [orders.simple(random, f"L{load.SERIAL}{n:03}") | hot for n in range(BATCH)]


@contextmanager
def _bare_route():
    port = free_port()
    options = ["--config", "python:webapp.serving.server", "--bind", f"127.0.0.1:{port}"]
    command = [sys.executable, "-m", "gunicorn", *options, "benchmarks.bare_route:app"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as server:
        try:
            eventually(lambda: _is_listening(port))
            yield port
        finally:
            server.kill()  # its worker follows


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
