"""Providers repeat themselves, even about orders that have since been deleted."""

from collections.abc import Collection, Sequence

from sqlalchemy import select

from webapp.providers.protocol import Answer, RefundNotice
from webapp.store.database import Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.deleted import deleted_money as table

_KNOWN = select(table.c.kind, table.c.their_id, table.c.account).where(among(table.c.their_id, listed("ids")))


def still_news(
    tx: Transaction, account: str, news: Sequence[Answer | RefundNotice]
) -> list[Answer | RefundNotice]:
    """Without the payments and refunds that were counted before their order was deleted."""
    keys = [_key(item) for item in news]
    old = counted(tx, account, {key[1] for key in keys if key})
    return [item for item, key in zip(news, keys, strict=True) if key not in old]


def counted(tx: Transaction, account: str, their_ids: Collection[str]) -> set[tuple[str, str]]:
    """The kind and id of those among these that belonged to a deleted order."""
    rows = tx.execute(_KNOWN, {"ids": their_ids}) if their_ids else ()
    return {(kind, their_id) for kind, their_id, its_account in rows if its_account in (account, None)}


def _key(item: Answer | RefundNotice) -> tuple[str, str] | None:
    if isinstance(item, RefundNotice):
        return "refund", item.refund_id
    return ("payment", item.money.transaction_id) if item.money else None
