"""The id under which a provider pays a refund, once."""

from hashlib import sha256
from itertools import count

from sqlalchemy import select

from webapp.orders.book import Book
from webapp.orders.model import Payment
from webapp.store.tables.orders import refunds


def next_refund_id(book: Book, payment: Payment) -> str:
    """The first of this transaction's ids that we have no record of.

    After a restore has lost a refund, asking again gives the same id, and the provider knows it. The amount
    is left out, since a larger refund under a new id would pay the lost one again.
    """
    in_hand = {refund.id for order in book.orders.values() for refund in order.refunds}
    for n in count():
        id = "ow" + sha256(f"{payment.account}\n{payment.transaction_id}\n{n}".encode()).hexdigest()[:30]
        names = (id, f"{payment.account}:{id}")  # a lost refund is stored as the provider's, once it tells us
        stored = select(refunds.c.id).where(refunds.c.id.in_(names))
        if in_hand.isdisjoint(names) and not book.tx.execute(stored).first():
            break
    return id
