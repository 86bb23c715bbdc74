"""Gathers the checker's evidence from the gateway and the API. The shop writes its own."""

import time

from chaos.checker import Entry
from chaos.truth import shown


class Witnesses:
    def __init__(self, rig, evidence):
        self._rig, self._evidence = rig, evidence
        self._told_to_close_at = {}
        rig.gateway.before = self._note_call

    def _note_call(self, path, reference):
        if path == "/close":
            self._told_to_close_at.setdefault(reference, time.time())

    def testify(self):
        rig, evidence = self._rig, self._evidence
        for reference, payment in rig.gateway.payments.items():
            taken, told_at = payment.amount * (payment.state == "paid"), self._told_to_close_at.get(reference)
            evidence.books[reference] = Entry(payment.state, taken, payment.refunded, told_at)
        for order in all_orders(rig):
            evidence.orders[order["number"]] = shown(order, order["currency"])
        evidence.stock = {sku: rig.read(f"/stock/{sku}") for sku in evidence.stocked}


def all_orders(rig):
    cursor = ""
    while cursor is not None:
        page = rig.read(f"/orders?limit=1000&cursor={cursor}")
        yield from page["orders"]
        cursor = page["next_cursor"]
