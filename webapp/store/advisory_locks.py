"""Locks on names, for what has no row to lock yet. SQLite has one writer, and needs none."""

from collections.abc import Iterable
from zlib import crc32

from sqlalchemy import text

from webapp.store.database import Transaction

_KEYS = 1024  # PostgreSQL's table of locks is small, so names share these


class AdvisoryLocks:
    """Each is held until its transaction ends."""

    def __init__(self, kind: int) -> None:
        self._alone = text(f"SELECT pg_advisory_xact_lock({kind}, CAST(:key AS integer))")
        keys = "unnest(CAST(:keys AS integer[])) key"
        self._shared = text(f"SELECT count(pg_advisory_xact_lock_shared({kind}, key)) FROM {keys}")

    def take_alone(self, tx: Transaction, name: str) -> None:
        if tx.on_postgres:
            tx.execute(self._alone, {"key": _key(name)})

    def share(self, tx: Transaction, names: Iterable[str]) -> None:
        if tx.on_postgres:
            tx.execute(self._shared, {"keys": sorted({_key(name) for name in names})})


def _key(name: str) -> int:
    return crc32(name.encode()) % _KEYS
