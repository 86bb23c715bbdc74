"""Carrying out a bulk job, one short step at a time. All its state is stored, so any instance can go on.

An action and its result commit together: after a crash, an order has either both or neither.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from webapp.actions.orders import (
    OrderActions,
    close_is_decided,
    was_asked,
    why_not_closed,
    why_unanswered,
    with_causes,
)
from webapp.bulk import jobs
from webapp.bulk.jobs import Action, Item, Job, JobState, Outcome, Overtaken, Result
from webapp.calls import leases
from webapp.clock import MINUTE, Instant
from webapp.orders.book import Book
from webapp.orders.model import Actor, Order, Priority, Status
from webapp.orders.watching import shop_is_asked
from webapp.queries import listing
from webapp.refusals import Refusal
from webapp.runtime.isolation import in_halves
from webapp.runtime.services import CHANGED, Services
from webapp.store.database import Transaction

log = logging.getLogger(__name__)

CHUNK = 100
PATIENCE = 2 * MINUTE  # for an answer; after that a close is reported as waiting, and a re-query as failed
LOOK_AGAIN_SECONDS = 0.1
# A job's calls go ahead of those for deadlines. So it asks for this much of an account's rate at a time,
# and then stands back as long if deadlines are waiting.
TURN_SECONDS = 1.0


def advance(services: Services, job: Job) -> float:
    """Return how many seconds the job should rest."""
    with services.database.read() as tx:
        asked = jobs.items_of(tx, job.id, Outcome.ASKED, CHUNK)
        chunk = [] if asked else _next_chunk(services, tx, job)
    with suppress(Overtaken):
        if asked:
            return _hear_answers(services, job, asked)
        if chunk:
            in_halves(
                chunk,
                lambda some: _apply(services, job, some),
                lambda item, error: _give_up(services, job, item, error),
            )
        else:
            services.write_and_broadcast(lambda tx: _finish(tx, job, services.instance_id), CHANGED)
    return 0


def _next_chunk(services: Services, tx: Transaction, job: Job) -> list[Item]:
    queued = jobs.items_of(tx, job.id, Outcome.QUEUED, CHUNK)
    if job.action not in (Action.CLOSE, Action.REQUERY):
        return queued
    orders = listing.by_number(tx, [item.number for item in queued])
    seconds: defaultdict[str | None, float] = defaultdict(float)  # of each account's rate; None is the shop
    asks_shop = shop_is_asked(tx)
    calls = 2 if job.action == Action.CLOSE else 1  # ask, then close
    for size, item in enumerate(queued, 1):
        if (order := orders.get(item.number)) is None:
            continue  # deleted since the preview
        for attempt in order.attempts:
            if account := services.accounts.get(attempt.account):
                seconds[account.name] += calls / account.rate
        if asks_shop and (job.action == Action.CLOSE or order.close_wanted_at):
            seconds[None] += 1 / services.shop.rate
        if max(seconds.values(), default=0) >= TURN_SECONDS:
            return queued[:size]
    return queued


def _apply(services: Services, job: Job, items: Sequence[Item]) -> None:
    def record(book: Book, refusals: Mapping[str, Refusal]) -> None:
        orders = {order.number: order for order in book.orders.values()}
        results = [
            Result(Outcome.FAILED, refusals[item.number])
            if item.number in refusals
            else _judge(book.tx, job, orders[item.number], book.now) or Result(Outcome.ASKED)
            for item in items
        ]
        jobs.record(book.tx, job.id, services.instance_id, list(zip(items, results, strict=True)))

    versions = {item.number: item.version for item in items}
    actions = OrderActions(services, Actor(job.actor), versions, patience_seconds=0, before_commit=record)
    with suppress(Overtaken):
        match job.action:
            case Action.CLOSE:
                actions.close(job.reason)
            case Action.EXTEND:
                actions.extend(job.duration, reason=job.reason)
            case Action.REQUERY:
                actions.requery()
            case Action.REOPEN:
                actions.undo_close(job.duration or 0, job.reason)


def _judge(tx: Transaction, job: Job, order: Order, asked_at: Instant) -> Result | None:
    """None while the answer of a provider or the shop is still to come."""
    if job.action == Action.REQUERY:
        if not was_asked(order, tx.now) or (order.question and order.question.requery_at is not None):
            return None
        refusal = why_unanswered(order, tx.now)
        return Result(Outcome.FAILED if refusal else Outcome.DONE, refusal)
    if job.action != Action.CLOSE or order.status == Status.CLOSED:
        return Result(Outcome.DONE)
    if refusal := why_not_closed(order):
        return Result(Outcome.FAILED, with_causes(tx, refusal, order, job.actor, asked_at))
    return _waiting(order) if close_is_decided(order, asked_at) else None


def _waiting(order: Order) -> Result:
    return Result(Outcome.WAITING_FOR_SHOP if order.question and order.question.waiting else Outcome.WAITING)


def _out_of_patience(job: Job, order: Order, now: Instant) -> Result:
    if job.action == Action.CLOSE:
        return _waiting(order)
    return Result(Outcome.FAILED, why_unanswered(order, now))


def _hear_answers(services: Services, job: Job, asked: Sequence[Item]) -> float:
    results = []
    with services.database.read() as tx:
        orders, now = listing.by_number(tx, [item.number for item in asked]), tx.now
        for item in asked:
            asked_at = item.at or 0
            if result := _judge(tx, job, orders[item.number], asked_at):
                results.append((item, result))
            elif now > asked_at + PATIENCE:
                results.append((item, _out_of_patience(job, orders[item.number], now)))
    if results or (job.leased_until or 0) < now + jobs.LEASE // 2:
        _record(services, job, results)
    if len(results) < len(asked):
        return LOOK_AGAIN_SECONDS
    names = {attempt.account for order in orders.values() for attempt in order.attempts}
    rates: dict[str | None, float] = {
        name: services.accounts[name].rate for name in names & services.accounts.keys()
    }
    if any(order.question for order in orders.values()):
        rates[None] = services.shop.rate
    return max((_others_turn(services, name, rate) for name, rate in rates.items()), default=0)


def _others_turn(services: Services, account: str | None, rate: float) -> float:
    with services.database.read() as tx:
        waiting = leases.waiting(tx, account, tx.now, 1)
        urgent = any(head.due for head in waiting if head.queue != Priority.ROUTINE)
    return max(TURN_SECONDS, 2 / rate) if urgent else 0


def _give_up(services: Services, job: Job, item: Item, error: Exception) -> None:
    log.error("Bulk job %d failed on its item %d", job.id, item.id, exc_info=error)
    refusal = Refusal("processing_error", f"Orderwatch failed on this order ({type(error).__name__}).")
    _record(services, job, [(item, Result(Outcome.FAILED, refusal))])


def _record(services: Services, job: Job, results: Sequence[tuple[Item, Result]]) -> None:
    services.write_and_broadcast(lambda tx: jobs.record(tx, job.id, services.instance_id, results), CHANGED)


def _finish(tx: Transaction, job: Job, runner: str) -> None:
    jobs.lease(tx, job.id, runner)
    jobs.change(tx, job.id, state=JobState.FINISHED, finished_at=tx.now, runner=None, leased_until=None)
