"""Every order closes once, and never early, whatever becomes of Redis, the process or the clocks."""

from collections import Counter
from datetime import UTC, datetime, timedelta, timezone

import pytest
from sqlalchemy import select

from tests.support.api import Api, moment
from tests.support.processes import Instance
from tests.support.time_limits import shipped_time_limits
from tests.support.waiting import eventually
from webapp.orders import transitions
from webapp.orders.timers import Alarm, Timer, Trigger
from webapp.queries import pending_work
from webapp.store.database import Database
from webapp.store.tables.orders import events
from webapp.workers import closer
from webapp.workers.closer import settle_batch
from webapp.workers.shortcut import Shortcut

MUG = [{"sku": "mug", "quantity": 1}]


def place_spread(api, count, first, last):
    api.set_stock("mug", 100_000)
    timeouts = (first + (last - first) * n / count for n in range(count))
    return api.place_many([api.new_order(timeout_seconds=timeout, items=MUG) for timeout in timeouts])


def assert_all_close_once_and_none_early(api, database_url, numbers):
    eventually(lambda: api.stats()["orders"]["closed"] == len(numbers), within=60)
    closed = api.orders(status="closed")
    assert sorted(order["number"] for order in closed) == sorted(numbers)
    assert [order for order in closed if moment(order["closed_at"]) < moment(order["deadline"])] == []
    assert api.stock("mug") == (100_000, 0)
    database = Database(database_url)
    with database.read() as tx:
        closes = Counter(
            tx.execute(select(events.c.order_id).where(events.c.type == "order.closed")).scalars()
        )
    database.close()
    assert list(closes.values()) == [1] * len(numbers)
    return closed


@pytest.mark.parametrize("trigger", Trigger)
def test_each_trigger_alone_closes_every_order_once(open_shop, database_url, trigger):
    shop = open_shop(database_url, triggers=[trigger])
    if trigger is Trigger.EXPIRY_EVENT:
        eventually(lambda: shop.services.alarms.health().events_arrive)

    numbers = place_spread(shop, 200, 0.3, 1.0)

    closed = assert_all_close_once_and_none_early(shop, database_url, numbers)
    assert {order["closed_by"] for order in closed} == {trigger}


def test_a_burst_larger_than_a_batch_drains_on_one_wake(open_shop, database_url):
    shop = open_shop(database_url, triggers=[])
    numbers = [number for _ in range(3) for number in place_spread(shop, 900, 0.001, 0.002)]

    shop.services.wakeups[Timer.PAY].wake(Trigger.EXPIRY_EVENT)

    assert_all_close_once_and_none_early(shop, database_url, numbers)


def test_a_crowd_that_is_older_than_the_last_sweep_knew_is_not_skipped(open_shop, database_url, monkeypatch):
    far_off = pending_work.PendingWork(False, False, dict.fromkeys(Timer, 2**62))
    monkeypatch.setattr(pending_work, "look", lambda _: far_off)
    monkeypatch.setattr(closer, "BATCH", 10)
    monkeypatch.setattr(closer, "calls_a_commit", lambda _services: 10)
    shop = open_shop(database_url, triggers=[])
    eventually(lambda: shop.services.pending_work is far_off)
    shop.set_stock("mug", 100_000)
    numbers = shop.place_many([shop.new_order(deadline="2020-01-01T00:00:00Z", items=MUG) for _ in range(95)])

    shop.services.wakeups[Timer.PAY].wake(Trigger.EXPIRY_EVENT)

    assert_all_close_once_and_none_early(shop, database_url, numbers)


@pytest.mark.parametrize("mishap", ["flush", "stop", "freeze", "restart"])
@shipped_time_limits
def test_orders_close_whatever_happens_to_redis(open_shop, database_url, redis_server, mishap):
    shop = open_shop(database_url, redis_url=redis_server.url)
    numbers = place_spread(shop, 100, 0.5, 1.5)

    getattr(redis_server, mishap.replace("restart", "stop"))()
    if mishap == "restart":
        redis_server.start()

    numbers += place_spread(shop, 20, 0.1, 0.5)
    assert_all_close_once_and_none_early(shop, database_url, numbers)
    assert shop.app.test_client().get("/readyz").status_code == 200


def test_timers_that_redis_lost_are_armed_again_and_a_missing_key_closes_nothing(
    open_shop, database_url, redis_server
):
    shop = open_shop(database_url, redis_url=redis_server.url)
    pending, paid = shop.place(timeout_seconds=3600), shop.place()
    shop.act(paid, "pay", reference="cash")
    keys = [f"orderwatch:pay:{pending}", f"orderwatch:confirm:{paid}"]
    eventually(lambda: redis_server.client.exists(*keys) == 2)
    assert not redis_server.client.exists(f"orderwatch:pay:{paid}")

    redis_server.flush()

    eventually(lambda: redis_server.client.exists(*keys) == 2)
    assert 3500 < redis_server.client.ttl(keys[0]) <= 3600
    assert (shop.order(pending)["status"], shop.order(paid)["status"]) == ("pending", "paid")


