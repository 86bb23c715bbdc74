"""A flash sale as shops have it: every order has an open payment at a gateway that takes 50 ms."""

from contextlib import closing, contextmanager
from statistics import median

from benchmarks import deadlines, orders
from benchmarks.gateways import NO_LIMIT, QuickGateway
from benchmarks.scenarios import steady
from tests.support.waiting import eventually

GATEWAY_MS = 50
DEFAULT_RATE = 200  # calls a second
FIRST_CHECK_SECONDS = 5  # by default. It shows each payment as open, as it would long before a real deadline
CONCURRENCIES = (512, 1024, 2048)
# What the peer calls for each order, by the name of the row, with how many times as fast we mean to be.
WORK = {
    "burst": {
        "a peer that asks, then closes": ("/query,/close", 2),
        "a peer that only closes": ("/close", 1),
    },
    "shop": {"with an asking shop too": ("/close,/shop", 1)},
}


def run(lab, part):
    with closing(QuickGateway(GATEWAY_MS)) as gateway:
        if lab.is_ours:
            {"burst": _burst, "shop": _burst, "steady": _steady, "limited": _limited}[part](
                lab, gateway, part
            )
        else:
            for row, (calls, _) in WORK[part].items():
                lab.record(row, _peers_best(lab, gateway, calls), "closes/s")


def _burst(lab, gateway, part):
    count, rates, calls = lab.count(10_000), [], []
    with _orderwatch(lab, gateway, NO_LIMIT, asks=part == "shop") as shop:
        for _ in range(3):
            wave = _seen_open(lab, shop, gateway, [0] * count).watch(every=0.01).verify()
            calls.append(_check_books(gateway, count, asks=part == "shop") / count)
            rates.append(wave.closes_a_second(wave.seen[-1]))
        lab.record("memory", shop.worker_megabytes(), "MB", under=200)
    lab.record("provider calls for each close", max(calls), "calls", under=1.01)
    for row, (_, times) in WORK[part].items():
        lab.record(row, median(rates), "closes/s", times_best_peer=times)


def _steady(lab, gateway, _part):
    with _orderwatch(lab, gateway, DEFAULT_RATE * 10) as shop:
        for seconds in (1, lab.seconds(8)):  # the first is not counted: it opens connections
            offsets = deadlines.spread(steady.RATE, seconds, lab.random)
            wave = _seen_open(lab, shop, gateway, offsets).watch(patience=3).verify()
            _check_books(gateway, len(offsets))
        lab.record("p50 seen", wave.seen_ms(0.5), "ms")
        lab.record("p99 seen", wave.seen_ms(0.99), "ms", under=75)


def _limited(lab, gateway, _part):
    count = lab.count(800)
    with _orderwatch(lab, gateway, DEFAULT_RATE) as shop:
        wave = _seen_open(lab, shop, gateway, [0] * count, DEFAULT_RATE).watch(every=0.01).verify()
        _check_books(gateway, count)
    share = 100 * wave.closes_a_second(wave.seen[-1]) / DEFAULT_RATE
    lab.record(f"closes, at {DEFAULT_RATE} calls a second", share, "% of the limit", at_least=90)


@contextmanager
def _orderwatch(lab, gateway, rate, asks=False):
    with lab.shop(**gateway.settings(rate=rate), shop__rate=NO_LIMIT) as shop:
        if asks:  # the peer delivers no events either
            shop.command("webhook", "add", f"{gateway.url}/shop", "--ask", "--event=closing.paused")
        yield shop


def _seen_open(lab, shop, gateway, offsets, checks_a_second=5_000):
    def with_attempt(random, number):
        return orders.simple(random, number) | {"payment": {"provider": "gateway"}}

    notice = FIRST_CHECK_SECONDS + 0.5 + len(offsets) / checks_a_second
    wave = deadlines.schedule(shop, offsets, lab.random, notice=notice, shape=with_attempt)
    unseen = f"SELECT count(*) FROM attempts WHERE order_{wave.among} AND state = 'unknown'"
    eventually(lambda: not shop.reader.value(unseen), every=0.1)
    gateway.books()
    assert deadlines.now() < wave.deadlines[0], "the first checks ran into the deadlines"
    return wave


def _peers_best(lab, gateway, calls):
    """The median of three at each concurrency, and of those the best."""
    count, medians = lab.count(10_000), []
    for concurrency in CONCURRENCIES:
        with lab.contender(arguments=(str(concurrency), gateway.url, calls)) as peer:
            rates = []
            for _ in range(3):
                wave = deadlines.schedule(peer, [0] * count, lab.random).watch(every=0.01).verify()
                _check_books(gateway, count, asks="/shop" in calls)
                rates.append(wave.closes_a_second(wave.seen[-1]))
        medians.append(median(rates))
    return max(medians)


def _check_books(gateway, count, asks=False):
    """Return how many calls the gateway had."""
    books = gateway.books()
    assert books["closed"] == count, f"{count - books['closed']} payments were left open"
    assert books["cancelled"] == count * asks, "an order closed without the shop's word"
    return books["calls"]
