"""100 deadlines a second, each put to the shop: how late they close, and what a bad shop costs other work."""

from contextlib import closing, contextmanager

from benchmarks import deadlines
from benchmarks.deadlines import SECOND, now, percentile, sleep_until
from benchmarks.gateways import NO_LIMIT, Gateway
from benchmarks.other_work import CHECK_AFTER, OtherWork
from benchmarks.receiver import Receiver
from benchmarks.scenarios import steady

CLOSED = b'{"state": "closed"}'
# The reply, and the seconds that it takes.
FAULTS = {"slow": (CLOSED, 2), "hanging": (CLOSED, None), "nonsense": (b"<h1>It works!</h1>", 0)}
SECONDS = 10  # longer than a question waits for its answer
NOTICEABLE_MS = 10


def run(lab, part):
    if part == "prompt":
        with _asking_shop(lab, "pending_200k") as (shop, receiver):
            _verify_asked(steady.measure(lab, shop, p99_under=25), receiver)
    else:
        _compare(lab, *FAULTS[part])


def _compare(lab, reply, after):
    with closing(Gateway()) as gateway:
        settings = gateway.settings(rate=NO_LIMIT, check_after_seconds=f"{CHECK_AFTER},3600")
        with _asking_shop(lab, "empty", **settings) as (shop, receiver):
            work, seconds = OtherWork(shop, gateway, lab.random), lab.seconds(SECONDS)
            _beside_deadlines(lab, shop, work, 1)[0].watch(
                every=0.05
            )  # opens connections, and is not counted
            first, healthy = _beside_deadlines(lab, shop, work, seconds)
            first.watch(every=0.05).verify()

            receiver.reply_with(reply, after)
            receiver.requests.clear()
            second, faulty = _beside_deadlines(lab, shop, work, seconds)
            closed = shop.reader.value(f"SELECT count(closed_at) FROM orders WHERE {second.among}")
            assert any(b"order.close_proposed" in body for _, body in receiver.requests), "it was not asked"
            assert not closed or (reply == CLOSED and after), f"{closed} orders closed with no answer"

            receiver.reply_with(CLOSED)
            recovered = now()
            _verify_asked(second.watch(every=0.05).verify(), receiver)
    for kind in healthy:
        before, during = percentile(healthy[kind], 0.95), percentile(faulty[kind], 0.95)
        lab.record(f"{kind}, p95 with a healthy shop", before, "ms")
        lab.record(f"{kind}, p95 with this one", during, "ms")
        lab.record(f"{kind}, the difference", during - before, "ms", under=NOTICEABLE_MS)
    lab.record("from its recovery until all are closed", (second.seen[-1] - recovered) / SECOND, "s")


def _beside_deadlines(lab, shop, work, seconds):
    wave = deadlines.schedule(shop, deadlines.spread(steady.RATE, seconds, lab.random), lab.random)
    sleep_until(wave.deadlines[0])
    return wave, work.measure(seconds)


@contextmanager
def _asking_shop(lab, store, **settings):
    with Receiver(CLOSED) as receiver, lab.shop(store, **settings) as shop:
        receiver.connect(shop, "--ask", "--event=order.closed", "--event=order.paid")
        yield shop, receiver


def _verify_asked(wave, receiver):
    asked = {each["data"]["number"] for each in receiver.verified() if each["type"] == "order.close_proposed"}
    numbers = {
        number for (number,) in wave.contender.reader.rows(f"SELECT number FROM orders WHERE {wave.among}")
    }
    assert numbers <= asked, f"{len(numbers - asked)} orders were closed without asking the shop"
