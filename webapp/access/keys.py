"""API keys. They are long and random, so a fast hash is enough to store them by."""

import hashlib
import secrets
from typing import NamedTuple

from sqlalchemy import insert, select, update

from webapp.access import audit
from webapp.access.names import clean_name
from webapp.access.roles import Role
from webapp.clock import Instant
from webapp.orders.model import Actor, StaffKey
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.tables.access import api_keys


class Caller(NamedTuple):
    actor: Actor
    role: Role


class Key(NamedTuple):
    id: int
    name: str
    role: str
    hint: str
    created_at: Instant
    revoked_at: Instant | None
    last_used_at: Instant | None


def add(tx: Transaction, actor: Actor, name: str, role: Role) -> str:
    name, key = clean_name(name), f"owk_{secrets.token_hex(24)}"
    tx.execute(
        insert(api_keys).values(name=name, role=role, digest=digest(key), hint=key[-4:], created_at=tx.now)
    )
    audit.record(tx, actor, "key.added", name=name, role=role, hint=key[-4:])
    return key


def identify(tx: Transaction, key: str) -> Caller | None:
    live = select(api_keys.c.name, api_keys.c.role).where(api_keys.c.revoked_at.is_(None))
    row = tx.execute(live.where(api_keys.c.digest == digest(key))).first()
    if row is None:
        return None
    kind = Actor if row.role == Role.SHOP else StaffKey
    return Caller(kind(f"key:{row.name}"), Role(row.role))


def note_use(tx: Transaction, key: str) -> None:
    tx.execute(update(api_keys).where(api_keys.c.digest == digest(key)).values(last_used_at=tx.now))


def every_key(tx: Transaction) -> list[Key]:
    """Those that still work come first."""
    listed = select(*(api_keys.c[name] for name in Key._fields))
    return [
        Key(*row) for row in tx.execute(listed.order_by(api_keys.c.revoked_at.is_not(None), api_keys.c.id))
    ]


def any_works(tx: Transaction, roles: list[Role]) -> bool:
    live = select(api_keys.c.id).where(api_keys.c.revoked_at.is_(None), api_keys.c.role.in_(roles))
    return tx.execute(live.limit(1)).first() is not None


def find(tx: Transaction, name_or_id: str) -> Key:
    """A working key. Two may share a name, as while one replaces the other."""
    wanted = clean_name(name_or_id)
    found = [key for key in every_key(tx) if not key.revoked_at and wanted in (key.name, str(key.id))]
    if not found:
        raise Refusal("not_found", f"No working key has the name or id {wanted}.")
    if len(found) > 1 and not wanted.isdecimal():
        ids = ", ".join(f"{key.id} (…{key.hint})" for key in found)
        raise Refusal("ambiguous", f"Several keys are named {wanted}. Give the id of one: {ids}.")
    return next((key for key in found if str(key.id) == wanted), found[0])


def revoke(tx: Transaction, actor: Actor, key_id: int) -> None:
    """Revoking a key again changes nothing."""
    working = update(api_keys).where(api_keys.c.id == key_id, api_keys.c.revoked_at.is_(None))
    revoked = working.values(revoked_at=tx.now).returning(api_keys.c.name, api_keys.c.role, api_keys.c.hint)
    for row in tx.execute(revoked).all():
        audit.record(tx, actor, "key.revoked", name=row.name, role=row.role, hint=row.hint)


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
