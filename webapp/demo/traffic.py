"""The shop's everyday buyers: most pay, some walk away, and now and then a callback is lost."""

from itertools import count
from random import Random

import gevent
from gevent.event import Event
from gevent.pool import Group

from webapp.demo.catalog import FULL_SHELF, PRODUCTS, any_basket
from webapp.demo.shop import PROVIDER, Shop
from webapp.refusals import Refusal
from webapp.workers.loop import repeat

PREFIX = "WEB-"
ORDERS_A_MINUTE = 24
SHARE_PAID = 0.62
SHARE_RESCUED = 0.04
SECONDS_TO_PAY = (45, 120)
OPENING_CROWD = 20
DELIVERY_EVERY_SECONDS = 600


class Traffic:
    def __init__(self, shop: Shop) -> None:
        self._shop = shop
        self._chance = Random()
        self._serials = count(100_001)
        self._stopping = Event()
        self._greenlets = Group()

    def start(self) -> None:
        self._greenlets.spawn(self._open_the_doors)
        self._greenlets.spawn(repeat, "The demo's deliveries", self._restock, self._stopping)

    def stop(self) -> None:
        self._stopping.set()
        self._greenlets.kill()

    def _open_the_doors(self) -> None:
        """The first buyers are part of the way to their deadlines, so that there is something to watch."""
        for place in range(OPENING_CROWD):
            self._greenlets.spawn(self._visit, 1 + place * 4.5, walks_away=place % 3 == 0)
            gevent.sleep(0.02)
        while True:
            gevent.sleep(self._chance.uniform(0.2, 1.8) * 60 / ORDERS_A_MINUTE)
            self._greenlets.spawn(self._visit, self._chance.uniform(*SECONDS_TO_PAY))

    def _restock(self) -> None:
        gevent.sleep(DELIVERY_EVERY_SECONDS)
        for sku in PRODUCTS:
            self._shop.make_available(sku, FULL_SHELF)

    def _visit(self, seconds: float, *, walks_away: bool = False) -> None:
        number, basket = f"{PREFIX}{next(self._serials)}", any_basket(self._chance)
        luck = 1 if walks_away else self._chance.random()
        opens_pay_page = luck < SHARE_PAID + SHARE_RESCUED or self._chance.random() < 0.6
        try:
            self._shop.order(number, basket, round(seconds, 1), PROVIDER if opens_pay_page else None)
        except Refusal as refusal:
            if refusal.code == "out_of_stock":  # a visitor emptied the shelf
                self._shop.make_available(basket.product.sku, FULL_SHELF)
            return
        if luck < SHARE_PAID:
            gevent.sleep(seconds * self._chance.uniform(0.1, 0.8))
            self._shop.pay(number)
        elif luck < SHARE_PAID + SHARE_RESCUED:
            gevent.sleep(seconds - 2)
            self._shop.pay(number, callback=False)
