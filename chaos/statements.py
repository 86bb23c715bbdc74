"""The end of a run: the gateway's statements agree with Orderwatch, and reveal what it was never told.

It judges by the gateway's books and the API, as the checker does.
"""

import random
from contextlib import suppress
from datetime import timedelta, timezone

from chaos.witnesses import all_orders
from tests.support.waiting import eventually

EACH = 10  # of each kind of untold money
PATIENCE_SECONDS = 120  # longer than the lease of an instance that was killed
NEAR_MIDNIGHT = timedelta(seconds=2)


class Statements:
    def __init__(self, rig, seed, wrong):
        self._rig, self._gateway, self._dice, self._wrong = rig, rig.gateway, random.Random(seed), wrong
        times = [at for at, *_ in self._gateway.movements()]
        self._midnight = times[len(times) // 2].replace(microsecond=0)
        self._zone = timezone(self._midnight.replace(hour=0, minute=0, second=0) - self._midnight)
        self._today = self._midnight.astimezone(self._zone).date()

    def check(self):
        return {
            "statement differs on a clean day": self._clean_days(),
            "not found by a statement": self._untold(),
        }

    def _clean_days(self):
        """The gateway books the last moments of one day on the next."""
        before = self._open_cases()
        moved = [
            payment
            for payment in self._gateway.payments.values()
            if payment.paid_at and self._midnight - NEAR_MIDNIGHT <= payment.paid_at < self._midnight
        ]
        for payment in moved:
            payment.paid_at = self._midnight
        days = [self._done(self._send(self._today + timedelta(days))) for days in (-1, 0, 1)]
        print(f"Statements, with {len(moved)} payments across midnight:", *days, sep="\n  ")
        faults = [
            f"{it['date']}: {it[name]} {name}"
            for it in days
            for name in ("only_theirs", "different")
            if it[name]
        ]
        if (matched := sum(it["matched"] for it in days)) != len(self._gateway.movements()):
            faults.append(f"{matched} of {len(self._gateway.movements())} lines matched")
        return faults + [f"{it['reason']}: {it['detail']}" for it in self._open_cases() if it not in before]

    def _untold(self):
        gateway, orders = self._gateway, list(all_orders(self._rig))
        owed = {}  # by order: the field, and what it must come to

        def some(status, has):
            fit = [it for it in orders if it["status"] == status and has(gateway.payments.get(it["number"]))]
            return self._dice.sample(fit, min(EACH, len(fit)))

        for order in some("closed", lambda payment: payment and payment.state == "closed"):
            gateway.set_state(order["number"], "paid")
            owed[order["number"]] = "received", order["received"] + order["amount"]
        for order in some("pending", lambda payment: not payment):
            gateway.pay(gateway.open(order["number"], order["amount"], "USD").reference)
            owed[order["number"]] = "received", order["amount"]
        for order in some("confirmed", lambda it: it and it.state == "paid" and not it.refunded):
            gateway.refund_in_dashboard(order["number"], 1)
            owed[order["number"]] = "refunded", order["refunded"] + 1
        strangers = {gateway.open(f"stranger-{n}", 100 + n, "USD").reference for n in range(EACH)}
        for reference in strangers:
            gateway.pay(reference)

        gateway.latency = 0.5  # so that the kill comes in the middle of the asking
        asked = gateway.calls.total()
        sent = self._send(self._today, without=[*owed, *strangers] if self._wrong else ())
        with suppress(AssertionError):
            eventually(lambda: gateway.calls.total() > asked, within=10)
        for instance in self._rig.instances:
            instance.kill()
            instance.start()
        gateway.latency = 0
        print(f"With {len(owed) + EACH} untold payments and refunds:", self._done(sent), sep="\n  ")

        shown = {it["transaction"]["reference"] for it in self._open_cases() if it["transaction"]}
        return sorted(strangers - shown) + [
            f"{number}: {field} is not {amount}"
            for number, (field, amount) in owed.items()
            if self._rig.read(f"/orders/{number}")[field] != amount
        ]

    def _send(self, day, without=()):
        heading, *lines = self._gateway.statement(day, self._zone).splitlines(keepends=True)
        lines = [line for line in lines[self._wrong :] if line.split(b",")[2].decode() not in without]
        answer = self._rig.call("POST", f"/statements?account=gw&date={day}", heading + b"".join(lines))
        assert answer.status in (200, 201), answer.data
        return f"/statements/{answer.json()['id']}"

    def _done(self, path):
        eventually(lambda: self._rig.read(path)["state"] == "done", within=PATIENCE_SECONDS, every=0.5)
        return self._rig.read(path)

    def _open_cases(self):
        return self._rig.read("/cases?limit=1000")["cases"]
