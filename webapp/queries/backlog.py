"""Orders that are due to close, and wait their turn to call a provider or the shop."""

from typing import Any

from sqlalchemy import Select, select

from webapp.orders.model import Priority
from webapp.store.database import Transaction
from webapp.store.tables.orders import attempts, questions


def exceeds(tx: Transaction, account: str | None, calls: int) -> bool:
    """No account means the shop."""
    return tx.execute(_waiting(tx, account).offset(calls).limit(1)).first() is not None


def _waiting(tx: Transaction, account: str | None) -> Select[*tuple[Any, ...]]:
    table, mine = (attempts, [attempts.c.account == account]) if account else (questions, [])
    return select(table.c.due_at).where(
        *mine, table.c.priority == Priority.DEADLINE, table.c.due_at <= tx.now
    )
