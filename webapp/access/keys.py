"""API keys. They are long and random, so a fast hash is enough to store them by."""

import hashlib
import secrets
from typing import NamedTuple

from sqlalchemy import insert, select

from webapp.access import audit
from webapp.access.names import clean_name
from webapp.access.roles import Role
from webapp.orders.model import Actor
from webapp.store.database import Transaction
from webapp.store.tables.access import api_keys


class Caller(NamedTuple):
    actor: Actor
    role: Role


def add(tx: Transaction, actor: Actor, name: str, role: Role) -> str:
    name, key = clean_name(name), f"owk_{secrets.token_hex(24)}"
    tx.execute(
        insert(api_keys).values(name=name, role=role, digest=digest(key), hint=key[-4:], created_at=tx.now)
    )
    audit.record(tx, actor, "key.added", name=name, role=role)
    return key


def identify(tx: Transaction, key: str) -> Caller | None:
    live = select(api_keys.c.name, api_keys.c.role).where(api_keys.c.revoked_at.is_(None))
    row = tx.execute(live.where(api_keys.c.digest == digest(key))).first()
    return Caller(Actor(f"key:{row.name}"), Role(row.role)) if row else None


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
