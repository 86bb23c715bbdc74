import time
from types import SimpleNamespace

import gevent
import pytest

from tests.support.time_limits import shipped_time_limits
from tests.support.waiting import eventually
from webapp.redis import rate_limit
from webapp.redis.rate_limit import SLACK_SECONDS, RateLimit


def test_instances_share_one_rate(redis_server, connect):
    shares = [RateLimit(connect(redis_server.url), "stripe", 200, lambda: 1) for _ in range(3)]
    began, taken = time.monotonic(), 0

    while taken < 100:
        taken += sum(share.take(1000) for share in shares)
        time.sleep(0.005)

    assert taken <= 200 * (time.monotonic() - began + SLACK_SECONDS) + 1


def test_a_turn_noted_before_the_servers_clock_stepped_back_is_not_awaited(redis_server, connect):
    link = connect(redis_server.url)
    key = link.key("allowance", "stripe")
    link.run(key, ("SET", key, time.time() + 3600))
    limit = RateLimit(link, "stripe", 0.01, lambda: 1)

    assert [limit.take(5), limit.take(5)] == [1, 0]


def test_only_what_is_wanted_is_taken_and_accounts_are_apart(redis_server, connect):
    link = connect(redis_server.url)
    fast, slow = RateLimit(link, "fast", 1e6, lambda: 1), RateLimit(link, "slow", 0.001, lambda: 1)

    assert [slow.take(0), slow.take(5), slow.take(5), fast.take(7)] == [0, 1, 0, 7]

    redis_server.stop()
    assert slow.take(5) == 0


@pytest.mark.parametrize("rate", [0.6, 10, 90, 200, 5000])
@pytest.mark.parametrize("every", [0.01, 0.02])
def test_without_redis_each_instance_keeps_smoothly_to_its_share(connect, monkeypatch, rate, every):
    clock = SimpleNamespace(monotonic=lambda: len(taken) * every)
    monkeypatch.setattr(rate_limit, "time", clock)
    share, taken, second = RateLimit(connect(None), "stripe", rate, lambda: 3), [], round(1 / every)

    for _ in range(20 * second):
        taken.append(share.take(10_000))

    assert sum(taken) >= 0.95 * 20 * rate / 3
    assert max(sum(taken[n : n + second]) for n in range(len(taken))) <= 1.03 * rate / 3 + 1


@shipped_time_limits
def test_a_frozen_redis_delays_one_take_and_then_none_until_it_answers(redis_server, connect):
    share = RateLimit(connect(redis_server.url), "stripe", 1e6, lambda: 2)
    assert share.take(1) == 1
    redis_server.freeze()
    assert share.take(1) == 1

    for _ in range(50):
        someone_else = gevent.spawn(lambda: None)
        assert share.take(1) == 1
        assert not someone_else.dead
        time.sleep(0.02)

    redis_server.thaw()
    redis_server.flush()
    eventually(lambda: share.take(1) and redis_server.client.exists("orderwatch:allowance:stripe"))


def test_a_connection_that_the_server_closed_while_idle_is_no_outage(redis_server, connect, caplog):
    share = RateLimit(connect(redis_server.url), "stripe", 1e6, lambda: 1)
    share.take(1)

    assert redis_server.client.client_kill_filter(_type="normal", skipme=True) == 1

    share.take(1)
    assert not caplog.records
