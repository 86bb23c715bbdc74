import logging

import pytest

from tests.support.time_limits import shipped_time_limits
from tests.support.waiting import eventually
from webapp.clock import SECOND
from webapp.orders.timers import Timer, Trigger
from webapp.timers import alarms

NUMBERS = [str(n) for n in range(600)]  # more than two pages, all due at one instant
MARKER = "orderwatch:armed:0"


def armed(server):
    client = server.client
    keys = len(client.keys("orderwatch:pay:*")), len(client.keys("orderwatch:confirm:*"))
    return (*keys, client.zcard("orderwatch:queue:pay"), client.zcard("orderwatch:queue:confirm"))


def settled(server):
    eventually(lambda: server.client.exists(MARKER))


def assert_rearmed_in_time(server, shop, monkeypatch):
    """Without a re-arming of everything. The clock stands still, so a slow machine is not late."""
    due_at = shop.index[Timer.PAY][0][0]
    monkeypatch.setattr(shop, "now", lambda: due_at - SECOND)
    eventually(lambda: server.client.exists("orderwatch:pay:0"))


@pytest.fixture
def shop(redis_server, instance):
    shop = instance(redis_server.url)
    shop.store(NUMBERS, 600)
    shop.store(["paid"], 300, Timer.CONFIRM)
    eventually(lambda: armed(redis_server) == (600, 1, 600, 1))
    return shop


@pytest.mark.parametrize("steps", [["flush"], ["stop", "start"]])
def test_timers_come_back_after_redis_loses_them_and_nothing_wakes_early(redis_server, shop, steps):
    for step in steps:
        getattr(redis_server, step)()

    eventually(lambda: armed(redis_server) == (600, 1, 600, 1))
    assert not shop.wakes
    assert shop.hearing().triggers_of(5)[Trigger.EXPIRY_EVENT]


def test_a_restart_from_an_old_snapshot_counts_as_a_loss(redis_server, shop):
    redis_server.client.delete("orderwatch:pay:7")
    redis_server.client.save()

    redis_server.stop()
    redis_server.start()

    eventually(lambda: redis_server.client.exists("orderwatch:pay:7"))


def test_evicted_timers_come_back_before_they_are_due(redis_server, shop, monkeypatch):
    client = redis_server.client
    client.config_set("maxmemory-policy", "volatile-random")
    client.config_set("maxmemory", 1)
    eventually(lambda: armed(redis_server)[0] == 0)
    eventually(lambda: shop.health().nodes[0].eviction_policy == "volatile-random")

    client.config_set("maxmemory", 0)

    assert_rearmed_in_time(redis_server, shop, monkeypatch)


def test_alarms_that_overflow_our_own_queue_are_rearmed(redis_server, shop, monkeypatch):
    monkeypatch.setattr(alarms, "MOST_WAITING", 10)
    more = [f"more-{n}" for n in range(100)]

    shop.store(more, 900)
    shop.arm(more, 900)

    eventually(lambda: armed(redis_server) == (700, 1, 700, 1))


@shipped_time_limits
def test_alarms_set_during_an_outage_are_rearmed_and_it_is_logged_once(redis_server, shop, caplog):
    redis_server.freeze()
    eventually(lambda: not shop.health().reachable)
    shop.store(["late"], 900)
    shop.arm(["late"], 900)
    shop.woken_by(shop.arm(["overdue"], -1))

    redis_server.thaw()

    eventually(lambda: redis_server.client.exists("orderwatch:pay:late"))
    assert sum("does not answer" in message for message in caplog.messages) == 1


def test_rearming_waits_for_the_database(redis_server, shop, caplog):
    shop.database_up = False
    redis_server.flush()
    eventually(lambda: redis_server.client.exists(MARKER) and caplog.records)

    shop.database_up = True

    eventually(lambda: armed(redis_server) == (600, 1, 600, 1))
    assert [record.levelno for record in caplog.records if "database" in record.message] == [logging.WARNING]


def test_timers_come_back_in_time_when_an_instance_dies_while_rearming(redis_server, instance, monkeypatch):
    first = instance(redis_server.url)
    first.database_up = False
    eventually(lambda: redis_server.client.exists(MARKER))
    first.alarms.stop()

    second = instance(redis_server.url)
    second.store(NUMBERS, 600)

    assert_rearmed_in_time(redis_server, second, monkeypatch)


@pytest.mark.parametrize("due_in", [0.5, 0.0])
@pytest.mark.parametrize("trigger", [Trigger.EXPIRY_EVENT, Trigger.DELAY_QUEUE])
def test_an_order_that_was_committed_and_never_armed_still_wakes(redis_server, instance, trigger, due_in):
    shop = instance(redis_server.url, [trigger])
    settled(redis_server)

    assert shop.woken_by(shop.store(["1"], due_in)) is trigger


def test_an_overdue_order_that_stays_open_is_rung_for_once(redis_server, instance):
    shop = instance(redis_server.url, [Trigger.DELAY_QUEUE])
    shop.woken_by(shop.store(["paused"], -60))

    shop.woken_by(shop.store(["2"], 0.5, Timer.CONFIRM), Timer.CONFIRM)

    assert [timer for _, timer, _ in shop.wakes] == [Timer.PAY, Timer.CONFIRM]
