"""The weeks before the demo began: ordinary trade, then a promotion that is still drawing buyers."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import count, pairwise
from math import exp
from random import Random

from webapp.clock import DAY, HOUR, MINUTE, SECOND, Instant, seconds, to_datetime
from webapp.demo import stories, traffic
from webapp.demo.buyers import TIME_TO_PAY, Buyer, Plan, Visit, any_buyer
from webapp.demo.catalog import FULL_SHELF, LANTERN, PRODUCTS, TICKET, TICKETS, VASE, any_basket
from webapp.demo.gateway import SimulatedGateway
from webapp.demo.past import Past, Sale
from webapp.demo.shop_table import AS_THE_SHOP_SAYS, UNPAID, ShopTable
from webapp.demo.staff import DEMO
from webapp.orders import stock, tallies
from webapp.orders.stock import StockChanges
from webapp.reports import counting
from webapp.runtime.services import Services
from webapp.runtime.turns import let_others_run
from webapp.statements import loading
from webapp.store.database import Transaction

PREFIX = "SIM-"
SHARE_PAID_LATE = 0.006
# Orders in each hour of a weekday, in this machine's time zone, and each day's share of that from Monday on.
BY_HOUR = (7, 4, 2, 1, 1, 2, 4, 8, 11, 13, 15, 17, 21, 18, 15, 14, 14, 16, 19, 23, 27, 25, 18, 11)
BY_WEEKDAY = (0.8, 0.75, 0.8, 0.85, 1.05, 1.4, 1.25)
NEWSLETTER_READERS = 220
COUNTED_AT_ONCE = 500


class History:
    def __init__(self, services: Services, gateways: Mapping[str, SimulatedGateway], days: int) -> None:
        self._services, self._gateways = services, gateways
        self._chance = Random()
        self._serials = count(10_001)
        now = services.now()
        self._midnights = range(now - now % DAY - days * DAY, now, DAY)  # of UTC, as the statements' days are
        self.deciding: list[Visit] = []

    def write(self, table: ShopTable) -> None:
        """A day at a time, since at a reset the old world is still being served."""
        now = self._services.now()
        yesterday, recent = now - DAY - 5 * MINUTE, now - 2 * HOUR
        for start, end in pairwise([*(at for at in self._midnights if at < recent), recent]):
            sales = [*self._everyday_sales(start, end, now)]
            if start <= yesterday < end:
                sales.append(Sale(yesterday, any_basket(self._chance), MINUTE, stories.pays_late_unheard))
                sales.append(Sale(yesterday, any_basket(self._chance), MINUTE, stories.SETTLED_CASES[0]))
            self._play(table, sales)
        now = self._services.now()  # afresh, so that the first deadlines are still ahead when the demo opens
        self._play(
            table, [*self._everyday_sales(recent, now, now), *self._opening(now), *self._troubled_sales(now)]
        )

    def fill_in(self) -> None:
        """What can wait until the demo is open: the reports' sums, and each past day's statements."""
        through = self._services.feed.horizon()
        while counting.count_a_slice(self._services.database, through, COUNTED_AT_ONCE):
            let_others_run()
        for midnight in reversed(self._midnights[:-1]):
            day = to_datetime(midnight).date()
            for name, gateway in self._gateways.items():
                loading.upload(self._services, DEMO, name, day, [gateway.statement(day)])
                let_others_run()

    def _play(self, table: ShopTable, sales: list[Sale]) -> None:
        numbered = {f"{PREFIX}{next(self._serials)}": sale for sale in sorted(sales, key=lambda it: it.at)}

        def play(tx: Transaction) -> dict[str, str]:
            _stock_up(tx, sales)
            orders = Past(tx, self._services.accounts, self._gateways).play(numbered)
            tallies.fold(tx)
            return {number: AS_THE_SHOP_SAYS[order.status] for number, order in orders.items()}

        statuses = self._services.database.write(play, seconds=None)
        table.add(((number, sale.basket, statuses[number]) for number, sale in numbered.items()), live=False)
        for number, sale in numbered.items():
            if sale.buyer and statuses[number] == UNPAID:
                self.deciding.append(Visit(number, sale.at, sale.buyer))
        let_others_run()

    def _everyday_sales(self, start: Instant, end: Instant, now: Instant) -> Iterator[Sale]:
        chance, at = self._chance, start
        luck = chance.uniform(0.9, 1.1)
        while (at := at + round(chance.expovariate(luck * _orders_an_hour(at, now)) * HOUR)) < end:
            if at < now - 3 * HOUR and chance.random() < SHARE_PAID_LATE:
                yield Sale(at, any_basket(chance), TIME_TO_PAY, chance.choice(stories.SETTLED_CASES))
            else:
                yield _sale(at, any_buyer(chance))

    def _opening(self, now: Instant) -> Iterator[Sale]:
        """A wave on the runway, and deadlines in the first minute, two of which will be rescues."""
        chance = self._chance
        for _ in range(NEWSLETTER_READERS):
            yield _sale(now - round(chance.triangular(9, 15, 13) * MINUTE), any_buyer(chance))
        for place in range(12):
            plan = Plan.PAYS_UNHEARD if place in (1, 6) else Plan.WALKS_AWAY
            yield _sale(now - TIME_TO_PAY + (4 + 5 * place) * SECOND, any_buyer(chance, plan))

    def _troubled_sales(self, now: Instant) -> Iterator[Sale]:
        for story, timeout in stories.CASES.values():
            at = now - seconds(self._chance.uniform(16, 50) * 60)
            yield Sale(at, any_basket(self._chance), timeout, story)


def _sale(at: Instant, buyer: Buyer) -> Sale:
    return Sale(at, buyer.basket, TIME_TO_PAY, partial(stories.everyday, buyer), buyer.provider, buyer)


def _orders_an_hour(at: Instant, now: Instant) -> float:
    local = time.localtime(at // SECOND)
    usual = BY_HOUR[local.tm_hour] * BY_WEEKDAY[local.tm_wday]
    in_promotion = min(exp((at - now + TIME_TO_PAY) / (15 * MINUTE)), 1)
    return usual + (60 * traffic.ORDERS_A_MINUTE - usual) * in_promotion


def _stock_up(tx: Transaction, sales: list[Sale]) -> None:
    units = Counter(dict.fromkeys(PRODUCTS, FULL_SHELF) | {LANTERN.sku: 1, VASE.sku: 2, TICKET.sku: TICKETS})
    units.update({sku: level.held for sku, level in stock.levels(tx, list(units)).items()})
    for sale in sales:
        units[sale.basket.product.sku] += sale.basket.quantity
    stock_changes = StockChanges(tx)
    for sku, on_hand in units.items():
        stock_changes.recount(sku, on_hand, None)
    stock_changes.write()
