"""The API as a shop's program would call it, over real HTTP."""

import itertools
import json
from datetime import datetime
from urllib.parse import quote

import urllib3

from tests.support.waiting import eventually

_numbers = itertools.count(1001)


def moment(text):
    return datetime.fromisoformat(text)


def path_of(number):
    return f"/orders/{quote(number, safe='')}"


class Api:
    def __init__(self, url, key):
        self.url = url
        self.key = key
        self._http = urllib3.PoolManager(maxsize=64, retries=False, timeout=60)

    def call(self, method, path, body=None, *, raw=None, fields=None):
        data = raw if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        options = {"fields": fields} if fields else {"body": data}
        return self._http.request(method, f"{self.url}/api/v1{path}", headers=headers, **options)

    def ok(self, method, path, body=None, expect=200, **fields):
        response = self.call(method, path, body, fields=fields)
        assert response.status == expect, response.data
        return response.json()

    def new_order(self, **fields):
        return {"number": f"A{next(_numbers)}", "amount": 100, "currency": "USD", **fields}

    def place(self, **fields):
        """Create an order and return its number."""
        return self.ok("POST", "/orders", self.new_order(**fields), 201)["number"]

    def place_many(self, orders):
        results = self.ok("POST", "/orders/batch", {"orders": orders})["results"]
        assert {result["status_code"] for result in results} == {201}, results
        return [result["number"] for result in results]

    def act(self, number, action, expect=200, /, **body):
        return self.ok("POST", f"{path_of(number)}/{action}", body, expect)

    def order(self, number):
        return self.ok("GET", path_of(number))

    def orders(self, **query):
        found, cursor = [], ""
        while cursor is not None:
            page = self.ok("GET", "/orders", limit=1000, cursor=cursor, **query)
            found, cursor = found + page["orders"], page["next_cursor"]
        return found

    def events(self, number, type=None):
        return [event for event in self.order(number)["timeline"] if type in (None, event["type"])]

    def until(self, number, within=60, **wanted):
        """Wait until the order has these values, and return it."""
        last = {}

        def reached():
            last.update(self.order(number))
            return all(last[name] == value for name, value in wanted.items())

        try:
            eventually(reached, within)
        except AssertionError:
            raise AssertionError(f"wanted {wanted}, got {json.dumps(last, indent=1)}") from None
        return last

    def set_stock(self, sku, on_hand):
        return self.ok("PUT", f"/stock/{quote(sku, safe='')}", {"on_hand": on_hand})

    def stock(self, sku):
        level = self.ok("GET", f"/stock/{quote(sku, safe='')}")
        return level["on_hand"], level["held"]

    def stats(self):
        return self.ok("GET", "/stats")
