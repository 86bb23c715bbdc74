import time
from collections import Counter

import pytest

from tests.support.waiting import eventually
from webapp.timers.bell import GAP_SECONDS, Bell


@pytest.fixture
def bell(stack, connect):
    def start(url):
        bell = Bell(connect(url))
        bell.heard = Counter()
        for topic in ("orders", "all done"):
            bell.listen(topic, lambda topic=topic: bell.heard.update([topic]))
        stack.callback(bell.stop)
        bell.start()
        return bell

    return start


def subscribed(server, count, db=0):
    eventually(lambda: server.client.pubsub_numsub(f"orderwatch:bell:{db}")[0][1] == count)


def test_listeners_here_are_called_at_once_without_redis_and_despite_each_other(bell):
    here, calls = bell(None), []
    here.listen("stock", lambda: 1 / 0)
    here.listen("stock", lambda: calls.append(1))

    here.ring("stock")

    assert calls == [1]


def test_a_ring_reaches_other_instances_but_not_another_database(redis_server, bell):
    here, there, stranger = bell(redis_server.url), bell(redis_server.url), bell(redis_server.url[:-1] + "1")
    subscribed(redis_server, 2)
    subscribed(redis_server, 1, db=1)

    here.ring("orders")
    eventually(lambda: there.heard["orders"])
    there.ring("all done")
    eventually(lambda: here.heard["all done"])

    assert here.heard == there.heard == {"orders": 1, "all done": 1}
    assert not stranger.heard


def test_rings_are_coalesced_and_the_last_is_never_dropped(redis_server, bell):
    here, there, rung, seen = bell(redis_server.url), bell(redis_server.url), [], []
    there.listen("orders", lambda: seen.append(len(rung)))
    subscribed(redis_server, 2)
    began = time.monotonic()

    for _ in range(200):
        rung.append(1)
        here.ring("orders")
        time.sleep(0.001)

    eventually(lambda: 200 in seen)
    assert len(seen) <= (time.monotonic() - began) / GAP_SECONDS + 2


def test_a_ring_during_an_outage_is_heard_afterwards(redis_server, bell):
    here, there = bell(redis_server.url), bell(redis_server.url)
    subscribed(redis_server, 2)
    redis_server.stop()

    here.ring("orders")
    redis_server.start()

    eventually(lambda: there.heard["orders"])
