"""A flash sale: 10,000 orders fall due at one instant, with no provider to ask. The median of three."""

from statistics import median

from benchmarks import deadlines, orders


def run(lab):
    with lab.contender() as contender:
        seen, stamped = _rates(lab, contender)
        lab.record("one unit each, seen", seen, "closes/s", times_best_peer=7)
        lab.record("one unit each, by closed_at", stamped, "closes/s")
        if lab.is_ours:
            contender.placing_rate /= 2
            seen, stamped = _rates(lab, contender, shape=orders.basket)
            lab.record("baskets with hot SKUs, seen", seen, "closes/s")
            lab.record("baskets with hot SKUs, by closed_at", stamped, "closes/s")


def _rates(lab, contender, **options):
    at_once = [0] * lab.count(10_000)
    waves = [
        deadlines.schedule(contender, at_once, lab.random, **options).watch(every=0.004).verify()
        for _ in range(3)
    ]
    seen = median(wave.closes_a_second(wave.seen[-1]) for wave in waves)
    return seen, median(wave.closes_a_second(max(wave.closed_at)) for wave in waves)
