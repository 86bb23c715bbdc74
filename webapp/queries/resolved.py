"""Cases that have ended, the latest first. Those of an outage are listed under it, and not one by one."""

from sqlalchemy import select

from webapp.orders.reasons import OUTAGE_CASES, Reason
from webapp.queries import queue
from webapp.queries.paging import read_cursor, write_cursor
from webapp.store.database import Transaction
from webapp.store.tables.orders import cases


def page(tx: Transaction, limit: int, cursor: str | None = None) -> queue.Page:
    ended = select(cases.c.ended_at, cases.c.id).where(cases.c.ended_at.is_not(None)).limit(limit + 1)
    ended = ended.order_by(cases.c.ended_at.desc(), cases.c.id.desc())
    if cursor:
        at, id = read_cursor(cursor)
        ended = ended.where(cases.c.ended_at <= at, (cases.c.ended_at < at) | (cases.c.id < id))
    keys = sorted(
        (
            (at, id)
            for reason in set(Reason) - OUTAGE_CASES
            for at, id in tx.execute(ended.where(cases.c.reason == reason)).all()
        ),
        reverse=True,
    )
    next_cursor = write_cursor(*keys[limit - 1]) if len(keys) > limit else None
    return queue.Page(queue.by_id(tx, [id for _, id in keys[:limit]]), next_cursor, False)
