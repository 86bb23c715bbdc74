"""Runs orders through the real rules on a clock that is set back, in one transaction.

Each order has a story: a generator that yields the instant at which it next wants to act.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from webapp.clock import MINUTE, Duration, Instant, to_datetime
from webapp.demo.catalog import Basket
from webapp.demo.gateway import SimulatedGateway
from webapp.demo.staff import SHOP_NAME
from webapp.orders import review, tallies
from webapp.orders.book import Book
from webapp.orders.model import Actor, Call, Order, Source
from webapp.orders.timers import Timer, Trigger
from webapp.payments import attempts
from webapp.payments.attempts import Check
from webapp.payments.ledger import Ledger
from webapp.providers.protocol import Answer, Money, NoAnswer, State
from webapp.runtime.accounts import Account
from webapp.store.database import Transaction
from webapp.verbs import placing

PREFIX = "SIM-"
SHOP = Actor(f"key:{SHOP_NAME}")
# No timer really rang for these orders, so they must not count towards how well the timers do.
_MEASUREMENTS = ("late", "closed_by:")

Story = Iterator[Instant]


class Sale(NamedTuple):
    at: Instant
    basket: Basket
    timeout: Duration
    story: Callable[["Past", Order], Story]
    opens_pay_page: bool = True


class Past:
    def __init__(self, tx: Transaction, account: Account, gateway: SimulatedGateway) -> None:
        self.present = tx.now
        self.account = account
        self.gateway = gateway
        self.book = Book(tx, SHOP)
        self._tx = tx

    def play(self, sales: Sequence[Sale]) -> None:
        numbered = {f"{PREFIX}{n}": sale for n, sale in enumerate(sorted(sales, key=_when), 10_001)}
        for at, together in groupby(numbered.items(), lambda pair: pair[1].at):
            self._set_clock(at)
            placing.place(self.book, [self._new_order(*pair) for pair in together])
        self._write()
        orders = self.book.lock_numbers(numbered)
        self._tell([sale.story(self, orders[number]) for number, sale in numbered.items()])
        self._write()
        self._tx.now = self.present

    def ring(self, timer: Timer, order: Order) -> None:
        self.book.actor = Actor(f"timer:{Trigger.EXPIRY_EVENT}")
        review.settle_due(self.book, timer, Trigger.EXPIRY_EVENT, [order])

    def check(self, order: Order, result: Answer | NoAnswer, call: Call = Call.QUERY) -> None:
        self.book.actor = self.account.actor
        check = Check(self.book.now, order.attempts[0].id or 0, order.id, order.number, call)
        attempts.record_checks(self.book, self.account.policy, [(check, result)], proven=True)

    def take_money(self, reference: str, amount: int, currency: str) -> Answer:
        """Enter it in the provider's books, and return what the provider will say of it."""
        payment = self.gateway.open(reference, amount, currency)
        self.gateway.pay(reference)
        payment.paid_at = to_datetime(self.book.now)
        money = Money(str(payment.transaction_id), amount, currency, self.book.now)
        return Answer(reference, State.PAID, money)

    def call_back(self, order: Order | None, answer: Answer) -> None:
        assert answer.money
        self.book.actor = self.account.actor
        ledger = Ledger(self.book, self.account.name, (), shared=False)
        ledger.receive(order, answer, answer.money, Source.CALLBACK)
        if order:
            review.review(self.book, order)

    def pay(self, order: Order, amount: int | None = None) -> None:
        self.call_back(order, self.take_money(order.number, amount or order.amount, order.currency))

    def _new_order(self, number: str, sale: Sale) -> placing.Draft:
        basket = sale.basket
        new = placing.Draft(number, basket.amount, basket.product.currency, timeout=sale.timeout)
        new.customer, new.confirm_after, new.metadata = basket.customer, MINUTE, {"simulated_history": True}
        new.items = [{"sku": basket.product.sku, "quantity": basket.quantity}]
        if sale.opens_pay_page:
            self.gateway.open(number, new.amount, new.currency)
            new.payment = self.account.new_attempt(number)
        return new

    def _tell(self, stories: Sequence[Story]) -> None:
        """What falls after the present is left to the real timers."""
        agenda = sorted((next(story), index) for index, story in enumerate(stories))
        while agenda and agenda[0][0] <= self.present:
            at, index = heapq.heappop(agenda)
            self._set_clock(at)
            if following := next(stories[index], None):
                heapq.heappush(agenda, (following, index))

    def _set_clock(self, at: Instant) -> None:
        # The charts need each count in its own minute only for the last hour.
        period = MINUTE if at > self.present - 62 * MINUTE else 60 * MINUTE
        if at // period != self._tx.now // period:
            self._count()
        self._tx.now = at

    def _count(self) -> None:
        counts = self.book.counts
        for name in [name for name in counts if name.startswith(_MEASUREMENTS)]:
            del counts[name]
        tallies.append(self._tx, counts)
        counts.clear()

    def _write(self) -> None:
        self._count()
        self.book.write()
        self.book = Book(self._tx, SHOP)


def _when(sale: Sale) -> Instant:
    return sale.at
