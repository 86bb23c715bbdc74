"""Registering and finding an order's payment attempts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, select

from webapp.clock import Duration, Instant
from webapp.orders import money
from webapp.orders.book import Book
from webapp.orders.model import Attempt, Order, Status
from webapp.providers.protocol import State
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.orders import attempts

MOST_ATTEMPTS = 100
_OWNERS = select(attempts.c.reference, attempts.c.order_id).where(
    attempts.c.account == bindparam("account"), among(attempts.c.reference, listed("references"))
)


@dataclass(frozen=True, slots=True)
class AccountPolicy:
    """What the rules need to know of a provider account."""

    name: str
    check_gaps: Sequence[Duration]
    longest_life: Duration
    shared: bool = False

    def gap_after(self, checks: int) -> Duration:
        return self.check_gaps[min(checks, len(self.check_gaps) - 1)]


@dataclass(frozen=True, slots=True)
class NewAttempt:
    account: AccountPolicy
    reference: str
    expires_at: Instant | None = None


def owners(tx: Transaction, account: str, references: Collection[str]) -> dict[str, int]:
    rows = tx.execute(_OWNERS, {"account": account, "references": references})
    return dict(rows.all())


def taken(new: NewAttempt) -> Refusal:
    return Refusal("reference_taken", f"Another order has the {new.account.name} reference {new.reference}.")


def find(order: Order, account: str, reference: str) -> Attempt | None:
    return next((a for a in order.attempts if (a.account, a.reference) == (account, reference)), None)


def is_spent(order: Order, attempt: Attempt) -> bool:
    """Closed at its provider, about to be, or paid and given back."""
    if attempt.state != State.PAID:
        return attempt.state == State.CLOSED or attempt.withdrawn_at is not None
    its = [
        each
        for each in order.payments
        if (each.account, each.reference) == (attempt.account, attempt.reference)
    ]
    return not any(money.unrefunded(payment, order.refunds) for payment in its)


def register(book: Book, order: Order, new: NewAttempt) -> Attempt:
    """An attempt that comes too late is stored all the same, so that it is closed at its provider."""
    if len(order.attempts) >= MOST_ATTEMPTS:
        raise Refusal("too_many_attempts", f"An order can have {MOST_ATTEMPTS} payment attempts at most.")
    account, now = new.account, book.now
    expires_at = new.expires_at or now + account.longest_life
    attempt = Attempt(
        None, order.id, account.name, new.reference, now, expires_at, now + account.gap_after(0)
    )
    if any((each.account, each.reference) == (account.name, new.reference) for each in order.payments):
        attempt.state, attempt.found = State.PAID, True  # its callback came first
    has_paid = attempt.state == State.PAID and order.status in (Status.PAID, Status.CONFIRMED)
    attempt.late = order.status != Status.PENDING and not has_paid
    book.add(order, attempt)
    book.findable.ids(order, account.name, new.reference)
    book.record(order, "attempt.registered", provider=account.name, reference=new.reference)
    return attempt
