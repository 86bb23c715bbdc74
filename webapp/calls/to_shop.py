"""Putting leased questions to the shop's asking endpoint, and recording its answers."""

import logging
from collections.abc import Sequence

from webapp.calls import leases
from webapp.calls.leases import Head
from webapp.calls.queue import CallQueue, CallResult, Due, Shares
from webapp.clock import Instant
from webapp.logs import warn_sparingly
from webapp.orders.book import Book
from webapp.orders.model import SHOPS_ANSWER, Order, Priority, Question
from webapp.providers.protocol import NoAnswer
from webapp.runtime.breaker import Breaker
from webapp.runtime.services import Services
from webapp.shop.question import TIMEOUT_SECONDS, read_answer, write_question
from webapp.store.database import Transaction
from webapp.verbs import questions
from webapp.verbs.questions import Asking, NotSent, ShopAnswer
from webapp.webhooks import endpoints
from webapp.webhooks.client import NoReply, WebhookClient
from webapp.webhooks.endpoints import Endpoint

log = logging.getLogger(__name__)

CONNECT_SECONDS = 3

ShopResult = CallResult[Asking, ShopAnswer]


class ShopCalls(CallQueue[Asking, ShopAnswer]):
    def __init__(self, services: Services) -> None:
        super().__init__(services, services.shop, SHOPS_ANSWER)
        self._client: WebhookClient | None = None
        self._accounts = services.accounts
        self._unsendable: dict[Asking, NotSent] = {}

    def waiting(self, tx: Transaction, now: Instant, limit: int) -> list[Head]:
        self._use(endpoints.asking(tx))
        return leases.waiting(tx, None, now, limit)

    def hasten_retries(self, tx: Transaction) -> None:
        leases.hasten_retries(tx, None)

    def lease(self, shares: Shares, limit: int, *, sending: bool = True) -> list[Asking]:
        """It connects first, so that orders stay pending while the shop cannot be reached at all."""
        obstacle = self._reach() if sending else None
        askings = super().lease(shares, limit, sending=sending and not obstacle)
        if obstacle:
            self._unsendable |= dict.fromkeys(askings, obstacle)
        return askings

    def due_in(self, book: Book) -> Sequence[Due]:
        """Only while a connection is open already, since nothing may connect within a transaction."""
        if not book.shop_to_ask:
            return []
        self._use(endpoints.asking(book.tx))
        if not (self._client and self._client.is_connected()):
            return []
        asked = ((order, each) for order in book.orders.values() for each in order.questions)
        return [(order, each) for order, each in asked if leases.is_free(each, book.now)]

    def call(self, job: Asking) -> ShopResult:
        result = self._unsendable.pop(job, None) or self._ask(job)
        if not isinstance(result, NoAnswer):
            self.callee.breaker.succeeded(str(job.order_id))
        elif self._client:
            self.callee.breaker.failed(str(job.order_id), str(result))
            warn_sparingly(log, f"Asking {self._client.endpoint.label} failed. {result}")
        return CallResult(job, result)

    def _use(self, endpoint: Endpoint | None) -> None:
        client = self._client
        if client and endpoint and (client.endpoint.id, client.endpoint.url) == (endpoint.id, endpoint.url):
            client.endpoint = endpoint  # its secret may be new
            return
        if client:
            client.close()
            self.callee.breaker = Breaker()
        self._client = WebhookClient(endpoint, self.callee.pool) if endpoint else None

    def _reach(self) -> NotSent | None:
        if self._client is None:
            return _nobody_to_ask()
        try:
            self._client.reach(CONNECT_SECONDS)
        except NoReply as error:
            return _unreachable(error)
        return None

    def _ask(self, job: Asking) -> ShopAnswer | NoAnswer:
        if self._client is None:
            return _nobody_to_ask()
        # Each try has an id of its own, or a shop that drops repeated messages would never answer a second.
        message_id, body = f"q{job.order_id}_{job.asked_at:x}", write_question(job.proposal, job.asked_at)
        try:
            answer = read_answer(self._client.send(message_id, body, TIMEOUT_SECONDS))
        except NoAnswer as error:
            return error
        except NoReply as error:
            return (
                NoAnswer(f"The shop did not answer: {error}.")
                if error.may_have_arrived
                else _unreachable(error)
            )
        if answer.provider and answer.provider not in self._accounts:
            return NoAnswer(
                f'In the shop\'s answer, "provider" is {answer.provider}. No account has that name.'
            )
        return answer

    def _lease(self, book: Book, queue: int, limit: int, *, sending: bool) -> Sequence[Asking]:
        leased = leases.lease_questions(book, Priority(queue), limit)
        return [self._begin(book, *each, sending=sending) for each in leased]

    def _begin(self, book: Book, order: Order, record: Question, *, sending: bool) -> Asking:
        return questions.begin(book, order, sending=sending)

    def record(self, book: Book, results: Sequence[ShopResult]) -> None:
        orders = book.lock(each.job.order_id for each in results)
        for job, result, called in results:
            book.counts[f"calls_to_shop:{'failed' if isinstance(result, NoAnswer) else 'answered'}"] += called
            questions.record(book, orders[job.order_id], job, result)


def _unreachable(error: NoReply) -> NotSent:
    return NotSent(f"The shop cannot be reached: {error}.")


def _nobody_to_ask() -> NotSent:
    return NotSent("The asking endpoint was removed while this order waited for its answer.")
