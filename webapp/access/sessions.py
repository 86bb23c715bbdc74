"""Who is signed in. Sessions are stored, so ending one takes effect at once on every instance."""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, delete, insert, select, update

from webapp.access.keys import digest
from webapp.access.roles import Role
from webapp.clock import DAY, Duration
from webapp.orders.model import Actor
from webapp.store.database import Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.access import users
from webapp.store.tables.sessions import sessions

LIFE = 7 * DAY
_PEOPLE = (
    select(sessions.c.digest, users.c.id, users.c.name, users.c.role, users.c.sso_identity.is_(None))
    .join_from(sessions, users, users.c.id == sessions.c.user_id)
    .where(among(sessions.c.digest, listed("digests")), sessions.c.expires_at > bindparam("now"))
)


class Person(NamedTuple):
    id: int
    name: str
    role: Role
    has_password: bool = True

    @property
    def actor(self) -> Actor:
        return Actor(f"user:{self.name}")


def begin(tx: Transaction, user_id: int, life: Duration = LIFE) -> str:
    token = secrets.token_urlsafe(32)
    tx.execute(delete(sessions).where(sessions.c.expires_at <= tx.now))
    tx.execute(insert(sessions).values(digest=digest(token), user_id=user_id, expires_at=tx.now + life))
    return token


def people(tx: Transaction, tokens: Iterable[str]) -> dict[str, Person]:
    """By token, for the sessions that still stand."""
    token_of = {digest(token): token for token in tokens}
    rows = tx.execute(_PEOPLE, {"digests": token_of, "now": tx.now})
    return {token_of[found]: Person(id, name, Role(role), local) for found, id, name, role, local in rows}


def renew(tx: Transaction, token: str) -> None:
    tx.execute(update(sessions).where(sessions.c.digest == digest(token)).values(expires_at=tx.now + LIFE))


def end(tx: Transaction, token: str) -> None:
    tx.execute(delete(sessions).where(sessions.c.digest == digest(token)))


def end_all(tx: Transaction, user_id: int, but: str = "") -> None:
    tx.execute(delete(sessions).where(sessions.c.user_id == user_id, sessions.c.digest != digest(but)))
