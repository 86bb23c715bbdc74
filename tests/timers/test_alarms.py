import gevent
import pytest

from tests.support.redis_servers import RedisServer, valkey
from tests.support.time_limits import shipped_time_limits
from tests.support.waiting import eventually
from webapp.clock import MINUTE, SECOND
from webapp.orders.timers import Alarm, Timer, Trigger
from webapp.timers import delay_queue

EVENT, QUEUE = Trigger.EXPIRY_EVENT, Trigger.DELAY_QUEUE


@pytest.fixture
def frequent_looks(monkeypatch):
    monkeypatch.setattr(delay_queue, "LOOK_EVERY", SECOND // 10)


@pytest.mark.parametrize("timer", Timer)
def test_an_alarm_is_a_key_and_a_queue_entry_until_it_is_taken_off(redis_server, instance, timer):
    shop, client, number = instance(redis_server.url), redis_server.client, "订单 {7}:#1/a"

    due_at = shop.arm([number], 600, timer)
    assert eventually(lambda: client.zscore(f"orderwatch:queue:{timer}", number)) == due_at
    assert client.exists(f"orderwatch:{timer}:{number}")

    shop.alarms.set([Alarm(timer, number, None)])
    eventually(lambda: not client.exists(f"orderwatch:{timer}:{number}", f"orderwatch:queue:{timer}"))


def test_the_last_word_on_an_alarm_stands(redis_server, instance):
    shop = instance(redis_server.url)
    later = shop.now() + 10 * MINUTE

    shop.alarms.set([Alarm(Timer.PAY, "off", later), Alarm(Timer.PAY, "on", None)])
    shop.alarms.set([Alarm(Timer.PAY, "off", None), Alarm(Timer.PAY, "on", later)])

    assert eventually(lambda: redis_server.client.keys("orderwatch:pay:*")) == ["orderwatch:pay:on"]


@pytest.mark.parametrize("clock_ahead", [-MINUTE, 0, MINUTE])
def test_no_key_expires_before_its_time_on_the_databases_clock(redis_server, instance, clock_ahead):
    shop = instance(redis_server.url, clock_ahead=clock_ahead)
    due_times = {str(n): shop.now() + 10 * MINUTE + n * 37 for n in range(100)}

    shop.alarms.set(Alarm(Timer.PAY, number, due_at) for number, due_at in due_times.items())

    eventually(lambda: redis_server.client.zcard("orderwatch:queue:pay") == 100)
    for number, due_at in due_times.items():
        gone_at = (redis_server.client.pexpiretime(f"orderwatch:pay:{number}") + 1) * 1000
        assert 0 <= gone_at + clock_ahead - due_at < MINUTE / 60


@pytest.mark.parametrize("due_in", [0.05, -5])
@pytest.mark.parametrize("trigger", [EVENT, QUEUE])
@pytest.mark.parametrize("server", ["redis", "valkey"])
def test_each_trigger_alone_wakes_the_step(stack, instance, server, trigger, due_in):
    server = stack.enter_context(RedisServer(program=valkey() if server == "valkey" else None))
    shop = instance(server.url, [trigger], clock_ahead=MINUTE)
    if trigger is EVENT:
        shop.hearing()

    due_at = shop.arm(["1"], due_in, Timer.CONFIRM)

    assert shop.woken_by(due_at, Timer.CONFIRM) is trigger
    assert all(at >= due_at and timer is Timer.CONFIRM for at, timer, _ in shop.wakes)


def test_a_touch_brings_the_event_that_redis_would_not_find_by_itself(stack, instance):
    server = stack.enter_context(RedisServer("enable-debug-command yes"))
    server.client.execute_command("DEBUG", "SET-ACTIVE-EXPIRE", 0)

    assert instance(server.url).hearing().triggers_of(20)[EVENT] > 10


def test_a_crowd_that_is_due_together_takes_one_touch_and_is_dropped_by_score(stack, instance, monkeypatch):
    monkeypatch.setattr(delay_queue, "KEPT_FOR", 0)
    server = stack.enter_context(RedisServer("enable-debug-command yes"))
    server.client.execute_command("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    shop = instance(server.url).hearing()

    shop.woken_by(shop.arm(map(str, range(10_000)), 0.5))

    eventually(lambda: server.client.dbsize() > 9_990)  # the last of them may be written after the wake
    eventually(lambda: not server.client.exists("orderwatch:queue:pay"))
    assert len(shop.wakes) < 10
    assert server.client.dbsize() > 9_990


def test_a_flood_of_events_is_heard_in_batches(redis_server, instance):
    shop = instance(redis_server.url).hearing()
    flood = "for n = 1, 10000 do redis.call('PUBLISH', ARGV[1], 'orderwatch:pay:' .. n) end"

    redis_server.client.eval(flood, 0, "__keyevent@0__:expired")

    shop.woken_by(shop.arm(["last"], 0.01, Timer.CONFIRM), Timer.CONFIRM)
    assert 1 < len(shop.wakes) < 1000


def test_other_programs_keys_and_other_shops_wake_nothing(redis_server, instance):
    shop = instance(redis_server.url).hearing()
    neighbours = [
        instance(redis_server.url, prefix="my-orderwatch").hearing(),
        instance(redis_server.url.removesuffix("0") + "5").hearing(),
    ]
    redis_server.client.set("session:pay:1", "", px=1)

    for neighbour in neighbours:
        neighbour.woken_by(neighbour.arm(["1"], 0.02))

    shop.woken_by(shop.arm(["1"], 0.02, Timer.CONFIRM), Timer.CONFIRM)
    assert {timer for _, timer, _ in shop.wakes} == {Timer.CONFIRM}


def test_an_extension_silences_the_earlier_alarm(redis_server, instance, frequent_looks):
    shop, client = instance(redis_server.url).hearing(), redis_server.client
    earlier = shop.arm(["1"], 600)
    eventually(lambda: client.exists("orderwatch:pay:1"))

    extended = shop.arm(["1"], 600.5)

    eventually(lambda: client.zscore("orderwatch:queue:pay", "1") == extended)
    assert (client.pexpiretime("orderwatch:pay:1") + 1) * 1000 >= extended
    shop.skip_to(earlier)
    shop.woken_by(extended)
    assert shop.wakes[0][0] >= extended


@pytest.mark.parametrize("triggers", [[QUEUE], [EVENT, QUEUE]])
def test_every_instance_is_woken_for_an_alarm_whose_setter_died(redis_server, instance, triggers):
    setter, *others = (instance(redis_server.url, triggers) for _ in range(3))
    due_at = setter.arm(["1"], 0.5)
    eventually(lambda: redis_server.client.zcard("orderwatch:queue:pay"))

    setter.alarms.stop()

    assert all(other.woken_by(due_at) for other in others)


def test_the_queue_wakes_the_step_for_a_key_that_has_vanished_but_not_early(
    redis_server, instance, frequent_looks
):
    shop = instance(redis_server.url).hearing()
    due_at = shop.arm(["1"], 600)
    eventually(lambda: redis_server.client.delete("orderwatch:pay:1"))

    shop.skip_to(due_at - SECOND * 3 // 4)

    assert shop.woken_by(due_at) is QUEUE
    assert shop.wakes[0][0] >= due_at


@pytest.mark.parametrize("frozen", [False, True])
@shipped_time_limits
def test_setting_alarms_never_waits_for_redis(redis_server, instance, frozen):
    shop = instance(redis_server.url if frozen else None)
    redis_server.freeze()
    someone_else = gevent.spawn(lambda: None)

    shop.arm(map(str, range(1000)), 600)

    assert not someone_else.dead
    eventually(lambda: not shop.health().reachable)
    assert shop.health().configured is frozen
