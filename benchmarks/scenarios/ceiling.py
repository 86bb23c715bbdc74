"""The highest steady rate at which the outside reader's p99 lateness stays under 50 ms.

The rate doubles until it fails, and the gap is then halved three times. Each rate is held for two seconds.
A narrow miss gets a second try, so that one hiccup of the machine does not end the search.
"""

import sys

from benchmarks import deadlines

LIMIT_MS = 50
HALVINGS = 3


def run(lab):
    highest = lab.count(64_000)
    with lab.contender() as contender:
        good, rate = 0, lab.count(2_000, least=40)
        while good < highest and _keeps_up(lab, contender, rate):
            good, rate = rate, rate * 2
        for _ in range(HALVINGS if good < highest else 0):
            middle = (good + rate) // 2
            good, rate = (middle, rate) if _keeps_up(lab, contender, middle) else (good, middle)
    lab.record(f"highest rate with p99 seen under {LIMIT_MS} ms", good, "closes/s")


def _keeps_up(lab, contender, rate):
    p99 = _p99_ms(lab, contender, rate)
    return p99 < LIMIT_MS or (p99 < 2 * LIMIT_MS and _p99_ms(lab, contender, rate) < LIMIT_MS)


def _p99_ms(lab, contender, rate):
    offsets = deadlines.spread(rate, lab.seconds(2), lab.random)
    wave = deadlines.schedule(contender, offsets, lab.random).watch(every=0.004).verify()
    print(
        f"    {rate}/s: p99 {wave.seen_ms(0.99):.1f} ms seen, {wave.stamped_ms(0.99):.1f} by closed_at",
        file=sys.stderr,
    )
    return wave.seen_ms(0.99)
