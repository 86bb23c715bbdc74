"""The faults. Each breaks one part of the rig, waits, and puts it back."""

import random
import signal
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

import gevent
from gevent.lock import Semaphore

from chaos.rig import GIVE_UP_SECONDS
from tests.support.waiting import eventually


def kill_an_instance(rig, which, seconds):
    instance = rig.instance(which)
    instance.kill()
    gevent.sleep(seconds / 4)
    instance.start(wait=False)
    while not _comes_up(instance):  # as a supervisor would: it refuses to start while the database is down
        instance.start(wait=False)


def _comes_up(instance):
    try:
        return eventually(instance.is_ready, within=GIVE_UP_SECONDS, every=0.3)
    except AssertionError:
        if instance.process.poll() is None:
            raise
        return False


def freeze_an_instance(rig, which, seconds):
    instance = rig.instance(which)
    instance.signal(signal.SIGSTOP)
    gevent.sleep(seconds * 3)  # at times longer than a lease
    instance.signal(signal.SIGCONT)


def fail_redis_over(rig, which, seconds):
    rig.redis.fail_over(_primary(rig, which))


def kill_a_redis_primary(rig, which, seconds):
    rig.redis.fail_over(_primary(rig, which), crash=True).start()


def freeze_a_redis_primary(rig, which, seconds):
    node = _primary(rig, which)
    node.freeze()
    gevent.sleep(seconds)
    node.thaw()


def flush_redis(rig, which, seconds):
    _primary(rig, which)
    rig.redis.flush()


def evict_redis_keys(rig, which, seconds):
    client = _primary(rig, which).client
    before = client.info("stats")["evicted_keys"]
    client.config_set("maxmemory-policy", "allkeys-random", "maxmemory", 1)
    eventually(lambda: client.info("stats")["evicted_keys"] > before)
    gevent.sleep(seconds / 2)
    client.config_set("maxmemory-policy", "noeviction", "maxmemory", 0)


def _primary(rig, which):
    """Once the Cluster has got over its last fault."""

    def recovered():
        return rig.redis.is_whole() and sum(node.is_in_sync() for node in rig.redis.nodes) == 3

    eventually(recovered, within=120, every=0.2)
    return rig.redis.primaries()[which % 3]


def restart_the_database(rig, which, seconds):
    rig.postgres.stop("immediate" if which % 3 else "fast")  # "immediate" is a crash, with recovery
    gevent.sleep(seconds / 4)
    rig.postgres.start()


def freeze_the_database(rig, which, seconds):
    with rig.postgres.frozen():
        gevent.sleep(seconds)


def break_the_provider(rig, which, seconds):
    rig.gateway.fault = ("down", "hanging", "nonsense", "rate_limited")[which % 4]
    gevent.sleep(seconds * 1.5)
    rig.gateway.fault = None


def take_the_shop_down(rig, which, seconds):
    with rig.endpoint.down():
        gevent.sleep(seconds * 2)


def hang_the_shop(rig, which, seconds):
    _break_the_shop(rig, "hanging", seconds * 3)  # at times longer than a question waits


def lose_the_shops_replies(rig, which, seconds):
    _break_the_shop(rig, "lost replies", seconds * 1.5)


def garble_the_shops_answers(rig, which, seconds):
    _break_the_shop(rig, "nonsense", seconds * 1.5)


def _break_the_shop(rig, fault, seconds):
    rig.endpoint.fault = fault
    gevent.sleep(seconds)
    rig.endpoint.fault = None


PART_BROKEN_BY = {
    kill_an_instance: "instance",
    freeze_an_instance: "instance",
    fail_redis_over: "redis",
    kill_a_redis_primary: "redis",
    freeze_a_redis_primary: "redis",
    flush_redis: "redis",
    evict_redis_keys: "redis",
    restart_the_database: "database",
    freeze_the_database: "database",
    break_the_provider: "provider",
    take_the_shop_down: "shop",
    hang_the_shop: "shop",
    lose_the_shops_replies: "shop",
    garble_the_shops_answers: "shop",
}


class Fault(NamedTuple):
    strike: Callable[..., None]
    which: int
    seconds: float


def schedule(seed, count, database):
    """Every kind in turn, each round in a new order. SQLite has no server to break."""
    kinds = [kind for kind, part in PART_BROKEN_BY.items() if part != "database" or database != "sqlite"]
    dice, faults = random.Random(f"faults {seed}"), []
    while len(faults) < count:
        shuffled = dice.sample(kinds, len(kinds))
        faults += [Fault(kind, dice.randrange(12), dice.uniform(1, 6)) for kind in shuffled]
    return faults[:count]


class Saboteur:
    """Faults overlap, except on the same part."""

    def __init__(self, rig):
        self.done = Counter()
        self._rig = rig
        self._turns = defaultdict(Semaphore)

    def strike(self, fault):
        part = PART_BROKEN_BY.get(fault.strike, "network")
        with self._turns[part, self._rig.instance(fault.which) if part == "instance" else None]:
            fault.strike(self._rig, fault.which, fault.seconds)
        self.done[fault.strike.__name__.replace("_", " ")] += 1
