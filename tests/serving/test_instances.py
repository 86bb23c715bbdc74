"""Two instances on one PostgreSQL: one with two workers, and one whose clock is a minute fast."""

import signal
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families
from urllib3 import request

from tests.support.api import Api, moment
from tests.support.browser import signed_in_client
from tests.support.processes import Instance
from tests.support.redis_servers import RedisServer
from tests.support.running import Watcher, add_agent, api_of
from tests.support.waiting import eventually

FAST_CLOCK = """
import pathlib, time
real = time.time_ns
time.time_ns = lambda: real() + 60 * 10**9
time.time = lambda: time.time_ns() / 10**9
pathlib.Path(__file__).with_name("in force").touch()
"""


@pytest.fixture(scope="module")
def pair(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    (folder / "sitecustomize.py").write_text(FAST_CLOCK)
    with ExitStack() as cleanup:
        redis = cleanup.enter_context(RedisServer())
        settings = {"database_url": postgres.new_database(), "redis_url": redis.url}
        right, fast = Instance(folder, "--workers", "2", **settings), Instance(folder, **settings)
        fast.command[:0] = ["env", f"PYTHONPATH={folder}"]
        for instance in (right, fast):
            instance.start(wait=False)
            cleanup.callback(instance.kill)
        eventually(lambda: right.is_ready() and fast.is_ready(), within=90)
        assert (folder / "in force").exists()
        api = api_of(right)
        yield SimpleNamespace(right=right, fast=fast, redis=redis, apis=(api, Api(fast.url, api.key)))


def test_each_order_closes_once_whoever_took_it(pair):
    pair.apis[0].set_stock("lamp", 400)
    basket = [{"sku": "lamp", "quantity": 1}]
    for api in pair.apis:
        api.place_many([api.new_order(timeout_seconds=1 + n / 200, items=basket) for n in range(200)])

    eventually(lambda: pair.apis[0].stock("lamp") == (400, 0))

    with psycopg.connect(pair.right.settings["database_url"]) as database:
        closes = database.execute("SELECT order_id FROM events WHERE type = 'order.closed'").fetchall()
    assert len(closes) >= 400
    assert set(Counter(closes).values()) == {1}


def test_an_instance_whose_clock_is_a_minute_fast_closes_nothing_early(pair):
    api = pair.apis[1]
    later = [each.place(timeout_seconds=55) for each in pair.apis]
    soon = api.place(timeout_seconds=1.5)

    closed = api.until(soon, status="closed")

    assert moment(closed["closed_at"]) >= moment(closed["deadline"])
    assert [api.order(number)["status"] for number in later] == ["pending", "pending"]
    assert abs(moment(api.order(later[0])["deadline"]) - moment(api.order(later[1])["deadline"])).seconds < 30
    for number in later:
        api.act(number, "close")


def test_every_worker_reports_the_same_metrics(pair):
    api = pair.apis[0]
    api.until(api.place(timeout_seconds=0.01), status="closed")

    def closes(url):
        text = request(
            "GET", f"{url}/metrics", headers={"Authorization": f"Bearer {api.key}", "Connection": "close"}
        )
        families = {each.name: each for each in text_string_to_metric_families(text.data.decode())}
        return sum(sample.value for sample in families["orderwatch_closes"].samples)

    assert {closes(each.url) for each in pair.apis * 5} == {api.stats()["orders"]["closed"]}


def test_a_page_on_one_instance_sees_changes_made_on_another_even_without_redis(pair):
    add_agent(pair.right, "ada")
    watcher = Watcher(pair.fast.url, signed_in_client(pair.right.url, "ada"))

    watcher.until(pair.apis[0].place(number="WITH-REDIS"))
    pair.redis.stop()
    watcher.until(pair.apis[0].place(number="WITHOUT-REDIS"))
    pair.redis.start()


def test_the_others_close_the_orders_of_an_instance_that_is_frozen(pair):
    number = pair.apis[1].place(timeout_seconds=1)
    pair.fast.signal(signal.SIGSTOP)
    try:
        pair.apis[0].until(number, status="closed")
    finally:
        pair.fast.signal(signal.SIGCONT)
    assert len(pair.apis[1].events(number, "order.closed")) == 1
