"""A steady trickle of work that asks the shop nothing, and how long each kind of it takes.

Each order comes with an attempt that is already paid. So it times three things: its intake, the check that
finds its money, and its confirm timer.
"""

import time

import gevent
import urllib3

from benchmarks.consoles import Console
from benchmarks.deadlines import MILLISECOND, SECOND, now, sleep_until, spread
from tests.support.waiting import eventually

ORDERS_A_SECOND, PAGES_A_SECOND = 25, 10
CHECK_AFTER = CONFIRM_AFTER = 0.25  # seconds
PAGE = "/orders"


class OtherWork:
    def __init__(self, shop, gateway, random):
        self._shop, self._gateway, self._random = shop, gateway, random
        headers = {"Cookie": Console(shop.instance.url).cookie}
        self._browser = urllib3.HTTPConnectionPool(
            "127.0.0.1", shop.instance.port, maxsize=16, headers=headers, retries=False, timeout=60
        )

    def measure(self, seconds):
        """Return the milliseconds of each sample, by kind. A slow reply holds back no other request."""
        reader, began = self._shop.reader, now()
        placing = gevent.spawn(self._time, self._place, ORDERS_A_SECOND, seconds)
        pages, intake = self._time(self._open_page, PAGES_A_SECOND, seconds), placing.get()
        last_id = reader.value("SELECT max(id) FROM orders")
        query = f"SELECT created_at, paid_at, confirmed_at FROM orders WHERE id > {last_id - len(intake)}"
        eventually(lambda: all(confirmed for _, _, confirmed in reader.rows(query)), every=0.1)
        lives = reader.rows(query)
        assert min(created for created, _, _ in lives) >= began, "other orders were placed meanwhile"
        return {
            "POST /orders": intake,
            "a page": pages,
            "provider checks' lateness": [_late_ms(created, paid, CHECK_AFTER) for created, paid, _ in lives],
            "confirm timers' lateness": [_late_ms(paid, done, CONFIRM_AFTER) for _, paid, done in lives],
        }

    def _time(self, request, rate, seconds):
        def timed():
            sent = time.perf_counter()
            request()
            return (time.perf_counter() - sent) * 1000

        began, requests = now(), []
        for offset in spread(rate, seconds, self._random):
            sleep_until(began + offset)
            requests.append(gevent.spawn(timed))
        return [each.get() for each in requests]

    def _place(self):
        (order,) = self._shop.new_orders(1, self._random)
        self._gateway.add_attempt(order)
        self._gateway.pay(order["number"])
        self._shop.api.place(**order, confirm_after_seconds=CONFIRM_AFTER)

    def _open_page(self):
        reply = self._browser.request("GET", PAGE)
        assert reply.status == 200, f"{PAGE} answered {reply.status}"


def _late_ms(start, end, planned_seconds):
    return (end - start - planned_seconds * SECOND) / MILLISECOND
