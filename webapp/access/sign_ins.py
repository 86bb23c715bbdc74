"""Sign-ins and failed ones in the audit log, within bounds, since anyone can cause a failure."""

from typing import Literal

from sqlalchemy import delete, select

from webapp.access import audit
from webapp.clock import DAY, HOUR
from webapp.orders.model import Actor
from webapp.store.database import Transaction
from webapp.store.tables.access import audit_log

Method = Literal["password", "code", "recovery_code", "single_sign_on"]

SIGNED_IN, FAILED, UNLISTED = "sign_in.succeeded", "sign_in.failed", "sign_in.unlisted"
MOST_PER_ADDRESS, MOST_FAILURES = 20, 100  # in an hour
KEEP_FAILURES = 90 * DAY
_SYSTEM = Actor("system:sign_in")


def succeeded(tx: Transaction, name: str, method: Method, address: str) -> None:
    actor = Actor(f"user:{name}")
    if _last_hour(tx, SIGNED_IN, actor).count(address) < MOST_PER_ADDRESS:
        audit.record(tx, actor, SIGNED_IN, method=method, address=address)


def failed(tx: Transaction, name: str | None, cause: str, address: str) -> None:
    """`cause` is a refusal's code. `name` is never just what was typed, which is often a password."""
    addresses = _last_hour(tx, FAILED, _SYSTEM)
    if len(addresses) < MOST_FAILURES and addresses.count(address) < MOST_PER_ADDRESS:
        old = audit_log.c.action.in_((FAILED, UNLISTED)), audit_log.c.at < tx.now - KEEP_FAILURES
        tx.execute(delete(audit_log).where(*old))
        audit.record(tx, _SYSTEM, FAILED, name=name, cause=cause, address=address)
    elif not _last_hour(tx, UNLISTED, _SYSTEM):
        audit.record(tx, _SYSTEM, UNLISTED, address=address)


def _last_hour(tx: Transaction, action: str, actor: Actor) -> list[str]:
    """The address of each entry."""
    recent = select(audit_log.c.details).where(
        audit_log.c.action == action,
        audit_log.c.at.between(tx.now - HOUR, tx.now),
        audit_log.c.actor == actor,
    )
    return [details["address"] for details in tx.execute(recent).scalars()]
