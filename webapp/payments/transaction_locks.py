"""A report and a provider's news of one transaction take turns, though they concern different orders.

Neither has a row to lock yet, and each would miss the other's. SQLite has one writer, and needs none of this.
"""

from collections.abc import Iterable
from zlib import crc32

from sqlalchemy import text

from webapp.store.database import Transaction

_KIND = 0x4F57_5458  # ours, among the database's advisory locks
_LOCKS = 1024  # PostgreSQL's table of locks is small, so transactions share these
_FOR_REPORT = text(f"SELECT pg_advisory_xact_lock({_KIND}, CAST(:key AS integer))")
_FOR_NEWS = text(
    f"SELECT count(pg_advisory_xact_lock_shared({_KIND}, key)) FROM unnest(CAST(:keys AS integer[])) key"
)


def for_report(tx: Transaction, reference: str) -> None:
    if tx.on_postgres:
        tx.execute(_FOR_REPORT, {"key": _key(reference)})


def for_news(tx: Transaction, transaction_ids: Iterable[str]) -> None:
    """Shared, since a unique index keeps two batches of news apart."""
    if tx.on_postgres:
        tx.execute(_FOR_NEWS, {"keys": sorted({_key(id) for id in transaction_ids})})


def _key(transaction_id: str) -> int:
    return crc32(transaction_id.encode()) % _LOCKS
