"""People who sign in to the console. There is always an admin left."""

import unicodedata
from typing import NamedTuple

import gevent
from sqlalchemy import delete, insert, or_, select, update
from werkzeug.security import generate_password_hash

from webapp.access import audit, sessions
from webapp.access.names import clean_name
from webapp.access.roles import Role
from webapp.clock import Instant
from webapp.orders.model import Actor
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.tables.access import users

SHORTEST_PASSWORD = 8
LONGEST_PASSWORD = 1024


class Member(NamedTuple):
    id: int
    name: str
    login: str
    role: str
    created_at: Instant


_MEMBERS = select(*(users.c[name] for name in Member._fields))


def login_of(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def hash_password(password: str) -> str:
    """Slow on purpose, so it runs on a thread, and before any transaction."""
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise Refusal("bad_password", f"password: use {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.")
    return str(gevent.get_hub().threadpool.apply(generate_password_hash, (password,)))


def add(tx: Transaction, actor: Actor, name: str, role: Role, password_hash: str) -> None:
    name = clean_name(name)
    if tx.execute(select(users.c.id).where(users.c.login == login_of(name))).first():
        raise Refusal("name_taken", f"There is already a person named {name}.", name=name)
    person = {"name": name, "login": login_of(name), "role": role, "password_hash": password_hash}
    tx.execute(insert(users).values(**person, created_at=tx.now))
    audit.record(tx, actor, "user.added", name=name, role=role)


def set_password(
    tx: Transaction, actor: Actor, name: str, password_hash: str, kept_session: str = ""
) -> None:
    """Signs the person out everywhere else."""
    user_id = id_of(tx, name)
    tx.execute(update(users).where(users.c.id == user_id).values(password_hash=password_hash))
    sessions.end_all(tx, user_id, but=kept_session)
    audit.record(tx, actor, "user.password_set", name=clean_name(name))


def id_of(tx: Transaction, name: str) -> int:
    found: int | None = tx.execute(select(users.c.id).where(users.c.login == login_of(name))).scalar()
    if found is None:
        raise _nobody_named(name)
    return found


def everyone(tx: Transaction) -> list[Member]:
    return [Member(*row) for row in tx.execute(_MEMBERS.order_by(users.c.login))]


def set_role(tx: Transaction, actor: Actor, name: str, role: Role) -> None:
    member = _lock(tx, name, stays_admin=role == Role.ADMIN)
    if member.role != role:
        tx.execute(update(users).where(users.c.id == member.id).values(role=role))
        audit.record(tx, actor, "user.role_set", name=member.name, role=role, previous=member.role)


def remove(tx: Transaction, actor: Actor, name: str) -> None:
    member = _lock(tx, name, stays_admin=False)
    tx.execute(delete(users).where(users.c.id == member.id))
    audit.record(tx, actor, "user.removed", name=member.name, role=member.role)


def _lock(tx: Transaction, name: str, *, stays_admin: bool) -> Member:
    """Locks the admins too, so that two of them cannot remove each other at once."""
    login = login_of(name := clean_name(name))
    concerned = _MEMBERS.where(or_(users.c.login == login, users.c.role == Role.ADMIN))
    members = {
        row.login: Member(*row) for row in tx.execute(concerned.order_by(users.c.id).with_for_update())
    }
    if (member := members.get(login)) is None:
        raise _nobody_named(name)
    if member.role == Role.ADMIN and len(members) == 1 and not stays_admin:
        message = f"{member.name} is the last admin. Make someone else an admin first."
        raise Refusal("last_admin", message, name=member.name)
    return member


def _nobody_named(name: str) -> Refusal:
    return Refusal("not_found", f"There is no person named {clean_name(name)}.")
