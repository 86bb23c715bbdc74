"""Money that comes without being asked for: providers' callbacks, and payments that match no order."""

import logging
from collections.abc import Mapping, Sequence

from webapp.actions.accounts import Account
from webapp.actions.services import Services
from webapp.orders import attempts, listing, strays
from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.orders.review import review
from webapp.providers.protocol import Answer, BadCallback, RefundNotice, Reply

log = logging.getLogger(__name__)


def hear_callback(services: Services, account: Account, headers: Mapping[str, str], body: bytes) -> Reply:
    """It is acknowledged only once it is stored; any other failure is raised, so that it is sent again."""
    try:
        news = account.provider.read_callback(headers, body)
    except BadCallback as refusal:
        log.warning("Refused a callback for %s: %r", account.name, str(refusal))
        return account.provider.callback_reply(refusal)

    def commit(together: Sequence[Answer | RefundNotice]) -> list[None]:
        services.change(account.actor, lambda book: attempts.record_callback(book, account.terms, together))
        return [None] * len(together)

    if news:
        account.callbacks.join(account.name, commit, news, len(news))
    return account.provider.callback_reply(None)


def attach(services: Services, actor: Actor, case_id: int, number: str, reason: str | None = None) -> None:
    def work(book: Book) -> None:
        order = book.lock_numbers([number]).get(number)
        if order is None:
            raise listing.not_found(number)
        strays.attach(book, strays.lock_case(book, case_id), order, attached=True, reason=reason)
        review(book, order)

    services.change(actor, work)


def dismiss(services: Services, actor: Actor, case_id: int, reason: str | None = None) -> None:
    def work(book: Book) -> None:
        strays.dismiss(book, strays.lock_case(book, case_id), "payment.dismissed", reason=reason)

    services.change(actor, work)


def settle_elsewhere(services: Services, actor: Actor, case_id: int, reference: str) -> None:
    services.change(
        actor, lambda book: strays.settle_elsewhere(book, strays.lock_case(book, case_id), reference)
    )


def attend_to_strays(services: Services) -> None:
    with services.database.read() as tx:
        found = strays.needing_attention(tx)
    if found:
        services.change(Actor("system:ledger"), lambda book: strays.attend(book, found))
