"""A report and a provider's news of one transaction take turns, though they concern different orders.

Neither has a row to lock yet, and each would miss the other's.
"""

from collections.abc import Iterable

from webapp.store.advisory_locks import AdvisoryLocks
from webapp.store.database import Transaction

_TRANSACTIONS = AdvisoryLocks(0x4F57_5458)


def for_report(tx: Transaction, reference: str) -> None:
    _TRANSACTIONS.take_alone(tx, reference)


def for_news(tx: Transaction, transaction_ids: Iterable[str]) -> None:
    """Shared, since a unique index keeps two batches of news apart."""
    _TRANSACTIONS.share(tx, transaction_ids)
