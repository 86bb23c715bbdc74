"""Money that belongs to no order yet. It waits five minutes for its order, and then for a person."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, exists, or_, select

from webapp.clock import MINUTE
from webapp.orders import money
from webapp.orders.book import Book
from webapp.orders.model import Case, Order, Payment, Refund, Source
from webapp.orders.reasons import Reason
from webapp.orders.records import CASES, PAYMENTS, REFUNDS
from webapp.orders.review import review
from webapp.payments import refund_news, refunds, stand_ins
from webapp.providers.protocol import State
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.orders import attempts, awaits_a_match, cases, is_unmatched, orders, payments

WAIT_FOR_A_MATCH = 5 * MINUTE


@dataclass(slots=True)
class Unmatched:
    payment: Payment
    refunds: list[Refund] = field(default_factory=list)
    case: Case | None = None

    @property
    def left(self) -> int:
        """What has not gone back."""
        return money.unrefunded(self.payment, self.refunds)


def _locking(condition: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    return (
        PAYMENTS.select.where(is_unmatched, condition).order_by(payments.c.id).with_for_update(key_share=True)
    )


_BY_ID = _locking(among(payments.c.id, listed("keys")))
_BY_REFERENCE = _locking(among(payments.c.reference, listed("keys")))
_BY_TRANSACTION = _locking(among(payments.c.transaction_id, listed("keys")))
_ITS_ORDER = (
    select(attempts.c.order_id)
    .where(attempts.c.account == payments.c.account, attempts.c.reference == payments.c.reference)
    .scalar_subquery(),
    select(orders.c.id).where(orders.c.number == payments.c.reference).scalar_subquery(),
)
_NEEDING_ATTENTION = (
    select(payments.c.id, *_ITS_ORDER)
    .where(awaits_a_match, ~exists().where(cases.c.payment_id == payments.c.id))
    .where(or_(payments.c.received_at <= bindparam("before"), *(id.is_not(None) for id in _ITS_ORDER)))
    .limit(500)
)


def lock_by_transaction(book: Book, transaction_ids: Iterable[str]) -> list[Unmatched]:
    return _lock(book, _BY_TRANSACTION, transaction_ids)


def lock_case(book: Book, case_id: int) -> Unmatched:
    payment_ids = book.tx.execute(select(cases.c.payment_id).where(cases.c.id == case_id)).scalars().all()
    if not any(payment_ids):
        raise Refusal("not_found", "There is no such case of unmatched money.")
    for entry in _lock(book, _BY_ID, payment_ids):
        if entry.payment.dismissed_at is None:
            return entry
    raise Refusal("case_ended", "This case has already ended.")


def _lock(book: Book, statement: Select[*tuple[Any, ...]], keys: Iterable[str]) -> list[Unmatched]:
    by_payment = {payment.id: Unmatched(payment) for payment in PAYMENTS.load(book.tx, statement, keys=keys)}
    if by_payment:
        for refund in REFUNDS.load(
            book.tx, REFUNDS.select.where(among(REFUNDS.table.c.payment_id, by_payment))
        ):
            by_payment[refund.payment_id].refunds.append(refund)
        for case in CASES.load(book.tx, CASES.select.where(among(cases.c.payment_id, by_payment))):
            by_payment[str(case.payment_id)].case = case
    for entry in by_payment.values():
        book.track_records([entry.payment, *entry.refunds, *filter(None, [entry.case])])
    return list(by_payment.values())


def collect(book: Book, candidates: Iterable[Order]) -> None:
    """Give these orders the money that arrived ahead of them or of their attempts."""
    by_reference: dict[tuple[str | None, str], Order] = {}
    for order in candidates:
        by_reference[None, order.number] = order
        for each in order.attempts:
            by_reference[each.account, each.reference] = order
    for entry in _lock(book, _BY_REFERENCE, {reference for _, reference in by_reference}):
        account, reference = entry.payment.account, entry.payment.reference
        if owner := by_reference.get((account, reference)) or by_reference.get((None, reference)):
            attach(book, entry, owner)


def attach(book: Book, entry: Unmatched, order: Order, **details: Any) -> None:
    payment = entry.payment
    replaced = stand_ins.replace(book, order, payment)
    reports = [each for each in replaced if each.source == Source.REPORT]
    payment.order_id, payment.dismissed_at = order.id, None
    for attempt in order.attempts:
        if (attempt.account, attempt.reference) == (payment.account, payment.reference):
            attempt.state, attempt.found, attempt.closed_unseen = State.PAID, True, False
            if payment.received_at < book.now:
                attempt.requery_at = book.now  # its news may have overtaken that of its release
    if entry.case:
        entry.case.ended_at = entry.case.ended_at or book.now
    order.payments.append(payment)
    order.has_related_rows = True
    book.findable.ids(order, payment.account, payment.transaction_id, payment.reference)
    as_reported = [(each.amount, each.currency) for each in reports] == [(payment.amount, payment.currency)]
    order.version += bool(payment.unclear or not as_reported)
    if reports and not as_reported:
        order.withdraw_acceptance(book.now)  # it was of a sum that never came
    for report in reports:
        record_match(book, order, payment, report.reference, **details)
    if replaced and not reports:
        unclear = any(each.unclear for each in replaced) or None
        book.record(order, "payment.matched", **describe(payment), unclear=unclear, **details)
    elif not reports:
        book.record(order, "payment.received", **describe(payment), **details)
    for refund in entry.refunds:
        refund_news.adopt(book, order, payment, refund)


def record_match(book: Book, order: Order, payment: Payment, reported_as: str, **details: Any) -> None:
    facts = {"reported_as": reported_as, "unclear": payment.unclear or None}
    book.record(order, "payment.matched", **describe(payment), **facts, **details)


def settle_elsewhere(book: Book, entry: Unmatched, reference: str) -> None:
    """It counts as returned, so that it cannot pay an order that turns up later."""
    if amount := entry.left:
        refunds.returned_elsewhere(book, None, entry.payment, amount, reference)
    dismiss(book, entry, "payment.settled_elsewhere", settlement=reference)


def dismiss(book: Book, entry: Unmatched, event: str, **details: Any) -> None:
    entry.payment.dismissed_at = book.now
    if entry.case:
        entry.case.ended_at = book.now
    book.record(None, event, **describe(entry.payment), **details)


def describe(payment: Payment) -> dict[str, Any]:
    return {
        "provider": payment.account,
        "reference": payment.reference,
        "transaction_id": payment.transaction_id,
        "amount": payment.amount,
        "currency": payment.currency,
        "source": payment.source,
    }


def needing_attention(tx: Transaction) -> dict[str, int | None]:
    """Payment ids, each with its order where a callback and that order were committed at the same moment."""
    rows = tx.execute(_NEEDING_ATTENTION, {"before": tx.now - WAIT_FOR_A_MATCH})
    return {payment_id: by_attempt or by_number for payment_id, by_attempt, by_number in rows}


def attend(book: Book, order_ids: dict[str, int | None]) -> None:
    owners = book.lock(filter(None, order_ids.values()))
    for entry in _lock(book, _BY_ID, order_ids):
        payment = entry.payment
        if owner := owners.get(order_ids[payment.id] or 0):
            attach(book, entry, owner)
            review(book, owner)
        elif entry.case is None:
            reason = Reason.UNMATCHED_PAYMENT
            case = Case(None, None, reason, entry.left, payment.currency, book.now, payment_id=payment.id)
            book.add(None, case)
            book.record(None, "payment.unmatched", **describe(payment))
