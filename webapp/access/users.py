"""People who sign in to the console. There is always an admin left."""

import unicodedata
from typing import NamedTuple

import gevent
from sqlalchemy import delete, insert, or_, select, update
from werkzeug.security import generate_password_hash

from webapp.access import audit, sessions
from webapp.access.keys import digest
from webapp.access.names import clean_name
from webapp.access.roles import Role
from webapp.clock import Instant
from webapp.orders.model import Actor
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.tables.access import users
from webapp.store.tables.orders import cases
from webapp.store.tables.sessions import password_tries

SHORTEST_PASSWORD = 8
LONGEST_PASSWORD = 1024
NO_PASSWORD = "!"  # not a hash, so no password matches it


class Member(NamedTuple):
    id: int
    name: str
    login: str
    role: str
    created_at: Instant
    two_step: bool
    single_sign_on: bool


_MEMBERS = select(
    *(users.c[name] for name in Member._fields[:-2]),
    users.c.totp_secret.is_not(None),
    users.c.sso_identity.is_not(None),
)


def login_of(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def hash_password(password: str) -> str:
    """Slow on purpose, so it runs on a thread, and before any transaction."""
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise Refusal("bad_password", f"password: use {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.")
    return str(gevent.get_hub().threadpool.apply(generate_password_hash, (password,)))


def add(
    tx: Transaction, actor: Actor, name: str, role: Role, password_hash: str, sso_identity: str | None = None
) -> str:
    name = clean_name(name)
    if find(tx, name):
        raise Refusal("name_taken", f"There is already a person named {name}.", name=name)
    person = {"name": name, "login": login_of(name), "role": role, "password_hash": password_hash}
    tx.execute(insert(users).values(**person, sso_identity=sso_identity, created_at=tx.now))
    audit.record(tx, actor, "user.added", name=name, role=role)
    return name


def set_password(
    tx: Transaction, actor: Actor, name: str, password_hash: str, kept_session: str = ""
) -> None:
    """Signs the person out everywhere else, and lets them in at once if they were locked out."""
    member = with_a_password(tx, name)
    fresh = {"password_hash": password_hash, "wrong_codes": None}
    tx.execute(update(users).where(users.c.id == member.id).values(fresh))
    tx.execute(delete(password_tries).where(password_tries.c.login_digest == digest(member.login)))
    sessions.end_all(tx, member.id, but=kept_session)
    audit.record(tx, actor, "user.password_set", name=member.name)


def find(tx: Transaction, name: str) -> Member | None:
    login = login_of(name)
    row = tx.execute(_MEMBERS.where(users.c.login == login)).first() if login.isprintable() else None
    return Member(*row) if row else None


def with_a_password(tx: Transaction, name: str) -> Member:
    """A password would let someone of the provider's in after it has shut them out."""
    if (member := find(tx, name)) is None:
        raise _nobody_named(name)
    if member.single_sign_on:
        raise _managed_elsewhere(member)
    return member


def id_of(tx: Transaction, name: str) -> int:
    if (member := find(tx, name)) is None:
        raise _nobody_named(name)
    return member.id


def everyone(tx: Transaction) -> list[Member]:
    return [Member(*row) for row in tx.execute(_MEMBERS.order_by(users.c.login))]


def set_role(tx: Transaction, actor: Actor, name: str, role: Role) -> None:
    member = _lock(tx, name, stays_admin=role == Role.ADMIN)
    if member.single_sign_on:
        raise _managed_elsewhere(member)
    if member.role != role:
        tx.execute(update(users).where(users.c.id == member.id).values(role=role))
        audit.record(tx, actor, "user.role_set", name=member.name, role=role, previous=member.role)


def remove(tx: Transaction, actor: Actor, name: str) -> None:
    member = _lock(tx, name, stays_admin=False)
    tx.execute(delete(users).where(users.c.id == member.id))
    tx.execute(update(cases).where(cases.c.owner == member.name).values(owner=None))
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


def _managed_elsewhere(member: Member) -> Refusal:
    message = f"{member.name} uses single sign-on. Change this at the provider."
    return Refusal("managed_elsewhere", message, name=member.name)


def _nobody_named(name: str) -> Refusal:
    return Refusal("not_found", f"There is no person named {clean_name(name)}.")
