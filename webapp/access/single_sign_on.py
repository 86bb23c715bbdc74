"""Who an OpenID Connect provider's claims are here, and in what role."""

from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator
from sqlalchemy import select, update

from webapp.access import audit, sessions, users
from webapp.access.names import LONGEST_NAME
from webapp.access.roles import PEOPLES_ROLES, Role
from webapp.clock import HOUR
from webapp.orders.model import Actor
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.tables.access import users as table

# Short, since the provider does not tell us when it shuts someone out.
SESSION_LIFE = 12 * HOUR
DISCOVERY = "/.well-known/openid-configuration"
_ACTOR = Actor("system:sign_in")


def _listed(given: object) -> object:
    return [each.strip() for each in given.split(",") if each.strip()] if isinstance(given, str) else given


class OidcSettings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", hide_input_in_errors=True, str_strip_whitespace=True, frozen=True
    )

    issuer: str
    client_id: str
    client_secret: str = Field(repr=False)
    scopes: str = "openid profile email"
    role_claim: str = "groups"
    roles: dict[Role, Annotated[tuple[str, ...], BeforeValidator(_listed)]] = {}

    @field_validator("issuer")
    @classmethod
    def _check_issuer(cls, text: str) -> str:
        url = urlsplit(text)
        on_this_host = url.scheme == "http" and url.hostname in ("localhost", "127.0.0.1", "::1")
        if not (on_this_host or (url.scheme == "https" and url.hostname)):
            raise ValueError("expected the provider's https:// address")
        return text.removesuffix(DISCOVERY).rstrip("/")

    @field_validator("scopes")
    @classmethod
    def _with_openid(cls, text: str) -> str:
        """Without it there is no ID token, and no nonce."""
        return " ".join(dict.fromkeys(["openid", *text.replace(",", " ").split()]))

    @field_validator("roles")
    @classmethod
    def _for_people(cls, roles: dict[Role, tuple[str, ...]]) -> dict[Role, tuple[str, ...]]:
        if roles.keys() - set(PEOPLES_ROLES):
            raise ValueError(f"a person's role is one of {', '.join(PEOPLES_ROLES)}")
        return roles


def role_of(settings: OidcSettings, claims: Mapping[str, Any]) -> Role | None:
    """The highest that the claim grants."""
    if settings.role_claim == "email" and claims.get("email_verified") not in (True, "true"):
        return None
    found = claim(claims, settings.role_claim)
    held = found if isinstance(found, list) else [found]
    granted = (role for role in PEOPLES_ROLES if any(value in held for value in settings.roles.get(role, ())))
    return max(granted, key=PEOPLES_ROLES.index, default=None)


def claim(claims: Mapping[str, Any], name: str) -> object:
    """A dot is part of a name such as `https://shop.example/roles`, or else leads into an object."""
    if name in claims:
        return claims[name]
    outer, _, inner = name.partition(".")
    return claim(claims[outer], inner) if isinstance(claims.get(outer), dict) else None


def name_of(claims: Mapping[str, Any]) -> str:
    given = next(claims[key] for key in ("preferred_username", "email", "name", "sub") if claims.get(key))
    return "".join(filter(str.isprintable, str(given)))[:LONGEST_NAME]


def admit(tx: Transaction, claims: Mapping[str, Any], role: Role) -> str:
    """Return the person's name here. They are known by issuer and subject: a name proves nothing."""
    known = tx.execute(select(table).where(table.c.sso_identity == _identity(claims))).first()
    if known is None:
        if users.find(tx, name := name_of(claims)):
            raise Refusal("name_is_anothers", f"Another account here is named {name}.", name=name)
        return users.add(tx, _ACTOR, name, role, users.NO_PASSWORD, _identity(claims))
    if known.role != role:  # even for the last admin, since the provider decides
        tx.execute(update(table).where(table.c.id == known.id).values(role=role))
        audit.record(tx, _ACTOR, "user.role_set", name=known.name, role=role, previous=known.role)
    return str(known.name)


def shut_out(tx: Transaction, claims: Mapping[str, Any]) -> None:
    """Someone who has lost every role loses the sessions that they still have."""
    for user_id in (
        tx.execute(select(table.c.id).where(table.c.sso_identity == _identity(claims))).scalars().all()
    ):
        sessions.end_all(tx, user_id)


def _identity(claims: Mapping[str, Any]) -> str:
    return f"{claims['iss']} {claims['sub']}"
