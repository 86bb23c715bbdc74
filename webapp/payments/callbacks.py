"""What a provider tells us unasked: finding whose news it is."""

from collections.abc import Sequence

from webapp.orders.book import Book
from webapp.orders.model import Order, Source
from webapp.orders.review import review
from webapp.payments.answers import apply_answer
from webapp.payments.attempts import AccountPolicy, find, owners
from webapp.payments.deleted import still_news
from webapp.payments.ledger import Ledger
from webapp.providers.protocol import Answer, RefundNotice, State


def record_callback(
    book: Book,
    account: AccountPolicy,
    news: Sequence[Answer | RefundNotice],
    source: Source = Source.CALLBACK,
) -> None:
    answers = [item for item in news if isinstance(item, Answer)]
    references = {reference for each in answers for reference in (each.reference, each.replaces) if reference}
    order_ids = owners(book.tx, account.name, references)
    by_id = book.lock(order_ids.values())
    orders = {reference: by_id[order_id] for reference, order_id in order_ids.items() if order_id in by_id}
    if numbers := {answer.reference for answer in answers if answer.money} - orders.keys():
        orders |= book.lock_numbers(numbers)
    # After the locks, so that an order cannot be deleted between this look and the rest.
    news = still_news(book.tx, account.name, news)
    answers = [item for item in news if isinstance(item, Answer)]
    notices = [item for item in news if isinstance(item, RefundNotice)]
    transaction_ids = {notice.transaction_id for notice in notices}
    transaction_ids |= {answer.money.transaction_id for answer in answers if answer.money}
    transaction_ids |= {answer.reference for answer in answers if answer.closed_means_refunded}
    ledger = Ledger(book, account.name, transaction_ids, shared=account.shared)
    for answer in answers:
        order = orders.get(answer.reference) or orders.get(answer.replaces or "")
        _hear(book, ledger, account, order, answer, source)
    for notice in notices:
        ledger.hear_refund(notice)
        if order := ledger.owner(notice.transaction_id):
            review(book, order)


def _hear(
    book: Book, ledger: Ledger, account: AccountPolicy, order: Order | None, answer: Answer, source: Source
) -> None:
    attempt = find(order, account.name, answer.reference) if order else None
    owner = ledger.owner(answer.money.transaction_id) if answer.money else None
    if order and attempt:
        if answer.state in (State.PAID, State.CLOSED) and (owner is None or owner is order):
            apply_answer(book, ledger, order, attempt, answer, source)
        else:
            # Callbacks come in any order, so a passing state is only a reason to ask.
            attempt.poll_at = min(attempt.poll_at, book.now)
    elif answer.money:
        ledger.receive(order, answer, answer.money, source)
        order = ledger.owner(answer.money.transaction_id)
    elif answer.closed_means_refunded:
        # No attempt has this reference, but a transaction may: that of a checkout, or unmatched money.
        ledger.hear_all_returned(answer.reference, answer)
        order = ledger.owner(answer.reference)
    if order:
        review(book, order)