def test_every_order_closes_once_over_a_kill_and_a_restart(tmp_path, database_url):
    with Instance(tmp_path, database_url=database_url) as instance:
        api = Api(instance.url, instance.add_key())
        numbers = place_spread(api, 1000, 0.05, 2.5)
        eventually(lambda: api.stats()["orders"]["closed"])

        instance.kill()
        instance.start()
        api = Api(instance.url, api.key)
        # A slow machine may take so long over the restart that it earns a grace.
        eventually(lambda: api.ok("DELETE", "/pause") and api.stats()["orders"]["closed"] == len(numbers))

        assert_all_close_once_and_none_early(api, database_url, numbers)


def test_a_timer_from_before_an_extension_does_nothing(open_shop, database_url):
    shop = open_shop(database_url, triggers=[Trigger.EXPIRY_EVENT, Trigger.DELAY_QUEUE])
    number = shop.place(timeout_seconds=600)
    extended = shop.act(number, "extend", seconds=600)

    shop.services.alarms.set([Alarm(Timer.PAY, number, shop.services.now())])
    shop.until(shop.place(timeout_seconds=0.2), status="closed")

    assert shop.until(number, status="pending")["version"] == extended["version"]


def test_the_stored_instant_decides_in_any_zone(tmp_path, database_url, monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    monkeypatch.setenv("PGTZ", "Asia/Kathmandu")
    with Instance(tmp_path, database_url=database_url) as instance:
        api = Api(instance.url, instance.add_key())
        soon, later = (datetime.now(UTC) + timedelta(seconds=gap) for gap in (0.5, 1800))
        # Read without their offsets, the first would be hours away and the second long past.
        closes = api.place(deadline=soon.astimezone(timezone(timedelta(hours=14))).isoformat())
        stays = api.place(deadline=later.astimezone(timezone(timedelta(hours=-11))).isoformat())
        repeated_hour = [
            api.place(deadline=f"2025-11-02T01:30:00{offset}") for offset in ("-04:00", "-05:00")
        ]

        assert moment(api.until(closes, status="closed")["closed_at"]) >= soon
        assert moment(api.until(stays, status="pending")["deadline"]) == later
        assert [api.order(number)["deadline"][11:16] for number in repeated_hour] == ["05:30", "06:30"]


def test_open_orders_keep_their_deadlines_when_settings_change(open_shop, database_url):
    before = open_shop(database_url)
    order = before.order(before.place(timeout_seconds=1234.5))
    before.stop()

    after = open_shop(database_url, redis_prefix="elsewhere")

    assert after.order(order["number"]) == order


def test_an_order_that_makes_our_code_fail_is_set_aside_and_the_rest_close(
    open_shop, database_url, monkeypatch
):
    shop = open_shop(database_url, triggers=[])
    numbers = place_spread(shop, 50, 0.001, 0.002)
    close = transitions.close

    def faulty(book, order, **details):
        if order.number == numbers[17]:
            raise ZeroDivisionError("a bug of ours")
        close(book, order, **details)

    monkeypatch.setattr(transitions, "close", faulty)
    eventually(
        lambda: (
            settle_batch(Shortcut(shop.services), Timer.PAY, Trigger.SWEEP)
            or shop.stats()["orders"]["closed"] == 49
        )
    )

    (case,) = shop.ok("GET", "/cases")["cases"]
    assert (case["number"], case["reason"]) == (numbers[17], "processing_error")
    assert case["detail"] == "ZeroDivisionError: a bug of ours"

    monkeypatch.undo()
    assert shop.act(numbers[17], "requery")["stuck"] == []
    settle_batch(Shortcut(shop.services), Timer.PAY, Trigger.SWEEP)
    assert_all_close_once_and_none_early(shop, database_url, numbers)


def test_a_pause_stops_only_the_closes_that_timers_start(shop):
    shop.ok("PUT", "/pause", {"until": (datetime.now(UTC) + timedelta(hours=1)).isoformat()})
    waiting, paying, cancelled = (shop.place_with_attempt(timeout_seconds=0.001) for _ in range(3))
    settle_batch(Shortcut(shop.services), Timer.PAY, Trigger.SWEEP)
    shop.gateway.pay(paying)

    assert shop.act(paying, "requery")["status"] == "paid"
    assert shop.act(cancelled, "close")["status"] == "closed"
    assert shop.act(waiting, "requery")["status"] == "pending"

    shop.ok("DELETE", "/pause")
    shop.until(waiting, status="closed")


def test_a_pause_holds_an_order_that_was_already_waiting_for_its_provider(shop):
    shop.gateway.fault = "down"
    number = shop.place_with_attempt(timeout_seconds=0.001)
    shop.until(number, stuck=["provider_unreachable"])
    shop.ok("PUT", "/pause", {"until": (datetime.now(UTC) + timedelta(hours=1)).isoformat()})
    shop.gateway.fault = None

    assert shop.act(number, "requery")["status"] == "pending"

    shop.ok("DELETE", "/pause")
    shop.until(number, status="closed")
