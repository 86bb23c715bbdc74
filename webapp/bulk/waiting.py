"""A job moves on from a close that has to wait. Its result is filled in here, once that close is decided."""

from itertools import groupby

from sqlalchemy import Text, cast, or_, select

from webapp.actions.orders import why_not_closed, with_causes
from webapp.bulk import jobs
from webapp.bulk.jobs import Outcome, Result
from webapp.orders.transitions import TRIGGERS
from webapp.queries import listing
from webapp.runtime.services import CHANGED, Services
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.bulk import bulk_items as items
from webapp.store.tables.bulk import bulk_jobs
from webapp.store.tables.orders import orders

CHUNK = 100
_JOBS = select(bulk_jobs.c.id).where(cast(bulk_jobs.c.counts, Text).contains(Outcome.WAITING))
_DECIDED = (
    select(items.c.job_id, items.c.id)
    .join(orders, orders.c.number == items.c.number)
    .where(items.c.outcome.in_(jobs.WAITING))
    .where(or_(orders.c.close_wanted_at.is_(None), orders.c.close_source.in_(sorted(TRIGGERS))))
    .limit(CHUNK)
)


def settle_some(services: Services) -> bool:
    """Whether there may be more."""
    with services.database.read() as tx:
        job_ids = tx.execute(_JOBS).scalars().all()
        decided = sorted(tx.execute(_DECIDED.where(among(items.c.job_id, job_ids)))) if job_ids else []
    for job_id, rows in groupby(decided, lambda row: row[0]):
        _settle(services, job_id, [id for _, id in rows])
    return len(decided) == CHUNK


def _settle(services: Services, job_id: int, ids: list[int]) -> None:
    def work(tx: Transaction) -> None:
        job = jobs.get(tx, job_id, lock=True)
        waiting = [item for item in jobs.items_by_id(tx, ids) if item.outcome in jobs.WAITING]
        found = listing.by_number(tx, [item.number for item in waiting])
        results = []
        for item in waiting:
            order = found[item.number]
            if refusal := why_not_closed(order):
                told = with_causes(tx, refusal, order, job.actor, item.at or 0)
                results.append((item, Result(Outcome.FAILED, told)))
            elif order.closed_at:
                results.append((item, Result(Outcome.DONE)))
        jobs.store_results(tx, job_id, results)

    services.write_and_broadcast(work, CHANGED)
