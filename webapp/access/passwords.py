"""Checking a password, no more often than guessing is allowed."""

from functools import cache
from ipaddress import IPv6Address, ip_address, ip_network
from typing import NamedTuple

import gevent
from gevent.lock import BoundedSemaphore
from sqlalchemy import delete, func, insert, select
from werkzeug.security import check_password_hash

from webapp.access.keys import digest
from webapp.access.users import NO_PASSWORD, hash_password, login_of
from webapp.clock import MINUTE
from webapp.refusals import Refusal
from webapp.store.database import Database, Transaction
from webapp.store.tables.access import users
from webapp.store.tables.sessions import password_tries as tries

WINDOW = 5 * MINUTE
TRIES_PER_ADDRESS = 50
TRIES_PER_NAME_AND_ADDRESS = 8
# Past this, each address gets one try at the name. So strangers slow each other, and its owner still gets in.
TRIES_PER_NAME = 20
# A hash takes a core and 32 MB while it runs.
_hashing = BoundedSemaphore(2)


class _Account(NamedTuple):
    id: int
    password_hash: str


def check(database: Database, name: str, password: str, address: str) -> int:
    """Return the person's id. A try is stored before it is judged, so guesses made at once all count."""
    login, network = login_of(name), _network_of(address)
    with _hashing:
        account = database.write(lambda tx: _admit(tx, login, network))
        stored = (
            account.password_hash if account and account.password_hash != NO_PASSWORD else _nobodys_hash()
        )
        matches = gevent.get_hub().threadpool.apply(check_password_hash, (stored, password))
        if not (account and matches and stored == account.password_hash):
            raise Refusal("wrong_password", "The name or the password is wrong.")
        forgiven = delete(tries).where(tries.c.login_digest == digest(login), tries.c.address == network)
        database.write(lambda tx: tx.execute(forgiven))
    return account.id


def stamp(tx: Transaction, user_id: int) -> str:
    """It changes with the password, and gives nothing of it away."""
    return digest(tx.execute(select(users.c.password_hash).where(users.c.id == user_id)).scalar() or "")


def _admit(tx: Transaction, login: str, network: str) -> _Account | None:
    tx.execute(delete(tries).where(tries.c.at <= tx.now - WINDOW))
    same_name, same_address = tries.c.login_digest == digest(login), tries.c.address == network
    counts = (func.count().filter(each) for each in (same_name, same_address, same_name & same_address))
    by_name, by_address, by_both = tx.execute(select(*counts).select_from(tries)).one()
    allowed = TRIES_PER_NAME_AND_ADDRESS if by_name < TRIES_PER_NAME else 1
    if by_address >= TRIES_PER_ADDRESS or by_both >= allowed:
        raise Refusal("throttled", "Too many wrong passwords. Try again in 5 minutes.")
    tx.execute(insert(tries).values(address=network, login_digest=digest(login), at=tx.now))
    if not login.isprintable():
        return None
    row = tx.execute(select(users.c.id, users.c.password_hash).where(users.c.login == login)).first()
    return _Account(*row) if row else None


def _network_of(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed, IPv6Address):
        return str(parsed.ipv4_mapped or ip_network((int(parsed), 64), strict=False))
    return address


@cache
def _nobodys_hash() -> str:
    """An unknown name takes as long to refuse as a known one."""
    return hash_password("nobody's password")
