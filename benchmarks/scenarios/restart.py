"""`kill -9` with 1,000,000 orders pending, Redis emptied, and a start. Times run from the command.

The kill comes just before the start, so that the gap stays too short to earn a grace.
"""

import gevent

from benchmarks import deadlines
from benchmarks.deadlines import MILLISECOND, SECOND, now, sleep_until
from benchmarks.scenarios.steady import RATE
from tests.support.waiting import eventually


def run(lab):
    shop = lab.shared_shop("pending_1m")
    wave = deadlines.schedule(shop, deadlines.spread(RATE, 8, lab.random), lab.random, notice=1)
    sleep_until(wave.deadlines[0] - 200 * MILLISECOND)
    shop.instance.kill()
    shop.redis.flushall(asynchronous=True)
    sleep_until(wave.deadlines[0])
    watching, began = gevent.spawn(wave.watch, every=0.01), now()
    shop.instance.start()
    serving = now()
    eventually(lambda: wave.seen or shop.api.stats()["paused_until"], every=0.25)
    assert wave.seen, "the restart was so slow that a grace began"
    watching.get().verify()
    assert wave.seen[0] > began, "an order was closed before the restart"
    lab.record("serving after", (serving - began) / SECOND, "s", under=5)
    lab.record("closing after", (wave.seen[0] - began) / SECOND, "s", under=5)
    lab.record("worker while re-arming", shop.worker_megabytes(), "MB", under=150)
    lab.close_shared()  # it is still re-arming, which would disturb what comes next
