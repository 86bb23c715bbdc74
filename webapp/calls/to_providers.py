"""Making leased provider calls, and recording what came of them."""

import logging
from collections.abc import Sequence

from webapp.calls import leases
from webapp.calls.leases import REFUND_QUEUE, Head, RefundCall
from webapp.calls.queue import CallQueue, CallResult, Due
from webapp.clock import Instant
from webapp.logs import warn_sparingly
from webapp.orders.book import Book
from webapp.orders.model import Attempt, Call, Order, Priority
from webapp.orders.review import review
from webapp.payments import proven_accounts, refund_news
from webapp.payments.checks import Check, CheckResult, begin_check, record_checks
from webapp.providers.protocol import Answer, NoAnswer, RefundAnswer, State, Unavailable
from webapp.runtime.accounts import Account
from webapp.runtime.services import Services
from webapp.store.database import Transaction

log = logging.getLogger(__name__)

ProviderCall = Check | RefundCall
ProviderResult = CallResult[ProviderCall, Answer | RefundAnswer]


class ProviderCalls(CallQueue[ProviderCall, Answer | RefundAnswer]):
    def __init__(self, services: Services, account: Account) -> None:
        super().__init__(services, account, account.actor)
        self._account = account

    def waiting(self, tx: Transaction, now: Instant, limit: int) -> list[Head]:
        return leases.waiting(tx, self._account.name, now, limit)

    def hasten_retries(self, tx: Transaction) -> None:
        leases.hasten_retries(tx, self._account.name)

    def _lease(self, book: Book, queue: int, limit: int, *, sending: bool) -> Sequence[ProviderCall]:
        if queue == REFUND_QUEUE:
            return leases.lease_refunds(book.tx, self._account.name, limit)
        leased = leases.lease_attempts(book, self._account.name, Priority(queue), limit)
        return [self._begin(book, order, attempt, sending=sending) for order, attempt in leased]

    def due_in(self, book: Book) -> Sequence[Due]:
        name, now = self._account.name, book.now
        return [
            (order, attempt)
            for order in (book.orders.values() if name in book.accounts_to_call else ())
            for attempt in order.attempts
            if attempt.account == name and leases.is_free(attempt, now)
        ]

    def _begin(self, book: Book, order: Order, record: Attempt, *, sending: bool) -> Check:
        # While the provider fails, asking first keeps orders pending.
        account = self._account
        close_first = account.breaker.last_error is None and account.provider.closes_safely(record.reference)
        return begin_check(book, order, record, sending=sending, close_first=close_first)

    def call(self, job: ProviderCall) -> ProviderResult:
        account = self._account
        try:
            result = self._ask(job)
        except NoAnswer as error:
            if isinstance(error, Unavailable):
                account.breaker.failed(str(job.order_id), str(error))
                warn_sparingly(log, f"A call to the account {account.name} failed: {error}")
            return CallResult(job, error)
        account.breaker.succeeded(str(job.order_id))
        return CallResult(job, result)

    def _ask(self, job: ProviderCall) -> Answer | RefundAnswer:
        provider = self._account.provider
        if isinstance(job, RefundCall):
            return provider.refund(job.request)
        return provider.close(job.reference) if job.call == Call.CLOSE else provider.query(job.reference)

    def record(self, book: Book, results: Sequence[ProviderResult]) -> None:
        _record(book, self._account, results)


def _record(book: Book, account: Account, results: Sequence[ProviderResult]) -> None:
    orders = book.lock(each.job.order_id for each in results)
    checks: list[CheckResult] = []
    refund_ids = []
    for job, result, called in results:
        book.counts[f"calls:{account.name}:{'failed' if isinstance(result, NoAnswer) else 'answered'}"] += (
            called
        )
        if isinstance(job, Check) and not isinstance(result, RefundAnswer):
            checks.append((job, result))
        elif isinstance(job, RefundCall) and not isinstance(result, Answer):
            order = orders[job.order_id]
            refund = next(each for each in order.refunds if each.id == job.request.refund_id)
            refund_news.record_call(book, order, refund, result, job.asked_at, account.provider.refund_gap)
            review(book, order)
            refund_ids.append(refund.id)
            book.accounts_to_call.add(account.name)
    record_checks(book, account.policy, checks, proven=_is_proven(book, account, checks))
    leases.release_refunds(book.tx, refund_ids)


def _is_proven(book: Book, account: Account, checks: Sequence[CheckResult]) -> bool:
    states = {
        result.state for check, result in checks if isinstance(result, Answer) and check.call == Call.QUERY
    }
    if not account.proven:
        account.proven = proven_accounts.is_proven(book.tx, account.identity)
    if not account.proven and states - {State.NOT_FOUND}:
        proven_accounts.prove(book.tx, account.identity)
        return True
    return account.proven
