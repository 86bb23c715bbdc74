"""Runs orders through the real rules on a clock that is set back, in one transaction.

Each order has a story: a generator that yields the instant at which it next wants to act.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import func, select, update

from webapp.clock import HOUR, MINUTE, Duration, Instant, to_datetime
from webapp.demo.buyers import Buyer
from webapp.demo.catalog import Basket
from webapp.demo.gateway import SimulatedGateway
from webapp.demo.shop import PROVIDER
from webapp.demo.staff import SHOP_NAME
from webapp.orders import case_endings, review, tallies
from webapp.orders.book import Book
from webapp.orders.model import SHOPS_ANSWER, Actor, Call, Item, Order, Source
from webapp.orders.timers import Timer, Trigger
from webapp.payments import attempts
from webapp.payments.checks import Check, record_checks
from webapp.payments.ledger import Ledger
from webapp.providers.protocol import Answer, Money, NoAnswer, State
from webapp.runtime.accounts import Account
from webapp.store.database import Transaction
from webapp.store.tables import orders as tables
from webapp.verbs import placing, questions
from webapp.verbs.questions import ShopAnswer

SHOP = Actor(f"key:{SHOP_NAME}")
# No timer really rang for these orders, so they must not count towards how well the timers do.
_MEASUREMENTS = ("late", "closed_by:")

Story = Iterator[Instant]


class Sale(NamedTuple):
    at: Instant
    basket: Basket
    timeout: Duration
    story: Callable[["Past", Order], Story]
    provider: str | None = PROVIDER  # whose pay page the buyer opens
    buyer: Buyer | None = None  # an everyday one, who goes on deciding once the demo has begun


class Past:
    def __init__(
        self, tx: Transaction, accounts: Mapping[str, Account], gateways: Mapping[str, SimulatedGateway]
    ) -> None:
        self.present = tx.now
        self._tx, self._accounts, self._gateways = tx, accounts, gateways
        self._provider = PROVIDER  # of the order whose story is being told
        self.items: dict[str, list[Item]] = {}  # by order number
        self.book = self._new_book()

    @property
    def account(self) -> Account:
        return self._accounts[self._provider]

    @property
    def gateway(self) -> SimulatedGateway:
        return self._gateways[self._provider]

    def play(self, sales: Mapping[str, Sale]) -> dict[str, Order]:
        """By number, oldest first. Returns the orders as they then stand."""
        self._place(sales)
        orders = self.book.lock_numbers(sales)
        self._tell([(sale, orders[number]) for number, sale in sales.items()])
        self._write()
        self._tx.now = self.present
        return orders

    def ask_shop(self, order: Order, answer: ShopAnswer) -> None:
        self.book.actor = SHOPS_ANSWER
        questions.record(self.book, order, questions.begin(self.book, order, sending=True), answer)

    def ring(self, timer: Timer, order: Order) -> None:
        self.book.actor = Actor(f"timer:{Trigger.EXPIRY_EVENT}")
        review.settle_due(self.book, timer, Trigger.EXPIRY_EVENT, [order])

    def check(self, order: Order, result: Answer | NoAnswer, call: Call = Call.QUERY) -> None:
        self.book.actor = self.account.actor
        check = Check(self.book.now, order.attempts[0].id or 0, order.id, order.number, call)
        record_checks(self.book, self.account.policy, [(check, result)], proven=True)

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

    def _place(self, sales: Mapping[str, Sale]) -> None:
        """A group for each point of the charts is much quicker than singly. Then each gets its own time."""
        events, orders = tables.events.c, tables.orders.c
        newest = self._tx.execute(select(func.coalesce(func.max(events.id), 0))).scalar_one()
        for _, group in groupby(sales.items(), lambda pair: self._period_of(pair[1].at)):
            together = list(group)
            self._set_clock(together[-1][1].at)
            drafts = [_draft(*pair) for pair in together]
            self.items |= {draft.number: draft.items for draft in drafts}
            for order, (_, sale) in zip(placing.place(self.book, drafts), together, strict=True):
                assert isinstance(order, Order)
                self._open_pay_page(order, sale)
        self._write()
        created_at = select(orders.created_at).where(orders.id == events.order_id).scalar_subquery()
        created = update(tables.events).where(events.id > newest, events.type == "order.created")
        self._tx.execute(created.values(at=created_at))

    def _open_pay_page(self, order: Order, sale: Sale) -> None:
        if sale.provider:
            self._provider, self._tx.now = sale.provider, sale.at
            self.gateway.open(order.number, order.amount, order.currency)
            attempts.register(self.book, order, self.account.new_attempt(order.number))
            review.review(self.book, order)

    def _tell(self, sold: Sequence[tuple[Sale, Order]]) -> None:
        """What falls after the present is left to the real timers."""
        stories = [sale.story(self, order) for sale, order in sold]
        agenda = sorted((next(story), index) for index, story in enumerate(stories))
        while agenda and agenda[0][0] <= self.present:
            at, index = heapq.heappop(agenda)
            sale, order = sold[index]
            self._provider = sale.provider or PROVIDER
            self._set_clock(at)
            told = len(self.book.events)
            if following := next(stories[index], None):
                heapq.heappush(agenda, (following, index))
            # A book does this as it is written, but only for its last instant.
            case_endings.note(order.cases, self.book.events[told:], at, self.book.actor)

    def _period_of(self, at: Instant) -> Instant:
        """The charts need each count in its own minute only for the last hour."""
        return at - at % (MINUTE if at > self.present - 62 * MINUTE else HOUR)

    def _set_clock(self, at: Instant) -> None:
        if self._period_of(at) != self._period_of(self._tx.now):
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
        self.book = self._new_book()

    def _new_book(self) -> Book:
        book = Book(self._tx, SHOP)
        book.asks_shop = True  # its endpoint is added afterwards, so that it is sent none of the history
        return book


def _draft(number: str, sale: Sale) -> placing.Draft:
    basket = sale.basket
    new = placing.Draft(number, basket.amount, basket.product.currency, deadline=sale.at + sale.timeout)
    new.customer, new.confirm_after, new.metadata = basket.customer, MINUTE, {"simulated_history": True}
    new.items, new.created_at = [{"sku": basket.product.sku, "quantity": basket.quantity}], sale.at
    return new
