"""The shop's everyday buyers, live: those whom the history left deciding, and new ones."""

from collections.abc import Iterable
from itertools import count
from random import Random

import gevent
from gevent.event import Event
from gevent.pool import Group

from webapp.clock import SECOND, host_now
from webapp.demo.buyers import TIME_TO_PAY, Plan, Visit, any_buyer
from webapp.demo.catalog import FULL_SHELF, PRODUCTS
from webapp.demo.shop import Shop
from webapp.refusals import Refusal
from webapp.workers.loop import repeat

PREFIX = "WEB-"
ORDERS_A_MINUTE = 14
DELIVERY_EVERY_SECONDS = 600


class Traffic:
    def __init__(self, shop: Shop, deciding: Iterable[Visit]) -> None:
        self._shop, self._deciding = shop, deciding
        self._chance = Random()
        self._serials = count(100_001)
        self._stopping = Event()
        self._greenlets = Group()

    def start(self) -> None:
        for visit in self._deciding:
            self._greenlets.spawn(self._decide, visit)
        self._greenlets.spawn(self._let_buyers_in)
        self._greenlets.spawn(repeat, "The demo's deliveries", self._restock, self._stopping)

    def stop(self) -> None:
        self._stopping.set()
        self._greenlets.kill()

    def _let_buyers_in(self) -> None:
        while True:
            self._greenlets.spawn(self._order)
            gevent.sleep(self._chance.uniform(0.2, 1.8) * 60 / ORDERS_A_MINUTE)

    def _restock(self) -> None:
        gevent.sleep(DELIVERY_EVERY_SECONDS)
        for sku in PRODUCTS:
            self._shop.make_available(sku, FULL_SHELF)

    def _order(self) -> None:
        number, buyer = f"{PREFIX}{next(self._serials)}", any_buyer(self._chance)
        try:
            self._shop.order(number, buyer.basket, TIME_TO_PAY / SECOND, buyer.provider)
        except Refusal as refusal:
            if refusal.code == "out_of_stock":  # a visitor emptied the shelf
                self._shop.make_available(buyer.basket.product.sku, FULL_SHELF)
        else:
            self._decide(Visit(number, host_now(), buyer))

    def _decide(self, visit: Visit) -> None:
        number, at, buyer = visit
        if buyer.plan is Plan.WALKS_AWAY:
            return
        gevent.sleep(max(at + buyer.pays_after - host_now(), 0) / SECOND)
        if buyer.provider:
            self._shop.pay(number, buyer.provider, callback=buyer.plan is Plan.PAYS)
        else:
            self._shop.table.take_cash(number)
