"""100 deadlines a second with 1,000,000 pending, while 20 walls show a flash sale that is still to come."""

from benchmarks import deadlines
from benchmarks.consoles import Console
from benchmarks.deadlines import SECOND, now
from benchmarks.scenarios import steady
from tests.support.waiting import eventually

WALLS = 20
SALE = 20_000


def run(lab):
    # Not the shared instance: the sale would fall due during a later scenario.
    with lab.shop("pending_1m") as shop:
        console, sale = Console(shop.instance.url), lab.count(SALE)
        shop.schedule(
            [now() + 25 * 60 * SECOND + at for at in deadlines.spread(sale / 60, 60, lab.random)], lab.random
        )
        with console.screens(("/wall",), WALLS) as screens:
            eventually(lambda: f"{sale:,} orders".encode() in console.read("/wall"), within=60, every=0.2)
            frames_before, began = sum(each.frames for each in screens), now()
            steady.measure(lab, shop, p99_under=10)
            frames, seconds = sum(each.frames for each in screens) - frames_before, (now() - began) / SECOND
            lab.record("meanwhile, each wall", frames / WALLS / seconds, "frames/s", at_least=1)
            for page in ("/", "/wall", "/health"):
                lab.record(f"{page}, p95", console.p95_ms(page), "ms", under=50)
