"""Orders with an open attempt at a gateway that takes 50 ms: ask, close there, close here."""

from contextlib import closing

from benchmarks import deadlines, orders
from benchmarks.gateways import NO_LIMIT, Gateway

DEFAULT_RATE = 200  # calls a second
CALLS_PER_CLOSE = 2


def run(lab):
    lab.record("no rate limit", _closes_a_second(lab, 3_000, NO_LIMIT), "closes/s", at_least=500)
    share = 100 * _closes_a_second(lab, 800, DEFAULT_RATE) * CALLS_PER_CLOSE / DEFAULT_RATE
    lab.record(f"limited to {DEFAULT_RATE} calls a second", share, "% of the limit", at_least=90)


def _closes_a_second(lab, count, rate):
    def with_attempt(random, number):
        gateway.add_attempt(order := orders.simple(random, number))
        return order

    with closing(Gateway()) as gateway, lab.shop(**gateway.settings(rate=rate)) as shop:
        gateway.latency = 0.05
        wave = deadlines.schedule(shop, [0] * lab.count(count), lab.random, shape=with_attempt)
        wave.watch(every=0.01).verify()
        assert {payment.state for payment in gateway.payments.values()} == {"closed"}, "one is still payable"
        return wave.closes_a_second(wave.seen[-1])
