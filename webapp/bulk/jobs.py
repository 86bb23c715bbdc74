"""Bulk jobs as they are stored: a frozen list of orders, and what became of each."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypedDict

from sqlalchemy import Executable, delete, func, insert, or_, select, update

from webapp.clock import DAY, SECOND, Duration, Instant
from webapp.orders.model import Actor
from webapp.orders.records import Mapping
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.sets import among, insert_rows, update_rows
from webapp.store.tables.bulk import bulk_items as items
from webapp.store.tables.bulk import bulk_jobs as jobs

MOST_ORDERS = 10_000
LEASE = 4 * SECOND
PREVIEW_LIFE = DAY


class Action(StrEnum):
    CLOSE = "close"
    EXTEND = "extend"
    REQUERY = "requery"
    REOPEN = "reopen"


class JobState(StrEnum):
    LISTING = "listing"  # its items are still being stored
    PREVIEW = "preview"
    RUNNING = "running"
    FINISHED = "finished"


class Outcome(StrEnum):
    """In the order in which results are listed: what needs a look comes first."""

    FAILED = "failed"
    UNREADABLE = "unreadable"  # a spreadsheet has rounded the number
    MISSING = "missing"
    INELIGIBLE = "ineligible"
    WAITING = "waiting"  # the job has moved on; Orderwatch keeps trying the provider
    WAITING_FOR_SHOP = "waiting_for_shop"
    CANCELLED = "cancelled"
    ASKED = "asked"  # applied, and the answer of its provider or the shop is due
    DONE = "done"
    QUEUED = "queued"


WAITING = (Outcome.WAITING, Outcome.WAITING_FOR_SHOP)
LEFT_OUT = (Outcome.UNREADABLE, Outcome.MISSING, Outcome.INELIGIBLE)


class Preview(TypedDict):
    amounts: dict[str, int]  # of the eligible orders, by currency
    units: int
    repeated: int
    headings: list[str]  # lines of a pasted list that were passed over
    columns: list[int]  # of a pasted table: the one that was read, from 1; 0.1.0 stored several
    blank: int  # its rows with nothing in that column; 0.1.0 stored `elsewhere` instead


@dataclass(slots=True)
class Job:
    id: int
    action: str
    state: str
    actor: str
    created_at: Instant
    preview: Preview
    counts: dict[str, int]
    duration: Duration | None
    reason: str | None
    started_at: Instant | None
    cancelled_by: str | None
    finished_at: Instant | None
    runner: str | None
    leased_until: Instant | None

    def count(self, *outcomes: str) -> int:
        return sum(self.counts.get(outcome, 0) for outcome in outcomes)

    @property
    def eligible(self) -> int:
        return sum(self.counts.values()) - self.count(*LEFT_OUT)

    @property
    def handled(self) -> int:
        return self.eligible - self.count(Outcome.QUEUED, Outcome.ASKED, Outcome.CANCELLED)


class Result(NamedTuple):
    outcome: Outcome
    refusal: Refusal | None = None


class Item(NamedTuple):
    id: int
    number: str
    version: int | None
    outcome: str
    at: Instant | None
    refusal: Refusal | None


class Overtaken(Exception):
    """Another instance has the job now, or it was cancelled. The transaction must not commit."""


_JOBS = Mapping(Job, jobs)
_ITEMS = select(*(items.c[name] for name in Item._fields))


def too_many() -> Refusal:
    return Refusal("too_many_orders", f"A bulk action takes {MOST_ORDERS:,} orders at most.")


def create(tx: Transaction, actor: Actor, action: Action, preview: Preview) -> int:
    job = {"action": action, "state": JobState.LISTING, "actor": actor, "preview": preview, "counts": {}}
    return int(tx.execute(insert(jobs).values(**job, created_at=tx.now).returning(jobs.c.id)).scalar_one())


def add_items(tx: Transaction, job_id: int, listed: Sequence[tuple[str, int | None, Result]]) -> None:
    rows = [{"job_id": job_id, "number": n, "version": v, **_stored(result)} for n, v, result in listed]
    insert_rows(tx, items, rows)


def change(tx: Transaction, job_id: int, **values: Any) -> None:
    """Also counts its items again."""
    counted = select(items.c.outcome, func.count()).where(items.c.job_id == job_id).group_by(items.c.outcome)
    counts = dict(tx.execute(counted).all())
    tx.execute(update(jobs).where(jobs.c.id == job_id).values(counts=counts, **values))


def get(tx: Transaction, job_id: int, *, lock: bool = False) -> Job:
    statement = _JOBS.select.where(jobs.c.id == job_id, jobs.c.state != JobState.LISTING)
    for job in _JOBS.load(tx, statement.with_for_update(key_share=True) if lock else statement):
        return job
    raise Refusal("no_such_job", "There is no such bulk job. A preview is kept for a day.")


def recent(tx: Transaction, limit: int) -> list[Job]:
    started = _JOBS.select.where(jobs.c.started_at.is_not(None))
    return _JOBS.load(tx, started.order_by(jobs.c.id.desc()).limit(limit))


def running(tx: Transaction) -> list[Job]:
    return _JOBS.load(tx, _JOBS.select.where(jobs.c.state == JobState.RUNNING).order_by(jobs.c.id))


def items_of(tx: Transaction, job_id: int, outcome: str, limit: int, after: int = 0) -> list[Item]:
    wanted = _ITEMS.where(items.c.job_id == job_id, items.c.outcome == outcome, items.c.id > after)
    return _load_items(tx, wanted.order_by(items.c.id).limit(limit))


def ids_of(tx: Transaction, job_id: int, outcome: str) -> Sequence[int]:
    wanted = select(items.c.id).where(items.c.job_id == job_id, items.c.outcome == outcome)
    return tx.execute(wanted.order_by(items.c.id)).scalars().all()


def items_by_id(tx: Transaction, ids: Sequence[int]) -> list[Item]:
    found = {item.id: item for item in _load_items(tx, _ITEMS.where(among(items.c.id, ids)))}
    return [found[id] for id in ids]


def _load_items(tx: Transaction, statement: Executable) -> list[Item]:
    return [Item._make((*row, refusal and _refusal(refusal))) for *row, refusal in tx.execute(statement)]


def numbers_of(tx: Transaction, job_id: int, outcomes: Collection[str]) -> list[str]:
    wanted = select(items.c.number).where(items.c.job_id == job_id, items.c.outcome.in_(outcomes))
    return list(tx.execute(wanted.order_by(items.c.id)).scalars())


def lease(tx: Transaction, job_id: int, runner: str) -> None:
    """Take or renew the lease. It also locks the job until the transaction ends."""
    free = or_(jobs.c.runner.is_(None), jobs.c.runner == runner, jobs.c.leased_until <= tx.now)
    mine = update(jobs).where(jobs.c.id == job_id, jobs.c.state == JobState.RUNNING, free)
    if not tx.execute(mine.values(runner=runner, leased_until=tx.now + LEASE)).rowcount:
        raise Overtaken


def record(tx: Transaction, job_id: int, runner: str, results: Sequence[tuple[Item, Result]]) -> None:
    """Only while the items are as they were read, so that nothing is applied or reported twice."""
    lease(tx, job_id, runner)
    seen = {item.id: item.outcome for item, _ in results}
    if dict(tx.execute(select(items.c.id, items.c.outcome).where(among(items.c.id, seen))).all()) != seen:
        raise Overtaken
    store_results(tx, job_id, results)


def store_results(tx: Transaction, job_id: int, results: Sequence[tuple[Item, Result]]) -> None:
    """The caller has locked the job."""
    update_rows(tx, items, [{"id": item.id, "at": tx.now, **_stored(result)} for item, result in results])
    change(tx, job_id)


def cancel_queued(tx: Transaction, job_id: int) -> None:
    queued = update(items).where(items.c.job_id == job_id, items.c.outcome == Outcome.QUEUED)
    tx.execute(queued.values(outcome=Outcome.CANCELLED, at=tx.now))


def prune_a_preview(tx: Transaction) -> bool:
    unstarted = select(jobs.c.id).where(jobs.c.state.in_([JobState.LISTING, JobState.PREVIEW]))
    old = unstarted.where(jobs.c.created_at < tx.now - PREVIEW_LIFE).limit(1)
    if job_id := tx.execute(old.with_for_update(skip_locked=True)).scalar():
        tx.execute(delete(items).where(items.c.job_id == job_id))
        tx.execute(delete(jobs).where(jobs.c.id == job_id))
    return bool(job_id)


def _stored(result: Result) -> dict[str, str | None]:
    outcome, refusal = result
    stored = json.dumps([refusal.code, str(refusal), refusal.facts]) if refusal else None
    return {"outcome": outcome, "refusal": stored}


def _refusal(stored: str) -> Refusal:
    code, message, facts = json.loads(stored)
    return Refusal(code, message, **facts)
