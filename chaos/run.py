"""One chaos run: trade under faults, let things settle, and judge."""

import random
import time

import gevent
from gevent.pool import Pool

from chaos import checker, faults, payers, stories
from chaos.checker import Evidence
from chaos.endpoint import Endpoint
from chaos.shop import Shop
from chaos.witnesses import Witnesses

SKUS = [f"SKU-{n}" for n in range(40)]
BATCH_SIZES = (1, 1, 20, 50, 100)
QUIET_SECONDS = 75  # longer than any back-off that these faults can cause


class Run:
    def __init__(self, rig, orders, schedule, seed, rate):
        self.rig, self.orders, self.rate = rig, orders, rate
        self.evidence = Evidence(dict.fromkeys(SKUS, 3 * orders))
        self.shop = Shop(self.evidence)
        rig.endpoint = Endpoint(self.shop, self.evidence.webhooks)
        self.saboteur = faults.Saboteur(rig)
        self.witnesses = Witnesses(rig, self.evidence)
        self.mishaps = []
        self._dice = random.Random(f"orders {seed}")
        self._schedule = schedule
        self._tills, self._buyers, self._faults = Pool(6), Pool(3000), Pool(3)
        self._began = time.monotonic()

    def play(self, asks, last_check=dict):
        """Return whether all went well. `last_check` gives further findings, once the checker has its own."""
        self.rig.endpoint.connect(self.rig, asks)
        for sku, on_hand in self.evidence.stocked.items():
            self.rig.call("PUT", f"/stock/{sku}", {"on_hand": on_hand})
        self._trade()
        for pool in (self._tills, self._faults, self._buyers):
            pool.join()
        self._settle()
        self.witnesses.testify()
        findings = checker.check(self.evidence)
        return self._report(findings | last_check())

    def _trade(self):
        """Faults are spread over the orders, not over time, so a slow machine meets them all under load."""
        placed = struck = 0
        while placed < self.orders:
            size = min(self._dice.choice(BATCH_SIZES), self.orders - placed)
            self._tills.wait_available()
            drawn = [stories.draw(self._dice, f"C{placed + n}", SKUS) for n in range(size)]
            self._tills.spawn(self._noting, self._sell, drawn)
            placed += size
            while struck < len(self._schedule) * placed / self.orders - 0.5:
                self._faults.spawn(self._noting, self.saboteur.strike, fault := self._schedule[struck])
                struck += 1
                self._say(f"{placed} orders; fault {struck}: {fault.strike.__name__}")
            gevent.sleep(size / self.rate)

    def _sell(self, drawn):
        stories.place(self.rig, self.shop, drawn)
        for sale, story, luck in drawn:
            self.evidence.sales[sale.number] = sale
            if story.play:
                self._buyers.spawn(self._noting, story.play, payers.Payer(self.rig, self.shop, sale, luck))

    def _noting(self, work, argument):
        try:
            work(argument)
        except Exception as error:
            self.mishaps.append(f"{work.__name__}: {error!r}"[:300])
            self._say(self.mishaps[-1])

    def _settle(self):
        """Until nothing is left to do, or nothing has moved for long. The checker judges what is left."""
        stay_open = sum(sale.stays_open for sale in self.evidence.sales.values())
        last, moved_at = None, time.monotonic()
        while time.monotonic() - moved_at < QUIET_SECONDS:
            gevent.sleep(5)
            stats = self.rig.read("/stats")
            counts, heard = stats["orders"], len(self.evidence.webhooks)
            unsettled = counts["pending"] - stay_open + counts["closing"] + counts["paid"] + stats["stuck"]
            now = unsettled, self.rig.endpoint.deliveries
            self._say(f"settling: {unsettled} orders to go, webhooks for {heard}")
            if now != last:
                moved_at = time.monotonic()
            elif not unsettled and self._has_all_news():
                return
            last = now

    def _has_all_news(self):
        self.witnesses.testify()
        return not any(checker.check(self.evidence).values())

    def _report(self, findings):
        doctor = self.rig.command("doctor")
        self._say(f"{len(self.evidence.sales)} orders and {self.saboteur.done.total()} faults")
        print("Faults:", dict(sorted(self.saboteur.done.items())))
        print("Answers:", dict(self.rig.answers), "Webhooks:", self.rig.endpoint.deliveries)
        print("The shop answered:", dict(self.rig.endpoint.answers))
        print("Gateway calls:", dict(self.rig.gateway.calls), "Stats:", self.rig.read("/stats"))
        findings["doctor"] = [doctor.stdout + doctor.stderr] if doctor.returncode else []
        findings["answered 500"] = ["see the instances' logs"] * self.rig.answers[500]
        findings["went otherwise than scripted"] = self.mishaps
        for kind, seen in findings.items():
            print(f"{len(seen):7} {kind}", *seen[:5], sep="\n          ")
        return not any(findings.values())

    def _say(self, text):
        print(f"{time.monotonic() - self._began:5.0f} s  {text}", flush=True)
