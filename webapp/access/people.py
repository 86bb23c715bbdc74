"""Managing the people who sign in. There is always an admin left."""

from typing import NamedTuple

from sqlalchemy import delete, or_, select, update

from webapp.access import audit
from webapp.access.names import clean_name
from webapp.access.roles import Role
from webapp.access.users import login_of
from webapp.clock import Instant
from webapp.orders.model import Actor, Refusal
from webapp.store.database import Transaction
from webapp.store.tables.access import users


class Member(NamedTuple):
    id: int
    name: str
    login: str
    role: str
    created_at: Instant


_MEMBERS = select(*(users.c[name] for name in Member._fields))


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
        raise Refusal("not_found", f"There is no person named {name}.")
    if member.role == Role.ADMIN and len(members) == 1 and not stays_admin:
        message = f"{member.name} is the last admin. Make someone else an admin first."
        raise Refusal("last_admin", message, name=member.name)
    return member
