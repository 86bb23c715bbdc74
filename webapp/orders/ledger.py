"""Money coming in. A payment counts once, whether a callback, a check or the shop tells us of it."""

import secrets
from collections.abc import Collection

from webapp.clock import SECOND
from webapp.orders import money, refunds, search, strays
from webapp.orders.book import Book
from webapp.orders.model import Attempt, Order, Payment, Refund, Source
from webapp.orders.records import PAYMENTS, REFUNDS
from webapp.orders.review import review
from webapp.orders.strays import Stray
from webapp.providers.protocol import Answer, Money, RefundNotice, RefundState
from webapp.store.sets import among, listed
from webapp.store.tables import orders as tables

COUNTING_TIME = 15 * SECOND
_KNOWN = PAYMENTS.select.where(among(tables.payments.c.transaction_id, listed("keys")))
_AHEAD_OF_PAYMENT = REFUNDS.select.where(
    among(tables.refunds.c.payment_id, listed("keys")), tables.refunds.c.order_id.is_(None)
)


class Ledger:
    """One provider account's transactions, as far as a batch of news concerns them."""

    def __init__(self, book: Book, account: str, transaction_ids: Collection[str], *, shared: bool) -> None:
        self._book = book
        self._account = account
        self._shared = shared
        self._owners: dict[str, Order] = {}
        self._reported: dict[tuple[str, int, str], Order] = {}  # by the shop, which named no account
        self._strays: dict[str, Stray] = {}
        self._early_refunds: list[Refund] = []
        if transaction_ids:
            self._load(transaction_ids)

    def _load(self, transaction_ids: Collection[str]) -> None:
        book = self._book
        for stray in strays.lock_by_transaction(book, transaction_ids):
            if stray.payment.account == self._account:
                self._strays[stray.payment.transaction_id] = stray
        found = PAYMENTS.load(book.tx, _KNOWN, keys=transaction_ids)
        known = [payment for payment in found if payment.account in (self._account, None)]
        orders = book.lock(payment.order_id for payment in known if payment.order_id)
        for payment in known:
            if payment.order_id and payment.account:
                self._owners[payment.transaction_id] = orders[payment.order_id]
            elif payment.order_id:
                self._reported[payment.transaction_id, payment.amount, payment.currency] = orders[
                    payment.order_id
                ]
        payment_ids = map(self._payment_id, set(transaction_ids) - self._strays.keys())
        self._early_refunds = REFUNDS.load(book.tx, _AHEAD_OF_PAYMENT, keys=payment_ids)
        book.track_records(self._early_refunds)
        if self._early_refunds:
            self._adopt_overlooked_refunds()

    def _adopt_overlooked_refunds(self) -> None:
        """Two instances may store a payment and its refund at the same moment, each blind to the other."""
        for transaction_id, order in self._owners.items():
            _, payment, _ = self._find(transaction_id)
            if payment and self._refunds_ahead_of(payment):
                self._adopt_refunds(order, payment)
                review(self._book, order)

    def owner(self, transaction_id: str) -> Order | None:
        return self._owners.get(transaction_id)

    def receive(self, order: Order | None, answer: Answer, paid: Money, source: Source) -> None:
        if paid.transaction_id not in self._owners:
            order = order or self._reported.get((paid.transaction_id, paid.amount, paid.currency))
            self._enter(order, answer.reference, paid, source)
        if answer.refunded_total:
            self.hear_refunded_total(paid.transaction_id, answer.refunded_total)

    def _enter(self, order: Order | None, reference: str, paid: Money, source: Source) -> None:
        stray = self._strays.get(paid.transaction_id)
        if order and not stray and (reported := _reported_twin(order, self._account, reference, paid)):
            reported.account, reported.transaction_id = self._account, paid.transaction_id
            reported.reference = reference
            _correct(self._book, order, reported, paid)
            self._adopt_refunds(order, reported)
        else:
            stray = stray or self._new_stray(reference, paid, source)
            if order is None:
                return
            stray.payment.reference = reference
            strays.attach(self._book, stray, order)
        self._owners[paid.transaction_id] = order

    def _new_stray(self, reference: str, paid: Money, source: Source) -> Stray:
        now, id = self._book.now, self._payment_id(paid.transaction_id)
        payment = Payment(
            id, None, self._account, paid.transaction_id, reference, paid.amount, paid.currency, source, now
        )
        payment.paid_at = paid.paid_at
        payment.dismissed_at = now if self._shared else None
        self._book.add(None, payment)
        stray = self._strays[paid.transaction_id] = Stray(payment, self._refunds_ahead_of(payment))
        return stray

    def _refunds_ahead_of(self, payment: Payment) -> list[Refund]:
        id = self._payment_id(payment.transaction_id)
        early = [refund for refund in self._early_refunds if refund.payment_id == id]
        for refund in early:
            refund.currency = payment.currency
        return early

    def _adopt_refunds(self, order: Order, payment: Payment) -> None:
        for refund in self._refunds_ahead_of(payment):
            refunds.adopt(self._book, order, payment, refund)

    def hear_refund(self, notice: RefundNotice) -> None:
        order, payment, known = self._find(notice.transaction_id)
        payment_id, currency = (
            (payment.id, payment.currency) if payment else (self._payment_id(notice.transaction_id), "")
        )
        refunds.hear(self._book, order, known, self._account, payment_id, currency, notice)

    def hear_refunded_total(self, transaction_id: str, total: int) -> None:
        """Whatever exceeds the refunds that we know of was made at the provider."""
        _, payment, known = self._find(transaction_id)
        if payment and (more := money.unrefunded(payment, known) - max(payment.amount - total, 0)) > 0:
            self.hear_refund(RefundNotice(transaction_id, secrets.token_hex(16), RefundState.SUCCEEDED, more))

    def _find(self, transaction_id: str) -> tuple[Order | None, Payment | None, list[Refund]]:
        for order in self._book.orders.values():
            for payment in order.payments:
                if (payment.account, payment.transaction_id) == (self._account, transaction_id):
                    return order, payment, order.refunds
        if stray := self._strays.get(transaction_id):
            return None, stray.payment, stray.refunds
        return None, None, self._early_refunds

    def _payment_id(self, transaction_id: str) -> str:
        return f"{self._account}:{transaction_id}"


