"""What an everyday buyer does. The history and the live traffic draw from the same crowd."""

from enum import Enum, auto
from math import log
from random import Random
from typing import NamedTuple

from webapp.clock import MINUTE, SECOND, Duration, Instant, seconds
from webapp.demo.catalog import Basket, any_basket
from webapp.demo.shop import FLAKY_PROVIDER, PROVIDER

TIME_TO_PAY = 30 * MINUTE
USUALLY_PAYS_AFTER = 2.5 * MINUTE


class Plan(Enum):
    PAYS = auto()
    PAYS_UNHEARD = auto()  # the callback is lost
    PAYS_AT_COUNTER = auto()  # and the shop never reports it
    WALKS_AWAY = auto()


_SHARES = {Plan.PAYS: 62, Plan.PAYS_UNHEARD: 3, Plan.PAYS_AT_COUNTER: 2, Plan.WALKS_AWAY: 33}


class Buyer(NamedTuple):
    basket: Basket
    plan: Plan
    provider: str | None  # whose pay page they open
    pays_after: Duration


class Visit(NamedTuple):
    number: str
    at: Instant
    buyer: Buyer


def any_buyer(chance: Random, plan: Plan | None = None) -> Buyer:
    plan = plan or chance.choices(list(_SHARES), list(_SHARES.values()))[0]
    stays_off = plan is Plan.PAYS_AT_COUNTER or (plan is Plan.WALKS_AWAY and chance.random() < 0.2)
    provider = None if stays_off else PROVIDER if chance.random() < 0.6 else FLAKY_PROVIDER
    # An unheard payment is made late, or a routine check would find it before the deadline does.
    latest = TIME_TO_PAY - 3 * SECOND
    usual = seconds(chance.lognormvariate(log(USUALLY_PAYS_AFTER / SECOND), 1))
    pays_after = latest if plan is Plan.PAYS_UNHEARD else min(usual, latest)
    return Buyer(any_basket(chance), plan, provider, pays_after)
