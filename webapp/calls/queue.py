"""What calling a provider and asking the shop have in common: lease a call, make it, record its outcome."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from webapp.actions.processing_errors import set_aside
from webapp.calls import watching
from webapp.calls.leases import Head
from webapp.clock import Instant
from webapp.orders.book import Book
from webapp.orders.model import Actor, Order
from webapp.providers.protocol import NoAnswer
from webapp.runtime.accounts import Callee
from webapp.runtime.isolation import in_halves
from webapp.runtime.services import Services
from webapp.store.database import Transaction


class _AboutAnOrder(Protocol):
    @property
    def order_id(self) -> int: ...


J = TypeVar("J", bound=_AboutAnOrder)
A = TypeVar("A")
Shares = Sequence[tuple[int, int]]  # queues, each with the most that it may give


class CallResult(NamedTuple, Generic[J, A]):
    job: J
    result: A | NoAnswer
    called: bool = True  # not so while the breaker is open


class CallQueue(ABC, Generic[J, A]):
    def __init__(self, services: Services, callee: Callee, actor: Actor) -> None:
        self.services = services
        self.callee = callee
        self._actor = actor

    @abstractmethod
    def waiting(self, tx: Transaction, now: Instant, limit: int) -> list[Head]: ...

    @abstractmethod
    def hasten_retries(self, tx: Transaction) -> None: ...

    @abstractmethod
    def call(self, job: J) -> CallResult[J, A]:
        """In no transaction."""

    @abstractmethod
    def lease_own(self, book: Book, orders: Sequence[Order]) -> Sequence[J]:
        """The calls that these locked orders need now, without a look at the queue."""

    @abstractmethod
    def _lease(self, book: Book, queue: int, limit: int, *, sending: bool) -> Sequence[J]: ...

    @abstractmethod
    def _record(self, book: Book, outcomes: Sequence[CallResult[J, A]]) -> None: ...

    def lease(self, shares: Shares, limit: int, *, sending: bool = True) -> list[J]:
        """From each queue in turn. Without `sending`, they are taken only to be failed."""

        def take(book: Book) -> list[J]:
            jobs: list[J] = []
            for queue, most in shares:
                if len(jobs) < limit:
                    jobs += self._lease(book, queue, min(most, limit - len(jobs)), sending=sending)
            # A call that is held back keeps its lease, so it comes up again only when that runs out.
            return list(filter(watching.may_call, jobs)) if book.watching else jobs

        return self.services.change(self._actor, take)

    def record(self, outcomes: Sequence[CallResult[J, A]]) -> None:
        """Where an outcome cannot be recorded, its lease runs out and the call is made again."""
        in_halves(
            outcomes,
            lambda some: self.services.change(self._actor, lambda book: self._record(book, some)),
            lambda outcome, error: set_aside(self.services, outcome.job.order_id, error),
        )
