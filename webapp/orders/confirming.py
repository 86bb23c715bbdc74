"""The check before confirming. Money can go back without a word, so its provider is asked once more."""

from sqlalchemy import bindparam, select

from webapp.clock import Instant
from webapp.orders import money
from webapp.orders.book import Book
from webapp.orders.model import Attempt, Order, Source, Status
from webapp.orders.reasons import Reason
from webapp.providers.protocol import State
from webapp.store.tables.orders import attempts

_TAKEN = select(attempts.c.id).where(
    attempts.c.account == bindparam("account"), attempts.c.reference == bindparam("reference")
)


def check_at(order: Order) -> Instant | None:
    """When the timer's check begins. An answer from before a hold, or any other case, is too old."""
    if order.status != Status.PAID or order.paid_at is None:
        return None
    others = [case for case in order.cases if case.reason != Reason.PROVIDER_UNREACHABLE]
    if any(case.ended_at is None for case in others):
        return None
    return max([order.paid_at + order.confirm_after, *(case.ended_at or 0 for case in others)])


def awaited(order: Order, now: Instant) -> list[Attempt]:
    """Those that the timer is waiting to hear about."""
    since = check_at(order)
    return [] if since is None or since > now else unchecked(order, since)


def unchecked(order: Order, since: Instant) -> list[Attempt]:
    held = _held(order)
    return [a for a in order.attempts if (a.account, a.reference) in held and (a.answered_at or 0) < since]


def add_missing_attempts(book: Book, order: Order) -> None:
    """Money can come by a callback alone, and a provider is asked only about an attempt."""
    now = book.now
    for account, reference in sorted(_held(order) - {(a.account, a.reference) for a in order.attempts}):
        if not book.tx.execute(_TAKEN, {"account": account, "reference": reference}).first():
            paid = Attempt(None, order.id, account, reference, now, now, now, state=State.PAID, found=True)
            book.add(order, paid)


def _held(order: Order) -> set[tuple[str, str]]:
    """The account and reference of each payment that the order counts on a provider's word."""
    return {
        (each.account, each.reference)
        for each in order.payments
        if each.account and each.source in (Source.CALLBACK, Source.CHECK)
        if money.unrefunded(each, order.refunds)
    }
