"""Money coming in. A payment counts once, whether a callback, a check or the shop tells us of it."""

import secrets
from collections.abc import Collection

from webapp.orders import money, went_back
from webapp.orders.book import Book
from webapp.orders.model import Order, Payment, Refund, RefundKind, Source
from webapp.orders.records import PAYMENTS, REFUNDS
from webapp.orders.review import review
from webapp.payments import refund_news, reports, transaction_locks, unmatched
from webapp.payments.unmatched import Unmatched
from webapp.providers.protocol import Answer, Cause, Money, RefundNotice, RefundState
from webapp.store.sets import among, listed
from webapp.store.tables import orders as tables

_KNOWN = PAYMENTS.select.where(among(tables.payments.c.transaction_id, listed("keys"))).order_by(
    PAYMENTS.oldest_first
)
_AHEAD_OF_PAYMENT = REFUNDS.select.where(
    among(tables.refunds.c.payment_id, listed("keys")), tables.refunds.c.order_id.is_(None)
)
_DETAILS: dict[Cause | None, str] = {
    Cause.LAPSE: "the authorisation was released",
    Cause.CORRECTION: "the provider now gives a smaller total",
}


class Ledger:
    """One provider account's transactions, as far as a batch of news concerns them."""

    def __init__(self, book: Book, account: str, transaction_ids: Collection[str], *, shared: bool) -> None:
        self._book = book
        self._account = account
        self._shared = shared
        self._loaded = set(transaction_ids)
        self._owners: dict[str, Order] = {}
        self._reported: dict[str, list[Order]] = {}  # by the shop, which named no account
        self._unmatched: dict[str, Unmatched] = {}
        self._early_refunds: list[Refund] = []
        if transaction_ids:
            self._load(transaction_ids)

    def _load(self, transaction_ids: Collection[str]) -> None:
        book = self._book
        transaction_locks.for_news(book.tx, transaction_ids)
        for entry in unmatched.lock_by_transaction(book, transaction_ids):
            if entry.payment.account == self._account:
                self._unmatched[entry.payment.transaction_id] = entry
        found = PAYMENTS.load(book.tx, _KNOWN, keys=transaction_ids)
        known = [payment for payment in found if payment.account == self._account or payment.awaits_provider]
        orders = book.lock(payment.order_id for payment in known if payment.order_id)
        for payment in known:
            if payment.order_id and payment.account:
                self._owners[payment.transaction_id] = orders[payment.order_id]
            elif payment.order_id:
                self._reported.setdefault(payment.transaction_id, []).append(orders[payment.order_id])
        payment_ids = map(self._payment_id, set(transaction_ids) - self._unmatched.keys())
        self._early_refunds = REFUNDS.load(book.tx, _AHEAD_OF_PAYMENT, keys=payment_ids)
        book.track_records(self._early_refunds)
        if self._early_refunds:
            self._adopt_overlooked_refunds()

    def _adopt_overlooked_refunds(self) -> None:
        """Two instances may store a payment and its refund at the same moment, each blind to the other."""
        for transaction_id, order in self._owners.items():
            _, payment, _ = self._find(transaction_id)
            if payment and self._refunds_ahead_of(payment):
                for refund in self._refunds_ahead_of(payment):
                    refund_news.adopt(self._book, order, payment, refund)
                review(self._book, order)

    def owner(self, transaction_id: str) -> Order | None:
        return self._owners.get(transaction_id)

    def payment(self, transaction_id: str) -> Payment | None:
        return self._find(transaction_id)[1]

    def receive(self, order: Order | None, answer: Answer, paid: Money, source: Source) -> None:
        reporters = self._reported.pop(paid.transaction_id, [])
        if paid.transaction_id not in self._owners:
            self._enter(order or next(iter(reporters), None), answer.reference, paid, source)
        for reporter in reporters:
            self._withdraw_report(reporter, paid.transaction_id)
        self._update(answer, paid)
        for notice in answer.refunds:
            self.hear_refund(notice)
        if answer.captured:
            self._release_uncaptured(paid)
        if answer.refunded_total:
            self.hear_refunded_total(paid.transaction_id, answer.refunded_total, _cause(answer))

    def _update(self, answer: Answer, paid: Money) -> None:
        order, payment, known = self._find(paid.transaction_id)
        if payment is None or payment.currency != paid.currency:
            return
        if paid.adjustment:  # a checkout's payment may have been heard of first, without its checkout
            payment.subtotal, payment.adjustment = paid.subtotal, paid.adjustment
        # News of an authorisation can come after that of a smaller capture.
        if paid.amount > payment.amount and not answer.authorised:
            self._raise(order, payment, paid.amount)
        is_news = payment.unsized_refund is None and not went_back.has_known_refund(payment, known)
        if answer.unsized_refund and is_news:
            payment.unsized_refund = True
            if order:
                refund_news.announce_change(self._book, order, payment, "refunded", payment.amount)

    def _raise(self, order: Order | None, payment: Payment, total: int) -> None:
        payment.amount = total
        if order:
            refund_news.announce_change(self._book, order, payment, "raised", total)
        elif case := (entry := self._unmatched[payment.transaction_id]).case:
            # Whoever ended its case decided about a smaller sum.
            case.amount, case.ended_at = entry.left, None
            payment.dismissed_at = None

    def hear_smaller_total(self, answer: Answer, paid: Money) -> None:
        """The payment keeps its amount, so that old news of that changes nothing."""
        if payment := self.payment(paid.transaction_id):
            gone = payment.amount - paid.amount + (answer.refunded_total or 0)
            self.hear_refunded_total(paid.transaction_id, gone, Cause.CORRECTION)

    def _enter(self, order: Order | None, reference: str, paid: Money, source: Source) -> None:
        entry = self._unmatched.get(paid.transaction_id) or self._new_unmatched(reference, paid, source)
        if order:
            entry.payment.reference = reference
            unmatched.attach(self._book, entry, order)
            self._owners[paid.transaction_id] = order

    def _withdraw_report(self, order: Order, transaction_id: str) -> None:
        owner = self._owners[transaction_id]
        for payment in order.payments:
            if order is not owner and payment.awaits_provider and payment.transaction_id == transaction_id:
                reports.withdraw(self._book, order, payment, owner)
                review(self._book, order)

    def _release_uncaptured(self, paid: Money) -> None:
        _, payment, _ = self._find(paid.transaction_id)
        if payment and (rest := payment.amount - paid.amount) > 0:
            id, detail = f"{paid.transaction_id}/uncaptured", "this part was not captured"
            self.hear_refund(RefundNotice(paid.transaction_id, id, RefundState.SUCCEEDED, rest, detail))

    def _new_unmatched(self, reference: str, paid: Money, source: Source) -> Unmatched:
        now, id = self._book.now, self._payment_id(paid.transaction_id)
        payment = Payment(
            id, None, self._account, paid.transaction_id, reference, paid.amount, paid.currency, source, now
        )
        payment.paid_at = paid.paid_at
        payment.dismissed_at = now if self._shared else None
        self._book.add(None, payment)
        self._book.findable.payment(payment)
        entry = self._unmatched[paid.transaction_id] = Unmatched(payment, self._refunds_ahead_of(payment))
        return entry

    def _refunds_ahead_of(self, payment: Payment) -> list[Refund]:
        id = self._payment_id(payment.transaction_id)
        early = [refund for refund in self._early_refunds if refund.payment_id == id]
        for refund in early:
            refund.currency = payment.currency
        return early

    def hear_refund(self, notice: RefundNotice) -> None:
        order, payment, known = self._find(notice.transaction_id)
        payment_id, currency = (
            (payment.id, payment.currency) if payment else (self._payment_id(notice.transaction_id), "")
        )
        refund_news.hear(self._book, order, known, self._account, payment_id, currency, notice)
        entry = None if order else self._unmatched.get(notice.transaction_id)
        if entry and entry.case and entry.case.ended_at is None:
            entry.case.amount = entry.left

    def hear_refunded_total(self, transaction_id: str, total: int, cause: Cause | None = None) -> None:
        """Whatever exceeds the refunds that we know of was made at the provider."""
        _, payment, known = self._find(transaction_id)
        known = [refund for refund in known if _is_in_providers_total(refund, cause)]
        if payment and (more := money.unrefunded(payment, known) - max(payment.amount - total, 0)) > 0:
            id, detail = secrets.token_hex(16), _DETAILS.get(cause)
            self.hear_refund(RefundNotice(transaction_id, id, RefundState.SUCCEEDED, more, detail, cause))

    def hear_all_returned(self, transaction_id: str, answer: Answer) -> None:
        _, payment, _ = self._find(transaction_id)
        if payment:
            self.hear_refunded_total(transaction_id, payment.amount, _cause(answer))

    def _find(self, transaction_id: str) -> tuple[Order | None, Payment | None, list[Refund]]:
        owner = self._owners.get(transaction_id)
        others = () if transaction_id in self._loaded else self._book.orders.values()
        for order in [owner] if owner else others:
            for payment in order.payments:
                if (payment.account, payment.transaction_id) == (self._account, transaction_id):
                    return order, payment, order.refunds
        if entry := self._unmatched.get(transaction_id):
            return None, entry.payment, entry.refunds
        return None, None, self._early_refunds

    def _payment_id(self, transaction_id: str) -> str:
        return f"{self._account}:{transaction_id}"


def _is_in_providers_total(refund: Refund, cause: Cause | None) -> bool:
    if refund.kind == RefundKind.ELSEWHERE:
        # One that was ever sent is ours, which a person saw paid. After a lapse or a correction, the rest
        # are held against what is left of the payment.
        return refund.tried_at is not None or cause is not None
    return refund.kind not in (RefundKind.SHOP, RefundKind.MOVED) and refund.cause != Cause.DISPUTE


def _cause(answer: Answer) -> Cause | None:
    return Cause.LAPSE if answer.released else None
