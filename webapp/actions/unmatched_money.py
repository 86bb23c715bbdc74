"""What people decide about money that matches no order, and finding it an order meanwhile."""

from collections.abc import Callable

from webapp.orders.book import Book
from webapp.orders.model import Actor, Order
from webapp.payments import unmatched
from webapp.runtime.services import Services


def attaching(case_id: int, reason: str | None = None) -> Callable[[Book, Order], None]:
    """A rule for `MoneyActions`."""
    return lambda book, order: unmatched.attach(
        book, unmatched.lock_case(book, case_id), order, attached=True, reason=reason
    )


def dismiss(services: Services, actor: Actor, case_id: int, reason: str | None = None) -> None:
    def work(book: Book) -> None:
        unmatched.dismiss(book, unmatched.lock_case(book, case_id), "payment.dismissed", reason=reason)

    services.change(actor, work)


def settle_elsewhere(services: Services, actor: Actor, case_id: int, reference: str) -> None:
    services.change(
        actor, lambda book: unmatched.settle_elsewhere(book, unmatched.lock_case(book, case_id), reference)
    )


def attend_to_unmatched(services: Services) -> None:
    with services.database.read() as tx:
        found = unmatched.needing_attention(tx)
    if found:
        services.change(Actor("system:ledger"), lambda book: unmatched.attend(book, found))
