import time
from collections import Counter

import pytest

from tests.support.waiting import eventually
from webapp.redis.broadcast import GAP_SECONDS, Broadcast


@pytest.fixture
def broadcast(stack, connect):
    def start(url):
        broadcast = Broadcast(connect(url))
        broadcast.heard = Counter()
        for topic in ("orders", "all done"):
            broadcast.listen(topic, lambda topic=topic: broadcast.heard.update([topic]))
        stack.callback(broadcast.stop)
        broadcast.start()
        return broadcast

    return start


def subscribed(server, count, db=0):
    eventually(lambda: server.client.pubsub_numsub(f"orderwatch:bell:{db}")[0][1] == count)


def test_listeners_here_are_called_at_once_without_redis_and_despite_each_other(broadcast):
    here, calls = broadcast(None), []
    here.listen("stock", lambda: 1 / 0)
    here.listen("stock", lambda: calls.append(1))

    here.send("stock")

    assert calls == [1]


def test_a_ring_reaches_other_instances_but_not_another_database(redis_server, broadcast):
    here, there, stranger = (
        broadcast(redis_server.url),
        broadcast(redis_server.url),
        broadcast(redis_server.url[:-1] + "1"),
    )
    subscribed(redis_server, 2)
    subscribed(redis_server, 1, db=1)

    here.send("orders")
    eventually(lambda: there.heard["orders"])
    there.send("all done")
    eventually(lambda: here.heard["all done"])

    assert here.heard == there.heard == {"orders": 1, "all done": 1}
    assert not stranger.heard


def test_rings_are_coalesced_and_the_last_is_never_dropped(redis_server, broadcast):
    here, there, rung, seen = broadcast(redis_server.url), broadcast(redis_server.url), [], []
    there.listen("orders", lambda: seen.append(len(rung)))
    subscribed(redis_server, 2)
    began = time.monotonic()

    for _ in range(200):
        rung.append(1)
        here.send("orders")
        time.sleep(0.001)

    eventually(lambda: 200 in seen)
    assert len(seen) <= (time.monotonic() - began) / GAP_SECONDS + 2


def test_a_ring_during_an_outage_is_heard_afterwards(redis_server, broadcast):
    here, there = broadcast(redis_server.url), broadcast(redis_server.url)
    subscribed(redis_server, 2)
    redis_server.stop()

    here.send("orders")
    redis_server.start()

    eventually(lambda: there.heard["orders"])
