"""100 deadlines a second, while 1,000,000 other orders are pending."""

from benchmarks.scenarios import steady


def run(lab):
    steady.measure(lab, lab.shared_shop("pending_1m"), p99_under=10)
