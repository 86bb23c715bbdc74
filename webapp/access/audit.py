from sqlalchemy import insert

from webapp.orders.model import Actor
from webapp.store.database import Transaction
from webapp.store.tables.access import audit_log


def record(tx: Transaction, actor: Actor, action: str, **details: object) -> None:
    tx.execute(insert(audit_log).values(at=tx.now, actor=actor, action=action, details=details or None))
