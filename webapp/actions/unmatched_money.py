"""What people decide about money that matches no order, and finding it an order meanwhile."""

from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.orders.review import review
from webapp.payments import unmatched
from webapp.queries import listing
from webapp.runtime.services import Services


def attach(services: Services, actor: Actor, case_id: int, number: str, reason: str | None = None) -> None:
    def work(book: Book) -> None:
        order = book.lock_numbers([number]).get(number)
        if order is None:
            raise listing.not_found(number)
        unmatched.attach(book, unmatched.lock_case(book, case_id), order, attached=True, reason=reason)
        review(book, order)

    services.change(actor, work)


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
