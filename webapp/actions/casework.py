from collections.abc import Collection, Iterable

from webapp.orders.book import Book
from webapp.orders.model import Actor, Case, Order
from webapp.queries import listing, queue
from webapp.refusals import Refusal
from webapp.runtime.services import CHANGED, Services
from webapp.store.database import Transaction
from webapp.verbs import casework


def assign(
    services: Services, actor: Actor, case_id: int, owner: str, seen_owner: str | None, note: str = ""
) -> None:
    def work(book: Book) -> None:
        casework.assign(book, case_id, owner, seen_owner)
        if note:
            _note_on_case(book.tx, actor, case_id, note)

    services.change(actor, work)


def claims(orders: Iterable[Order]) -> list[str]:
    """Who has which of their cases, in a form that a dialog can carry."""
    return [_claim(case) for order in orders for case in order.open_cases if case.owner]


def _claim(case: Case) -> str:
    return f"{case.id}:{case.owner}"


def assign_orders(
    services: Services, actor: Actor, numbers: list[str], owner: str, seen: Collection[str], note: str
) -> int:
    """`seen`: the `claims` that the person knew of. Returns how many cases these orders still had."""

    def work(book: Book) -> int:
        stuck = [order for order in book.lock_numbers(numbers).values() if order.open_cases]
        taken = {
            (order.number, case.owner): None
            for order in stuck
            for case in order.open_cases
            if case.owner not in (None, owner) and _claim(case) not in seen
        }
        if taken:
            raise Refusal(
                "stale", "Some cases have been taken.", taken=list(taken), claims="\n".join(claims(stuck))
            )
        for order in stuck:
            casework.assign_order(book, order, owner)
            if note:
                casework.add_note(book.tx, actor, note, order.id, order.open_cases[0].id)
        return sum(len(order.open_cases) for order in stuck)

    return services.change(actor, work)


def note_on_case(services: Services, actor: Actor, case_id: int, text: str) -> None:
    services.write_and_broadcast(lambda tx: _note_on_case(tx, actor, case_id, text), CHANGED)


def note_on_order(services: Services, actor: Actor, number: str, text: str) -> None:
    """While the order is stuck, the note is also its case's, and so shows in the queue."""

    def work(tx: Transaction) -> None:
        order = listing.get(tx, number)
        casework.add_note(tx, actor, text, order.id, next((case.id for case in order.open_cases), None))

    services.write_and_broadcast(work, CHANGED)


def _note_on_case(tx: Transaction, actor: Actor, case_id: int, text: str) -> None:
    casework.add_note(tx, actor, text, queue.get(tx, case_id).case.order_id, case_id)
