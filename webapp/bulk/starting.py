"""Previewing, starting and cancelling a bulk job. `bulk_steps` carries it out."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import TypeVar

from sqlalchemy import ColumnElement, select

from webapp.access import audit
from webapp.bulk import jobs, pasted
from webapp.bulk.jobs import MOST_ORDERS, Action, JobState, Outcome, Preview, Result
from webapp.bulk.pasted import Reading
from webapp.clock import Duration
from webapp.orders import money
from webapp.orders.model import OPEN, Actor, Order, Status
from webapp.queries import listing
from webapp.queries.paging import write_cursor
from webapp.refusals import Refusal
from webapp.runtime.services import CHANGED, Services
from webapp.runtime.turns import let_others_run
from webapp.store.database import Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.orders import cases, orders
from webapp.verbs import lifecycle

T = TypeVar("T")

BULK_STARTED = "bulk"  # a broadcast's topic
PAGE = 250
_EXISTING = select(orders.c.number).where(among(orders.c.number, listed("numbers")))


def read_pasted(services: Services, text: str, column: int | None = None) -> Reading:
    def find(numbers: Collection[str]) -> set[str]:
        with services.database.read() as tx:
            return set(tx.execute(_EXISTING, {"numbers": numbers}).scalars())

    return pasted.read(text, find, column)


def matching(services: Services, filter: listing.Filter) -> Reading:
    """Every order under a filter of the order list."""
    ids: list[int] = []
    cursor = None
    while True:
        with services.database.read() as tx:
            keys, truncated = listing.sort_keys(tx, filter, 1000, cursor)
        if truncated:
            raise search_cut_short()
        ids += [id for _, id in keys]
        if len(keys) < 1000 or len(ids) > MOST_ORDERS:
            return _numbered(services, ids)
        cursor = write_cursor(*keys[-1])
        let_others_run()


def stuck(services: Services, conditions: Sequence[ColumnElement[bool]]) -> Reading:
    """Every order that has a case under a filter of the stuck queue."""
    ids = select(cases.c.order_id).where(cases.c.order_id.is_not(None), *conditions)
    with services.database.read() as tx:
        found = tx.execute(ids.distinct().order_by(cases.c.order_id).limit(MOST_ORDERS + 1)).scalars().all()
    return _numbered(services, found)


def of_job(services: Services, job_id: int, outcomes: Collection[Outcome]) -> Reading:
    with services.database.read() as tx:
        return Reading(jobs.numbers_of(tx, job_id, outcomes))


def search_cut_short() -> Refusal:
    return Refusal("search_cut_short", "The search matches more orders than it can return. Narrow it.")


def _numbered(services: Services, ids: Sequence[int]) -> Reading:
    if len(ids) > MOST_ORDERS:
        raise jobs.too_many()
    numbers: dict[int, str] = {}
    for some in _pages(ids):
        with services.database.read() as tx:
            numbers.update(
                tx.execute(select(orders.c.id, orders.c.number).where(among(orders.c.id, some))).all()
            )
    return Reading([numbers[id] for id in ids])


def preview(services: Services, actor: Actor, action: Action, reading: Reading) -> int:
    """Freeze the list, with each order's version. Nothing is done to the orders; return the job's id."""
    numbers = list(dict.fromkeys(reading.numbers))
    if len(numbers) > MOST_ORDERS:
        raise jobs.too_many()
    items: list[tuple[str, int | None, Result]] = [
        *((text, None, Result(Outcome.UNREADABLE)) for text in reading.rounded),
        *((text, None, Result(Outcome.MISSING)) for text in reading.missing),
    ]
    amounts: Counter[str] = Counter()
    units = 0
    for some in _pages(numbers):
        with services.database.read() as tx:
            found = listing.by_number(tx, some)
        for number in some:
            if (order := found.get(number)) is None:
                items.append((number, None, Result(Outcome.MISSING)))
            elif objection := why_ineligible(action, order):
                items.append((number, order.version, Result(Outcome.INELIGIBLE, objection)))
            else:
                items.append((number, order.version, Result(Outcome.QUEUED)))
                amounts[order.currency] += order.amount
                units += sum(item["quantity"] for item in order.items)
    if not items:
        raise Refusal("no_orders", "The list names no orders.")
    summary = Preview(
        amounts=dict(sorted(amounts.items())),
        units=units,
        repeated=reading.repeated,
        headings=reading.headings,
        columns=reading.columns,
        blank=reading.blank,
    )
    write = services.database.write
    job_id = write(lambda tx: jobs.create(tx, actor, action, summary))
    for page in _pages(items):
        write(partial(jobs.add_items, job_id=job_id, listed=page))
    write(lambda tx: jobs.change(tx, job_id, state=JobState.PREVIEW))
    return job_id


def why_ineligible(action: Action, order: Order) -> Refusal | None:
    match action:
        case Action.CLOSE if order.status == Status.CLOSED:
            # Left out, so that undoing the job reopens only what it closed.
            return Refusal("already_closed", "The order is already closed.")
        case Action.CLOSE if order.status not in OPEN:
            return lifecycle.already_paid(order)
        case Action.CLOSE if money.holds(order):
            return lifecycle.holds_money()
        case Action.EXTEND if order.status != Status.PENDING:
            return lifecycle.not_pending(order)
        case Action.REOPEN if order.status != Status.CLOSED and not lifecycle.may_withdraw_close(order):
            return lifecycle.not_closed(order)
        case Action.REQUERY if not (order.attempts or order.stuck or order.close_wanted_at):
            return Refusal("nothing_to_ask", "The order has no payment attempt to ask about.")
    return None


def start(
    services: Services, actor: Actor, job_id: int, duration: Duration | None = None, reason: str | None = None
) -> None:
    """Starting a job again changes nothing, and is refused unless it is a plain repeat."""

    def work(tx: Transaction) -> None:
        job = jobs.get(tx, job_id, lock=True)
        if job.state != JobState.PREVIEW:
            if job.actor == actor and (job.duration, job.reason) == (duration, reason):
                return
            raise Refusal("already_started", f"{job.actor} has started this job already.", starter=job.actor)
        if not job.eligible:
            raise Refusal("no_orders", "The list names no orders.")
        if job.action in (Action.EXTEND, Action.REOPEN) and not duration:
            raise Refusal("bad_duration", "Say how much time the orders get.")
        terms = {"actor": actor, "duration": duration, "reason": reason}
        jobs.change(tx, job_id, state=JobState.RUNNING, started_at=tx.now, **terms)
        audit.record(
            tx, actor, "bulk.started", job=job_id, verb=job.action, orders=job.eligible, reason=reason
        )

    services.write_and_broadcast(work, BULK_STARTED, CHANGED)


def cancel(services: Services, actor: Actor, job_id: int) -> None:
    """What was done stays done, and providers that were asked are still heard."""

    def work(tx: Transaction) -> None:
        job = jobs.get(tx, job_id, lock=True)
        if job.state == JobState.RUNNING and (left := job.count(Outcome.QUEUED)):
            jobs.cancel_queued(tx, job_id)
            jobs.change(tx, job_id, cancelled_by=actor)
            audit.record(tx, actor, "bulk.cancelled", job=job_id, verb=job.action, orders=left)

    services.write_and_broadcast(work, CHANGED)


def prune_previews(services: Services) -> None:
    while services.database.write(jobs.prune_a_preview):
        let_others_run()


def _pages(things: Sequence[T]) -> Iterator[Sequence[T]]:
    for at in range(0, len(things), PAGE):
        yield things[at : at + PAGE]
        let_others_run()
