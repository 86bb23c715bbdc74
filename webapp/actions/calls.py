"""Making leased provider calls, and recording what came of them."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from webapp.actions.accounts import Account
from webapp.actions.isolation import in_halves
from webapp.actions.quarantine import set_aside
from webapp.actions.services import Services
from webapp.orders import attempts, leases, refunds
from webapp.orders.attempts import Check
from webapp.orders.book import Book
from webapp.orders.leases import RefundCall
from webapp.orders.model import Call
from webapp.orders.review import review
from webapp.providers.protocol import Answer, NoAnswer, RefundAnswer, State, Unavailable

log = logging.getLogger(__name__)

Job = Check | RefundCall


class Outcome(NamedTuple):
    job: Job
    result: Answer | RefundAnswer | NoAnswer
    called: bool = True  # not so while the breaker is open


def make_call(account: Account, job: Job) -> Outcome:
    provider = account.provider
    result: Answer | RefundAnswer
    try:
        if isinstance(job, RefundCall):
            result = provider.refund(job.request)
        else:
            result = (
                provider.close(job.reference) if job.call == Call.CLOSE else provider.query(job.reference)
            )
    except NoAnswer as error:
        if isinstance(error, Unavailable):
            account.breaker.failed(str(job.order_id), str(error))
        return Outcome(job, error)
    except Exception as error:
        log.exception("The adapter for %s failed", account.name)
        return Outcome(job, NoAnswer(f"Orderwatch could not make the call ({type(error).__name__})."))
    account.breaker.succeeded(str(job.order_id))
    return Outcome(job, result)


def record(services: Services, account: Account, outcomes: Sequence[Outcome]) -> None:
    """Where an outcome cannot be recorded, its lease runs out and the call is made again."""
    in_halves(
        outcomes,
        lambda some: services.change(account.actor, lambda book: _record(book, account, some)),
        lambda outcome, error: set_aside(services, outcome.job.order_id, error),
    )


def _record(book: Book, account: Account, outcomes: Sequence[Outcome]) -> None:
    orders = book.lock(outcome.job.order_id for outcome in outcomes)
    checks: list[attempts.Outcome] = []
    refund_ids = []
    for job, result, called in outcomes:
        book.counts[f"calls:{account.name}:{'failed' if isinstance(result, NoAnswer) else 'answered'}"] += (
            called
        )
        if isinstance(job, Check) and not isinstance(result, RefundAnswer):
            checks.append((job, result))
        elif isinstance(job, RefundCall) and not isinstance(result, Answer):
            order = orders[job.order_id]
            refund = next(each for each in order.refunds if each.id == job.request.refund_id)
            refunds.record_call(book, order, refund, result, job.asked_at)
            review(book, order)
            refund_ids.append(refund.id)
    attempts.record_checks(book, account.terms, checks, proven=_is_proven(book, account, checks))
    leases.release_checks(book.tx, [check.attempt_id for check, _ in checks])
    leases.release_refunds(book.tx, refund_ids)


def _is_proven(book: Book, account: Account, checks: Sequence[attempts.Outcome]) -> bool:
    states = {
        result.state for check, result in checks if isinstance(result, Answer) and check.call == Call.QUERY
    }
    identity = f"{account.name}:{account.provider.identity}"
    if not account.proven:
        account.proven = leases.is_proven(book.tx, identity)
    if not account.proven and states - {State.NOT_FOUND}:
        leases.prove(book.tx, identity)
        return True
    return account.proven
