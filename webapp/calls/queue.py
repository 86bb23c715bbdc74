"""What calling a provider and asking the shop have in common: lease a call, make it, record its result."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from webapp.calls import leases, watching
from webapp.calls.leases import Head
from webapp.clock import Instant
from webapp.orders.book import Book
from webapp.orders.model import Actor, Attempt, Order, Question
from webapp.providers.protocol import NoAnswer
from webapp.runtime.accounts import Callee
from webapp.runtime.services import Services
from webapp.store.database import Transaction


class _AboutAnOrder(Protocol):
    @property
    def order_id(self) -> int: ...


J = TypeVar("J", bound=_AboutAnOrder)
A = TypeVar("A")
Shares = Sequence[tuple[int, int]]  # queues, each with the most that it may give
Due = tuple[Order, Attempt | Question]


class CallResult(NamedTuple, Generic[J, A]):
    job: J
    result: A | NoAnswer
    called: bool = True  # not so while the breaker is open


class CallQueue(ABC, Generic[J, A]):
    def __init__(self, services: Services, callee: Callee, actor: Actor) -> None:
        self.services = services
        self.callee = callee
        self.actor = actor

    @abstractmethod
    def waiting(self, tx: Transaction, now: Instant, limit: int) -> list[Head]: ...

    @abstractmethod
    def hasten_retries(self, tx: Transaction) -> None: ...

    @abstractmethod
    def call(self, job: J) -> CallResult[J, A]:
        """In no transaction."""

    @abstractmethod
    def record(self, book: Book, results: Sequence[CallResult[J, A]]) -> None: ...

    @abstractmethod
    def due_in(self, book: Book) -> Sequence[Due]:
        """The calls that the book's orders need now, without a look at the queue."""

    @abstractmethod
    def _lease(self, book: Book, queue: int, limit: int, *, sending: bool) -> Sequence[J]: ...

    @abstractmethod
    def _begin(self, book: Book, order: Order, record: Any, *, sending: bool) -> J: ...

    def lease(self, shares: Shares, limit: int, *, sending: bool = True) -> list[J]:
        """From each queue in turn. Without `sending`, they are taken only to be failed."""

        def take(book: Book) -> list[J]:
            jobs: list[J] = []
            for queue, most in shares:
                if len(jobs) < limit:
                    jobs += self._lease(book, queue, min(most, limit - len(jobs)), sending=sending)
            return _that_may_leave(book, jobs)

        return self.services.change(self.actor, take)

    def lease_own(self, book: Book, due: Sequence[Due]) -> list[J]:
        taken = (each for each in due if leases.take(each[1], book.now))
        return _that_may_leave(book, [self._begin(book, *each, sending=True) for each in taken])


def _that_may_leave(book: Book, jobs: list[J]) -> list[J]:
    """A call that is held back keeps its lease, so it comes up again only when that runs out."""
    return list(filter(watching.may_call, jobs)) if book.watching else jobs
