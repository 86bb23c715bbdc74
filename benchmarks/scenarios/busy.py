"""100 deadlines a second with 1,000,000 pending, under full-speed intake, an export and 200 consoles."""

import gevent

from benchmarks import deadlines
from benchmarks.consoles import Console
from benchmarks.deadlines import SECOND, now
from benchmarks.scenarios import intake, screen, steady
from benchmarks.shop import BATCH

VIEWS = ("/", "/stuck", "/orders?status=closed", *screen.VIEWS[:7])


def run(lab):
    shop, seconds = lab.shared_shop("pending_1m"), lab.seconds(10)
    console, exported = Console(shop.instance.url), []

    def keep_exporting():
        while True:
            for lines in console.export():
                exported.append(lines)

    with console.screens(VIEWS, lab.count(200, least=len(VIEWS))) as screens:
        wave = deadlines.schedule(shop, deadlines.spread(steady.RATE, seconds, lab.random), lab.random)
        began, frames_before = now(), sum(each.frames for each in screens)
        loading = (shop.instance.port, shop.key, lab.random, (wave.deadlines[-1] - began) / SECOND)
        singles, batches = (
            gevent.spawn(post, *loading) for post in (intake.post_singly, intake.post_batches)
        )
        exporting = gevent.spawn(keep_exporting)
        try:
            wave.watch(every=0.004)
            assert not exporting.dead, exporting.exception
            frames, rows = sum(each.frames for each in screens) - frames_before, sum(exported)
            seconds = (now() - began) / SECOND
            taken = singles.get().rate + BATCH * batches.get().rate
        finally:
            gevent.killall([singles, batches, exporting])
    steady.record(lab, wave.verify(), p99_under=100)
    # Punctuality means little if it was bought by starving the rest.
    lab.record("meanwhile, intake", taken, "orders/s")
    lab.record("meanwhile, the export", rows / seconds, "rows/s")
    lab.record("meanwhile, each console", frames / len(screens) / seconds, "frames/s")
