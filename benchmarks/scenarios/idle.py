"""The processor time of an instance that has 1,000,000 orders pending and nothing to do."""

import time


def run(lab):
    shop, seconds = lab.shared_shop("pending_1m"), lab.seconds(10)
    time.sleep(2)  # lets start-up, or the scenario before, die down
    ours, redis = shop.cpu_seconds(), _redis_seconds(shop)
    time.sleep(seconds)
    lab.record("Orderwatch", 100 * (shop.cpu_seconds() - ours) / seconds, "% of a core", under=1)
    lab.record("its Redis", 100 * (_redis_seconds(shop) - redis) / seconds, "% of a core")
    shop.check_timer_names()  # it was idle, not dead


def _redis_seconds(shop):
    used = shop.redis.info("cpu")
    return used["used_cpu_sys"] + used["used_cpu_user"]
