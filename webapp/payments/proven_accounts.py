"""Accounts whose settings are known to be right, so that their "not found" means something."""

from sqlalchemy import select

from webapp.store.database import Transaction
from webapp.store.sets import insert_rows
from webapp.store.tables.operations import proven_accounts


def is_proven(tx: Transaction, identity: str) -> bool:
    known = select(proven_accounts).where(proven_accounts.c.identity == identity)
    return tx.execute(known).first() is not None


def prove(tx: Transaction, identity: str) -> None:
    insert_rows(tx, proven_accounts, [{"identity": identity}], skip_known=True)
