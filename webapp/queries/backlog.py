"""Orders that are due to close, and wait their turn to call a provider or the shop."""

from typing import Any, Literal, NamedTuple

from sqlalchemy import Select, func, or_, select

from webapp.clock import Duration, Instant
from webapp.orders.model import Priority
from webapp.store.database import Transaction
from webapp.store.tables.orders import attempts, questions

SAMPLE = 100


class Backlog(NamedTuple):
    account: str | None  # None for the shop
    orders: int  # one with two live attempts at the account counts twice
    limit: Literal["rate", "pool"]
    value: float  # of that setting
    waited: Duration  # by the first in the queue
    remaining: Duration

    @property
    def duration(self) -> Duration:
        return self.waited + self.remaining

    @property
    def setting(self) -> str:
        return f"providers.{self.account}.{self.limit}" if self.account else f"shop.{self.limit}"

    @property
    def value_text(self) -> str:
        return f"{self.value:.10g}"


def exceeds(tx: Transaction, account: str | None, calls: int) -> bool:
    """No account means the shop."""
    return tx.execute(_waiting(tx, account).offset(calls).limit(1)).first() is not None


def waiting_since(tx: Transaction, account: str | None) -> Instant | None:
    """Of the first whose call has not begun."""
    table = attempts if account else questions
    unleased = or_(table.c.leased_until.is_(None), table.c.leased_until <= tx.now)
    return tx.execute(_waiting(tx, account).where(unleased).order_by(table.c.due_at).limit(1)).scalar()


def size(tx: Transaction, account: str | None) -> int:
    """Counted in the index alone."""
    return int(tx.execute(_waiting(tx, account).with_only_columns(func.count())).scalar_one())


def last_attempts(tx: Transaction, account: str) -> list[tuple[str, str, str]]:
    """The next call, state and reference of those at the back."""
    rows = _waiting(tx, account).with_only_columns(
        attempts.c.next_call, attempts.c.state, attempts.c.reference
    )
    found = tx.execute(rows.order_by(attempts.c.due_at.desc()).limit(SAMPLE))
    return [(call, state, reference) for call, state, reference in found]


def _waiting(tx: Transaction, account: str | None) -> Select[*tuple[Any, ...]]:
    table, mine = (attempts, [attempts.c.account == account]) if account else (questions, [])
    return select(table.c.due_at).where(
        *mine, table.c.priority == Priority.DEADLINE, table.c.due_at <= tx.now
    )
