"""The shop's URLs that receive events, and the changes that admins make to them."""

import base64
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import bindparam, insert, select, update

from webapp.access import audit
from webapp.access.names import clean_name
from webapp.clock import DAY, MINUTE, Duration, Instant
from webapp.orders.model import Actor
from webapp.queries.feed import NEWEST
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.sets import update_rows
from webapp.store.tables.webhooks import webhook_deliveries as deliveries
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
    name: str | None = None

    @property
    def origin(self) -> str:
        return addresses.origin(self.url)

    @property
    def label(self) -> str:
        return label(self.id, self.name, self.origin)

    def secrets_at(self, now: Instant) -> list[str]:
        overlapping = self.old_secret and now < (self.old_secret_until or 0)
        return [self.secret, self.old_secret or ""] if overlapping else [self.secret]

    def is_failing(self, now: Instant) -> bool:
        """For long enough that people should hear of it."""
        return self.disabled_at is not None or (self.failing_since or now) <= now - FAILING_AFTER


def label(id: int, name: str | None, origin: str) -> str:
    """What anyone may call it. No two have the same, even on one host."""
    return f"{name} ({origin})" if name else f"{origin} (#{id})"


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


def add(
    tx: Transaction, actor: Actor, url: str, types: Iterable[str] = (), ask: bool = False, name: str = ""
) -> Endpoint:
    """It gets the events from now on."""
    wanted = {
        "url": addresses.clean_url(url),
        "event_types": event_types.clean_filter(types),
        "name": _free_name(tx, name),
    }
    if len(in_use(tx)) >= MOST_ENDPOINTS:
        raise Refusal("too_many_endpoints", f"There can be {MOST_ENDPOINTS} webhook endpoints at most.")
    fresh = {"tag": secrets.token_hex(8), "secret": new_secret(), "created_at": tx.now, "failures": 0}
    statement = insert(table).values(**wanted, **fresh, queued_through=NEWEST.scalar_subquery())
    endpoint = Endpoint(*tx.execute(statement.returning(table)).one())
    note(tx, actor, "added", endpoint, event_types=endpoint.event_types)
    if ask:
        set_asking(tx, actor, endpoint.id, True)
    return get(tx, endpoint.id)


def edit(
    tx: Transaction,
    actor: Actor,
    id: int,
    url: str | None = None,
    types: Iterable[str] | None = None,
    name: str | None = None,
) -> None:
    """None leaves a thing as it is. The secret and the backlog stay."""
    before = get(tx, id, lock=True)
    wanted = {
        "url": before.url if url is None else addresses.clean_url(url),
        "event_types": before.event_types if types is None else event_types.clean_filter(types),
        "name": before.name if name is None else _free_name(tx, name, id),
    }
    changed = [key for key, value in wanted.items() if value != getattr(before, key)]
    if not changed:
        return
    tx.execute(update(table).where(table.c.id == id).values(wanted))
    if "url" in changed:
        _start_afresh(tx, id)
    note(tx, actor, "edited", get(tx, id), changed=changed, was=before.label)


def _start_afresh(tx: Transaction, id: int) -> None:
    """What the old address answered says nothing of the new one, so nothing waits out a back-off."""
    troubles = ("disabled_at", "failing_since", "last_error", "quiet_until", "probe_at")
    cleared = dict.fromkeys((*troubles, "leased_by", "leased_until"))
    tx.execute(update(table).where(table.c.id == id).values(**cleared, failures=0))
    backing_off = deliveries.c.endpoint_id == id, deliveries.c.due_at > tx.now
    tx.execute(update(deliveries).where(*backing_off).values(due_at=tx.now, first_tried_at=None))


def _free_name(tx: Transaction, typed: str, own_id: int = 0) -> str | None:
    if not typed.strip():
        return None
    name = clean_name(typed)
    for other in in_use(tx):
        if other.id != own_id and (other.name or "").casefold() == name.casefold():
            message = f"name: endpoint {other.id} has that name already."
            raise Refusal("endpoint_name_taken", message, endpoint=other.id)
    return name


def set_asking(tx: Transaction, actor: Actor, id: int, asks: bool) -> None:
    if bool(get(tx, id, lock=True).asks) == asks:
        return
    if asks and (other := asking(tx)):
        message = f"Endpoint {other.id}, {other.label}, gets the question already, and only one can."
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
    which = {"endpoint": endpoint.id, "name": endpoint.name, "origin": endpoint.origin}
    audit.record(tx, actor, f"webhook.{what}", **which, **details)


def _change(tx: Transaction, actor: Actor, id: int, what: str, **values: Any) -> None:
    note(tx, actor, what, get(tx, id, lock=True))
    tx.execute(update(table).where(table.c.id == id).values(values))


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
