"""What can follow a finished job: a new one, on the orders that had certain results."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, or_, select, true

from webapp.bulk.jobs import WAITING, Action, Job, JobState, Outcome
from webapp.bulk.starting import why_ineligible
from webapp.orders.model import OPEN, Status
from webapp.queries import listing
from webapp.store.database import Transaction
from webapp.store.long_reads import long_read
from webapp.store.tables.bulk import bulk_items as items
from webapp.store.tables.orders import orders

MOST_JUDGED = 20  # the page is drawn often; with more, it is left to the preview

# Never stricter than `why_ineligible`.
_MAY_APPLY: dict[Action, ColumnElement[bool]] = {
    Action.CLOSE: orders.c.status.in_(sorted(OPEN)),
    Action.EXTEND: orders.c.status == Status.PENDING,
    Action.REOPEN: or_(orders.c.status == Status.CLOSED, orders.c.close_wanted_at.is_not(None)),
    Action.REQUERY: true(),
}


class FollowUp(NamedTuple):
    action: Action
    outcomes: tuple[Outcome, ...]


def of(job: Job) -> dict[str, FollowUp]:
    action = Action(job.action)
    again = {"retry": FollowUp(action, (Outcome.FAILED,)), "rest": FollowUp(action, (Outcome.CANCELLED,))}
    undo = {"undo": FollowUp(Action.REOPEN, (Outcome.DONE, *WAITING))}
    return again | undo if action == Action.CLOSE else again


def worth_offering(tx: Transaction, job: Job) -> list[str]:
    """Judged by how the orders stand now, since one that failed as "changed" may have been paid."""
    if job.state != JobState.FINISHED:
        return []
    return [kind for kind, each in of(job).items() if job.count(*each.outcomes) and _has_work(tx, job, each)]


def _has_work(tx: Transaction, job: Job, follow_up: FollowUp) -> bool:
    # Not a join, so that the planner starts from the job's items, and never from every open order.
    may_apply = select(_MAY_APPLY[follow_up.action]).where(orders.c.number == items.c.number)
    wanted = select(items.c.number).where(
        items.c.job_id == job.id, items.c.outcome.in_(follow_up.outcomes), may_apply.scalar_subquery()
    )
    numbers = tx.execute(long_read(wanted.limit(MOST_JUDGED + 1))).scalars().all()
    return len(numbers) > MOST_JUDGED or any(
        why_ineligible(follow_up.action, order) is None for order in listing.by_number(tx, numbers).values()
    )