def _reported_twin(order: Order, account: str, reference: str, paid: Money) -> Payment | None:
    reports = [payment for payment in order.payments if payment.account is None]
    twins = [each for each in reports if each.reported_as in (paid.transaction_id, reference)]
    for attempt in order.attempts:
        if (attempt.account, attempt.reference) == (account, reference):
            twins += [each for each in reports if _would_have_matched(each, attempt, paid)]
    return twins[0] if twins else None


def _would_have_matched(report: Payment, attempt: Attempt, paid: Money) -> bool:
    """The check before counting had no answer, and this is the money that it would have found."""
    missed = attempt.failures > 0 and max(attempt.created_at, attempt.answered_at or 0) < report.received_at
    paid_by_then = paid.paid_at is not None and paid.paid_at <= report.received_at
    return missed and paid_by_then and (report.amount, report.currency) == (paid.amount, paid.currency)


def _correct(book: Book, order: Order, payment: Payment, paid: Money) -> None:
    """The provider's word replaces the shop's report of the same payment."""
    if (payment.amount, payment.currency) != (paid.amount, paid.currency):
        order.version += 1
    payment.amount, payment.currency, payment.paid_at = paid.amount, paid.currency, paid.paid_at
    book.terms.append((search.normal(paid.transaction_id), order.id))
    book.record(order, "payment.matched", **strays.describe(payment), reported_as=payment.reported_as)


def is_known(order: Order, reference: str) -> bool:
    return any(reference in (p.transaction_id, p.reference, p.reported_as) for p in order.payments)


def seen_before_asking(order: Order) -> set[str]:
    """Its payments, but for those found for a report that is not counted yet: this one may be its repeat."""
    until = order.counting_until or 0
    return {each.id for each in order.payments if not until - COUNTING_TIME <= each.received_at <= until}


def report(book: Book, order: Order, reference: str, amount: int | None, seen: Collection[str]) -> None:
    """Money that the shop or a person knows of. `seen`: the payments known before providers were asked."""
    order.counting_until = None
    if is_known(order, reference):
        return
    for payment in order.payments:
        just_found = payment.id not in seen and payment.account and payment.reported_as is None
        if just_found and amount in (None, payment.amount):
            payment.reported_as = reference
            book.record(order, "payment.matched", **strays.describe(payment), reported_as=reference)
            return
    if amount is None:
        amount = max(money.balance(order), 0) or order.amount
    waiting = [
        each for each in strays.lock_by_transaction(book, [reference]) if each.payment.amount == amount
    ]
    stray = waiting[0] if waiting else Stray(_reported(book, order, reference, amount))
    stray.payment.reported_as = reference
    strays.attach(book, stray, order)


def _reported(book: Book, order: Order, reference: str, amount: int) -> Payment:
    id = f"/{order.id}:{reference}"
    payment = Payment(id, None, None, reference, reference, amount, order.currency, Source.REPORT, book.now)
    book.add(None, payment)
    return payment
