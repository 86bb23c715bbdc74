"""The shop's URLs that receive events, and the changes that admins make to them."""

import base64
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import bindparam, insert, select, update

from webapp.access import audit
from webapp.clock import DAY, MINUTE, Duration, Instant
from webapp.orders.model import Actor
from webapp.queries.feed import NEWEST
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.sets import update_rows
from webapp.store.tables.webhooks import webhook_endpoints as table
from webapp.webhooks import addresses, event_types

MOST_ENDPOINTS = 20
SECRET_OVERLAP = DAY
FAILING_AFTER = MINUTE

IN_USE = select(table).where(table.c.removed_at.is_(None)).order_by(table.c.id)
_ONE = IN_USE.where(table.c.id == bindparam("id"))
_ASKING = IN_USE.where(table.c.asks.is_not(None))
_LOCKED = _ONE.with_for_update()


@dataclass(slots=True)
class Endpoint:
    """The table's columns, in their order."""

    id: int
    url: str = field(repr=False)
    event_types: list[str]
    tag: str
    secret: str = field(repr=False)
    old_secret: str | None = field(repr=False)
    old_secret_until: Instant | None
    created_at: Instant
    disabled_at: Instant | None
    removed_at: Instant | None
    queued_through: int
    failing_since: Instant | None
    failures: int
    last_error: str | None
    quiet_until: Instant | None
    probe_at: Instant | None
    leased_by: str | None
    leased_until: Instant | None
    asks: bool | None  # it also gets the question before each close

    @property
    def origin(self) -> str:
        return addresses.origin(self.url)

    def secrets_at(self, now: Instant) -> list[str]:
        overlapping = self.old_secret and now < (self.old_secret_until or 0)
        return [self.secret, self.old_secret or ""] if overlapping else [self.secret]

    def is_failing(self, now: Instant) -> bool:
        """For long enough that people should hear of it."""
        return self.disabled_at is not None or (self.failing_since or now) <= now - FAILING_AFTER


def in_use(tx: Transaction) -> list[Endpoint]:
    return [Endpoint(*row) for row in tx.execute(IN_USE)]


def asking(tx: Transaction) -> Endpoint | None:
    row = tx.execute(_ASKING).first()
    return Endpoint(*row) if row else None


def get(tx: Transaction, id: int, *, lock: bool = False) -> Endpoint:
    """Whoever changes an endpoint's deliveries holds its lock."""
    if row := tx.execute(_LOCKED if lock else _ONE, {"id": id}).first():
        return Endpoint(*row)
    raise Refusal("not_found", f"There is no webhook endpoint {id}.")


def add(tx: Transaction, actor: Actor, url: str, types: Iterable[str] = (), ask: bool = False) -> Endpoint:
    """It gets the events from now on."""
    wanted = {"url": addresses.clean_url(url), "event_types": event_types.clean_filter(types)}
    if len(in_use(tx)) >= MOST_ENDPOINTS:
        raise Refusal("too_many_endpoints", f"There can be {MOST_ENDPOINTS} webhook endpoints at most.")
    fresh = {"tag": secrets.token_hex(8), "secret": new_secret(), "created_at": tx.now, "failures": 0}
    statement = insert(table).values(**wanted, **fresh, queued_through=NEWEST.scalar_subquery())
    endpoint = Endpoint(*tx.execute(statement.returning(table)).one())
    note(tx, actor, "added", endpoint, event_types=endpoint.event_types)
    if ask:
        set_asking(tx, actor, endpoint.id, True)
    return get(tx, endpoint.id)


def set_asking(tx: Transaction, actor: Actor, id: int, asks: bool) -> None:
    if bool(get(tx, id, lock=True).asks) == asks:
        return
    if asks and (other := asking(tx)):
        message = f"Endpoint {other.id} ({other.origin}) gets the question already, and only one can."
        raise Refusal("already_asking", message, endpoint=other.id)
    _change(tx, actor, id, "asking_started" if asks else "asking_stopped", asks=asks or None)


def remove(tx: Transaction, actor: Actor, id: int) -> None:
    """The row stays, without its secrets, until its deliveries have been pruned."""
    _change(tx, actor, id, "removed", removed_at=tx.now, url="", secret="", old_secret=None, asks=None)


def rotate(tx: Transaction, actor: Actor, id: int, overlap: Duration = SECRET_OVERLAP) -> str:
    """Return the new secret. During the overlap, deliveries are signed with the old one too."""
    secret = new_secret()
    old = {"old_secret": table.c.secret, "old_secret_until": tx.now + overlap}
    _change(tx, actor, id, "secret_rotated", secret=secret, **old)
    return secret


def enable(tx: Transaction, actor: Actor, id: int) -> None:
    _change(tx, actor, id, "enabled", disabled_at=None, quiet_until=None, probe_at=None)


def save(tx: Transaction, endpoint: Endpoint, *names: str) -> None:
    update_rows(tx, table, [{name: getattr(endpoint, name) for name in ("id", *names)}])


def note(tx: Transaction, actor: Actor, what: str, endpoint: Endpoint, **details: object) -> None:
    audit.record(tx, actor, f"webhook.{what}", endpoint=endpoint.id, origin=endpoint.origin, **details)


def _change(tx: Transaction, actor: Actor, id: int, what: str, **values: Any) -> None:
    note(tx, actor, what, get(tx, id, lock=True))
    tx.execute(update(table).where(table.c.id == id).values(values))


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
