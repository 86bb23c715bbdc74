"""The demo's people, API keys and asking endpoint. What a visitor removes is put back."""

from collections.abc import Iterable

from sqlalchemy import insert

from webapp.access import keys, users
from webapp.access.roles import PEOPLES_ROLES, Role
from webapp.orders.model import Actor
from webapp.store.database import Transaction
from webapp.store.tables.access import api_keys
from webapp.webhooks import endpoints

DEMO = Actor("system:demo")
SCRIPTED = Actor("user:Sam Sample")  # the colleague who acts in the history and in the scenes
NAMES = {role: f"Demo {role}" for role in PEOPLES_ROLES}
SHOP_NAME = "Paper Lantern"


def appoint(tx: Transaction) -> None:
    members = {member.login: member for member in users.everyone(tx)}
    for role in reversed(PEOPLES_ROLES):  # the admin first, since the last admin cannot be given another role
        member = members.get(users.login_of(NAMES[role]))
        if member is None:
            users.add(tx, DEMO, NAMES[role], role, users.NO_PASSWORD)
        elif member.role != role:
            users.set_role(tx, DEMO, member.name, role)


def new_shop_key(tx: Transaction) -> str:
    return keys.add(tx, DEMO, SHOP_NAME, Role.SHOP)


def ask_shop_at(tx: Transaction, url: str, event_types: Iterable[str]) -> str:
    """Return the endpoint's secret."""
    endpoint = next(iter(endpoints.in_use(tx)), None)  # nobody can add another
    endpoint = endpoint or endpoints.add(tx, DEMO, url, event_types, name=SHOP_NAME)
    endpoints.set_asking(tx, DEMO, endpoint.id, True)
    return endpoint.secret


def admit_key(tx: Transaction, key: str) -> None:
    """The key that the command printed, which has to work after every reset."""
    row = {"name": "Try the API", "role": Role.ADMIN, "digest": keys.digest(key), "hint": key[-4:]}
    tx.execute(insert(api_keys).values(**row, created_at=tx.now))
