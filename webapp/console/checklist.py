"""What a new installation has still to set up."""

from typing import NamedTuple

from sqlalchemy import select

from webapp.access import keys
from webapp.access.roles import ROLE_FOR, Role
from webapp.clock import DAY
from webapp.store.database import Transaction
from webapp.store.tables.orders import orders
from webapp.web import services
from webapp.webhooks.endpoints import Endpoint

NEW_FOR = DAY  # after its first order


class Checklist(NamedTuple):
    has_key: bool
    asking: Endpoint | None
    accounts: list[str]
    has_order: bool


def unfinished(tx: Transaction, asking: Endpoint | None) -> Checklist | None:
    if services().watch.followed(tx):
        return None  # it needs no key and sends no order; /trial says what is left
    first_order_at = tx.execute(select(orders.c.created_at).order_by(orders.c.id).limit(1)).scalar()
    if first_order_at is not None and first_order_at < tx.now - NEW_FOR:
        return None
    has_key = keys.any_works(tx, [role for role in Role if role.may(ROLE_FOR["create"])])
    has_order = first_order_at is not None
    done = has_key and asking and has_order
    return None if done else Checklist(has_key, asking, list(services().accounts), has_order)
