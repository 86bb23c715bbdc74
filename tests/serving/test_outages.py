"""The database, Redis or the disk fails under a running Orderwatch."""

import resource
from collections import Counter
from pathlib import Path

import gevent
import psycopg
import pytest
from sqlalchemy import text
from urllib3 import request

from tests.support.databases import Postgres
from tests.support.processes import Instance
from tests.support.running import api_of
from tests.support.time_limits import shipped_time_limits
from tests.support.waiting import eventually
from webapp.orders import tallies
from webapp.store.database import DatabaseUnavailable

needs_linux = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds processes in /proc")


@pytest.fixture(scope="module")
def own_postgres():
    server = Postgres()
    yield server
    server.remove()


def crowd(shop, number):
    """More calls at once than the pools have connections, of every kind."""
    calls = [("POST", "/orders", shop.new_order()) for _ in range(15)]
    calls += [("GET", "/stats", None), ("POST", f"/orders/{number}/extend", {"seconds": 1})] * 15
    return [each.get() for each in [gevent.spawn(shop.call, *call) for call in calls]]


def assert_told_to_come_back(shop, number):
    answers = {(each.status, each.headers.get("Retry-After")) for each in crowd(shop, number)}
    assert answers == {(503, "1")}
    assert request("GET", f"{shop.url}/readyz", retries=False).status == 503
    assert request("GET", f"{shop.url}/healthz").status == 200


def test_a_database_that_is_down_means_503_and_then_all_resumes(open_shop, own_postgres):
    shop = open_shop(own_postgres.new_database())
    waiting, due = shop.place(), shop.place(timeout_seconds=1)

    own_postgres.stop()
    assert_told_to_come_back(shop, waiting)
    own_postgres.start()

    assert {each.status for each in crowd(shop, waiting)} == {200, 201}
    shop.until(due, status="closed")


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_no_stale_connection_fails_a_request_after_a_restart(open_shop, own_postgres, mode):
    shop = open_shop(own_postgres.new_database())
    number = shop.place()
    crowd(shop, number)
    shop.workers.stop()  # or its steps would find the stale connections first

    own_postgres.stop(mode)
    own_postgres.start()

    assert {each.status for each in crowd(shop, number)} == {200, 201}


@needs_linux
@shipped_time_limits
def test_a_frozen_database_means_503_and_then_all_resumes(open_shop, own_postgres):
    shop = open_shop(own_postgres.new_database())
    waiting, due = shop.place(), shop.place(timeout_seconds=1)
    crowd(shop, waiting)

    with own_postgres.frozen():
        assert_told_to_come_back(shop, waiting)
        with pytest.raises(DatabaseUnavailable, match="does not answer"), shop.database.read():
            pass  # refused without a try

    eventually(lambda: shop.call("GET", "/stats").status == 200)
    assert {each.status for each in crowd(shop, waiting)} == {200, 201}
    shop.until(due, status="closed")


def test_a_slow_query_is_not_taken_for_a_frozen_server(open_shop, postgres):
    shop = open_shop(postgres.new_database())
    shop.workers.stop()
    with shop.database.read() as tx:
        assert tx.execute(text("SELECT 1 FROM pg_sleep(1.5)")).scalar() == 1


def test_a_write_that_hangs_is_given_up_and_its_connection_replaced(open_shop, postgres):
    url = postgres.new_database()
    shop = open_shop(url)
    with psycopg.connect(url) as other:
        other.execute("SELECT pg_advisory_lock(1)")
        for _ in range(8):  # more than the pool holds
            with pytest.raises(DatabaseUnavailable, match="too long"):
                shop.database.write(lambda tx: tx.execute(text("SELECT pg_advisory_xact_lock(1)")), 0.05)
        shop.place()


def test_counts_are_folded_without_a_pipeline_which_no_timeout_would_end(open_shop, postgres, monkeypatch):
    shop = open_shop(postgres.new_database())
    shop.workers.stop()
    shop.database.write(lambda tx: tallies.append(tx, Counter(paid=2, closed=3)))
    monkeypatch.delattr(psycopg.Cursor, "executemany")

    shop.database.write(tallies.fold)

    assert shop.database.write(tallies.totals) == {"paid": 2, "closed": 3}


@pytest.mark.parametrize("fault", ["freeze", "stop"])
@shipped_time_limits
def test_orders_are_taken_and_closed_without_redis(open_shop, redis_server, fault):
    shop = open_shop(redis_url=redis_server.url)
    eventually(lambda: shop.services.alarms.health().events_arrive)
    before = shop.place_with_attempt(timeout_seconds=0.5)

    getattr(redis_server, fault)()

    for number in (before, shop.place(timeout_seconds=0.2)):
        shop.until(number, status="closed")
    assert shop.act(shop.place_with_attempt(), "close")["status"] == "closed"
    assert request("GET", f"{shop.url}/readyz").status == 200


@needs_linux
def test_a_full_disk_loses_nothing_that_was_acknowledged(tmp_path):
    with Instance(tmp_path) as instance:
        api, master = api_of(instance), instance.process.pid
        [worker] = map(int, Path(f"/proc/{master}/task/{master}/children").read_text().split())
        unlimited = resource.prlimit(worker, resource.RLIMIT_FSIZE)
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (1_500_000, unlimited[1]))
        answers = {}
        while list(answers.values()).count(503) < 5:
            order = api.new_order(customer="x" * 200)
            answers[order["number"]] = api.call("POST", "/orders", order).status
        assert set(answers.values()) == {201, 503}
        assert api.stats()["orders"]["pending"], "reading goes on"

        resource.prlimit(worker, resource.RLIMIT_FSIZE, unlimited)
        answers[api.place()] = 201
        instance.kill()
        instance.start()

        acknowledged = {number for number, status in answers.items() if status == 201}
        assert {order["number"] for order in api.orders()} == acknowledged
