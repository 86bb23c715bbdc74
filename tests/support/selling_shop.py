"""A shop with an orders table of its own, which it cancels in only when a well-signed question says so."""

import json
import sqlite3

from standardwebhooks.webhooks import Webhook, WebhookVerificationError


class SellingShop:
    def __init__(self):
        self.secret, self.refused = None, 0
        self._table = sqlite3.connect(":memory:", isolation_level=None)
        self._table.execute("CREATE TABLE orders (number TEXT PRIMARY KEY, state TEXT)")

    def sell(self, api, state="unpaid"):
        """An order that falls due at once. If it is "paid", nobody has told Orderwatch."""
        order = api.new_order(timeout_seconds=0.01)
        self._table.execute("INSERT INTO orders VALUES (?, ?)", (order["number"], state))
        return api.ok("POST", "/orders", order, 201)["number"]

    def state(self, number):
        row = self._table.execute("SELECT state FROM orders WHERE number = ?", (number,)).fetchone()
        return row and row[0]

    def answer(self, request):
        """For a Receiver."""
        try:
            Webhook(self.secret).verify(request.body, request.headers)
        except WebhookVerificationError:
            self.refused += 1
            return 401
        if request.json["type"] != "order.close_proposed":
            return 204
        number = request.json["data"]["number"]
        self._table.execute(
            "UPDATE orders SET state = 'cancelled' WHERE number = ? AND state = 'unpaid'", (number,)
        )
        return 200, {}, [json.dumps({"state": "paid" if self.state(number) == "paid" else "closed"}).encode()]
