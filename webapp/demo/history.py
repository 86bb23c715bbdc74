"""The day before the demo began: ordinary trade, then a promotion that is still drawing buyers."""

import time
from collections import Counter
from collections.abc import Iterator
from math import cos, exp, tau
from random import Random

from webapp.clock import DAY, HOUR, MINUTE, Instant, seconds
from webapp.demo import stories, traffic
from webapp.demo.catalog import FULL_SHELF, LANTERN, PRODUCTS, TICKET, VASE, any_basket
from webapp.demo.gateway import SimulatedGateway
from webapp.demo.past import Past, Sale
from webapp.orders import tallies
from webapp.orders.stock import StockChanges
from webapp.runtime.accounts import Account
from webapp.store.database import Transaction

CASES_OF_EACH_KIND = 2
STILL_UNPAID, STILL_UNPAID_IN_PROMOTION = 120, 110
BUSIEST_AT = 15 * HOUR  # in this machine's time zone


def write_history(tx: Transaction, account: Account, gateway: SimulatedGateway) -> None:
    chance = Random()
    sales = [
        *_everyday_sales(tx.now, chance),
        *_troubled_sales(tx.now, chance),
        *_sales_to_fall_due(tx.now, chance),
    ]
    _stock_up(tx, sales)
    Past(tx, account, gateway).play(sales)
    tallies.fold(tx)


def _stock_up(tx: Transaction, sales: list[Sale]) -> None:
    units = Counter(dict.fromkeys(PRODUCTS, FULL_SHELF) | {LANTERN.sku: 1, VASE.sku: 2, TICKET.sku: 10_000})
    for sale in sales:
        units[sale.basket.product.sku] += sale.basket.quantity
    stock_changes = StockChanges(tx)
    for sku, on_hand in units.items():
        stock_changes.recount(sku, on_hand, None)
    stock_changes.write()


def _everyday_sales(now: Instant, chance: Random) -> Iterator[Sale]:
    """Orders are placed in groups, one for each point of the charts, which is much quicker than singly."""
    this_hour, this_minute = now - now % HOUR, now - now % MINUTE
    by_minute_from = this_minute - HOUR
    halves = range(this_hour - DAY + HOUR, by_minute_from, 30 * MINUTE)
    spans = [(at, min(30 * MINUTE, by_minute_from - at)) for at in halves]
    spans += [(at, min(MINUTE, now - at)) for at in range(by_minute_from, now, MINUTE)]
    for at, length in spans:
        expected = _orders_a_minute(at, now) * length / MINUTE
        for _ in range(round(expected * chance.uniform(0.8, 1.2))):
            sale = _any_sale(at, chance)
            if sale.story is stories.pays or sale.at + sale.timeout < now - seconds(1):
                yield sale


def _orders_a_minute(at: Instant, now: Instant) -> float:
    local = at + seconds(time.localtime().tm_gmtoff)
    usual = 0.9 + 0.7 * cos(tau * (local - BUSIEST_AT) / DAY)
    return usual + (traffic.ORDERS_A_MINUTE - usual) * exp((at - now) / (22 * MINUTE))


def _any_sale(at: Instant, chance: Random) -> Sale:
    basket, timeout = any_basket(chance), seconds(chance.uniform(*traffic.SECONDS_TO_PAY))
    luck = chance.random()
    if luck < traffic.SHARE_PAID:
        return Sale(at, basket, timeout, stories.pays)
    if luck < traffic.SHARE_PAID + traffic.SHARE_RESCUED:
        return Sale(at, basket, timeout, stories.is_rescued)
    return Sale(at, basket, timeout, stories.walks_away, opens_pay_page=chance.random() < 0.4)


def _sales_to_fall_due(now: Instant, chance: Random) -> Iterator[Sale]:
    """Buyers with longer to pay, so that the overview has half an hour of deadlines to show."""
    minutes = [chance.uniform(4, 30) for _ in range(STILL_UNPAID)]
    minutes += [chance.triangular(16, 21) for _ in range(STILL_UNPAID_IN_PROMOTION)]
    for left in minutes:
        timeout, at_pay_page = seconds((left + 5) * 60), chance.random() < 0.8
        yield Sale(now - 5 * MINUTE, any_basket(chance), timeout, stories.walks_away, at_pay_page)


def _troubled_sales(now: Instant, chance: Random) -> Iterator[Sale]:
    for story, timeout in stories.CASES.values():
        for _ in range(CASES_OF_EACH_KIND):
            yield Sale(now - seconds(chance.uniform(15, 50) * 60), any_basket(chance), timeout, story)
