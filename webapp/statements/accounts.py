"""What is kept of each account: since when its money is our concern, and who is checking it now."""

from typing import Any

from sqlalchemy import func, select, update

from webapp.clock import MINUTE, SECOND, Instant
from webapp.store.database import Transaction
from webapp.store.sets import insert_rows
from webapp.store.tables.orders import payment_time, payments
from webapp.store.tables.statements import statement_accounts as table

LEASE = 45 * SECOND


class Busy(Exception):
    """Another instance is checking this account."""


def lock(tx: Transaction, account: str) -> Any:
    """Held by whatever changes the account's statements or their lines."""
    fresh = {"account": account, "first_seen_at": tx.now, "fetch_at": 0, "leased_until": 0}
    insert_rows(tx, table, [fresh], skip_known=True)
    return tx.execute(select(table).where(table.c.account == account).with_for_update()).one()


def save(tx: Transaction, account: str, **values: object) -> None:
    tx.execute(update(table).where(table.c.account == account).values(values))


def lease(tx: Transaction, account: str, instance: str) -> None:
    row = lock(tx, account)
    if row.checker != instance and row.leased_until > tx.now:
        raise Busy
    save(tx, account, checker=instance, leased_until=tx.now + LEASE)


def release(tx: Transaction, account: str, instance: str) -> None:
    tx.execute(
        update(table).where(table.c.account == account, table.c.checker == instance).values(leased_until=0)
    )


def read(tx: Transaction, account: str) -> Any:
    return tx.execute(select(table).where(table.c.account == account)).first()


def began_at(tx: Transaction, account: str) -> Instant:
    """When the account came into the settings, or its first payment here if that is earlier."""
    first_paid = tx.execute(select(func.min(payment_time)).where(payments.c.account == account)).scalar()
    row = read(tx, account)
    began: Instant = min(row.first_seen_at if row else tx.now, first_paid or tx.now)
    return began - MINUTE  # statements round their times down, some to the minute
