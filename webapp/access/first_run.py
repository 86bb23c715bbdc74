"""What a new database is given once: the session secret, and a link that creates the first admin."""

from hmac import compare_digest
from secrets import token_urlsafe

from sqlalchemy import delete, insert, select

from webapp.access import users
from webapp.access.roles import Role
from webapp.orders.model import Actor
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.tables import access as tables

_INVITATION = "first_admin"


def session_secret(tx: Transaction) -> str:
    return _generated_once(tx, "session")


def invitation_path(tx: Transaction) -> str | None:
    """None once there is a person."""
    return None if has_people(tx) else f"/setup?token={_generated_once(tx, _INVITATION)}"


def has_people(tx: Transaction) -> bool:
    """Staff who come by single sign-on before any admin leave the link working."""
    counted = tables.users.c.sso_identity.is_(None) | (tables.users.c.role == Role.ADMIN)
    return tx.execute(select(tables.users.c.id).where(counted).limit(1)).first() is not None


def check_invitation(tx: Transaction, token: str) -> None:
    stored = _stored(tx, _INVITATION)
    if has_people(tx) or not stored or not compare_digest(stored.encode(), token.encode()):
        raise _spent()


def add_first_admin(tx: Transaction, token: str, name: str, password_hash: str) -> None:
    check_invitation(tx, token)
    if not tx.execute(delete(tables.secrets).where(tables.secrets.c.name == _INVITATION)).rowcount:
        raise _spent()
    users.add(tx, Actor("system:setup"), name, Role.ADMIN, password_hash)


def _spent() -> Refusal:
    return Refusal("link_spent", "This link is wrong, or has been used.")


def _stored(tx: Transaction, name: str) -> str | None:
    return tx.execute(select(tables.secrets.c.value).where(tables.secrets.c.name == name)).scalar()


def _generated_once(tx: Transaction, name: str) -> str:
    if (value := _stored(tx, name)) is None:
        value = token_urlsafe(32)
        tx.execute(insert(tables.secrets).values(name=name, value=value))
    return value
