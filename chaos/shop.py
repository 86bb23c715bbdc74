"""A shop with its own orders, money and stock. Every change to an order is guarded by its status.

No method yields between a guard and its change, so each is as atomic as a shop's one SQL statement.
"""

import time
from datetime import UTC, datetime

from chaos.checker import Row


def rfc3339(at):
    return datetime.fromtimestamp(at, UTC).isoformat()


def receipt(number):
    return f"till-{number}"


class Shop:
    def __init__(self, evidence):
        self.rows, self._available = evidence.rows, evidence.available
        self._available.update(evidence.stocked)
        self._sales = {}

    def check_out(self, sale):
        self._sales[sale.number], self.rows[sale.number] = sale, Row()
        self._available[sale.sku] -= sale.quantity

    def take_money(self, number):
        """Money that no provider knows of. None is taken for an order that is already cancelled."""
        if taken := self.mark_paid(number):
            self.rows[number].taken = self._sales[number].amount
        return taken

    def mark_paid(self, number):
        return self._move(number, "unpaid", "paid")

    def keep_open(self, number, until):
        if self.rows[number].status == "unpaid":
            self.rows[number].kept_until = until

    def cancel(self, number):
        """By its own staff, paid or not."""
        return self._move(number, "unpaid", "cancelled") or self._move(number, "paid", "cancelled")

    def answer(self, question):
        """The answer to `order.close_proposed`; None if the order has changed since it was sent."""
        number = question["number"]
        if number not in self.rows:
            return {"state": "closed"}
        if not self._is_current(question):
            return None
        row, now = self.rows[number], time.time()
        if row.status == "unpaid" and row.kept_until > now:
            return {"state": "open", "deadline": rfc3339(row.kept_until)}
        if self._move(number, "unpaid", "cancelled"):
            row.agreed_to_close_at = now
        if row.status == "cancelled":
            return {"state": "closed"}
        names_its_payment = row.taken % 2  # so that both forms of the answer are given
        return {"state": "paid"} | ({"reference": receipt(number)} if names_its_payment else {})

    def follow(self, type, data):
        moves = {
            "order.paid": ("unpaid", "paid"),
            "order.closed": ("unpaid", "cancelled"),
            "order.reopened": ("cancelled", "unpaid"),
        }
        if type in moves and self._is_current(data):
            self._move(data["number"], *moves[type])

    def _is_current(self, data):
        row = self.rows[data["number"]]
        row.version = max(row.version, data["version"])
        return row.version == data["version"]

    def _move(self, number, before, after):
        row, sale = self.rows[number], self._sales[number]
        if row.status != before:
            return False
        row.status = after
        self._available[sale.sku] += sale.quantity * ((after == "cancelled") - (before == "cancelled"))
        return True
