"""100 deadlines a second, while 200,000 other orders are pending."""

from benchmarks import deadlines

RATE = 100


def run(lab):
    with lab.contender("pending_200k") as contender:
        measure(lab, contender, p99_under=25)


def measure(lab, contender, p99_under):
    if lab.is_ours:
        contender.check_timer_names()
    # A first second that is not counted opens connections and warms caches.
    deadlines.schedule(contender, deadlines.spread(RATE, 1, lab.random), lab.random).watch(patience=1)
    offsets = deadlines.spread(RATE, lab.seconds(10), lab.random)
    wave = deadlines.schedule(contender, offsets, lab.random).watch(patience=3)
    record(lab, wave, p99_under)
    lab.record("still open 3 s after the last deadline", wave.still_open, "orders")
    if lab.is_ours or not wave.still_open:
        wave.verify()
    return wave


def record(lab, wave, p99_under):
    lab.record("p50 by closed_at", wave.stamped_ms(0.5), "ms")
    lab.record("p99 by closed_at", wave.stamped_ms(0.99), "ms", under=p99_under)
    lab.record("p99 seen", wave.seen_ms(0.99), "ms", under=p99_under)
    if lab.is_ours:
        by_event = f"SELECT count(*) FROM orders WHERE {wave.among} AND close_source = 'expiry_event'"
        share = 100 * wave.contender.reader.value(by_event) / len(wave.ids)
        lab.record("closed by expiry_event", share, "%", at_least=95 if lab.scenario == "steady" else None)
