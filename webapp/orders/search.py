"""The indexes that searches and filters read: adding to them, removing from them, and filling them."""

from collections.abc import Collection, Iterable

from sqlalchemy import delete, select, update

from webapp.clock import Instant
from webapp.orders import terms
from webapp.orders.model import CustomersOrder, Order, Payment
from webapp.orders.records import CUSTOMERS_ORDERS, PAYMENTS
from webapp.store.database import Transaction
from webapp.store.sets import among, insert_columns
from webapp.store.tables.orders import attempts, is_unmatched, orders, payments
from webapp.store.tables.search import filter_terms, payment_terms, search_terms, unindexed

BATCH = 200


def amount_term(currency: str, amount: int) -> str:
    return f"{currency} {amount}"


def provider_term(currency: str, account: str) -> str:
    return f"{currency}@{account}"


class Additions:
    """What one transaction makes findable."""

    def __init__(self) -> None:
        # Each once, in the order of adding: mostly that of the key, which is the quickest to insert in.
        self.searched: dict[tuple[str, int], None] = {}
        self.filtered: dict[tuple[str, Instant, int], None] = {}
        self._payments: list[Payment] = []
        self._new: set[int] = set()

    def new_order(self, order: CustomersOrder) -> None:
        self._new.add(order.id)
        self.order(order)

    def order(self, order: CustomersOrder) -> None:
        self._search(order, terms.of_number(order.number))
        if order.customer:
            self._search(order, terms.of_customer(order.customer))
        self._filter(order, order.currency)
        self._filter(order, amount_term(order.currency, order.amount))

    def ids(self, order: Order, account: str | None, *ids: str | None) -> None:
        """Of an attempt or a payment."""
        for id in ids:
            if id and id != order.number:
                self._search(order, terms.of_id(id))
        if account:
            self._filter(order, provider_term(order.currency, account))

    def payment(self, payment: Payment) -> None:
        """It gets terms of its own if it still has no order when they are written."""
        self._payments.append(payment)

    def change_amount(self, tx: Transaction, order: Order, amount: int) -> None:
        """Call it while the order still has its old amount."""
        old = (amount_term(order.currency, order.amount), order.created_at, order.id)
        self.filtered.pop(old, None)
        _remove_filter_terms(tx, [old])
        self._filter(order, amount_term(order.currency, amount))

    def _search(self, order: Order, found_by: Iterable[str]) -> None:
        for term in found_by:
            self.searched[term, -order.id] = None

    def _filter(self, order: Order, term: str) -> None:
        self.filtered[term, order.created_at, order.id] = None

    def write(self, tx: Transaction) -> None:
        unmatched = {
            (term, payment.id)
            for payment in self._payments
            if payment.order_id is None
            for term in terms.of_id(payment.transaction_id) + terms.of_id(payment.reference)
        }
        # New orders have no terms yet, and looking out for known ones is a third of what PostgreSQL spends.
        for table, rows, order_ids in (
            (search_terms, self.searched, {-rank for _, rank in self.searched}),
            (filter_terms, self.filtered, {id for _, _, id in self.filtered}),
            (payment_terms, unmatched, set()),
        ):
            if rows:
                columns = dict(zip(table.c.keys(), zip(*rows, strict=True), strict=True))
                insert_columns(tx, table, columns, skip_known=not (order_ids and order_ids <= self._new))


def _stored(tx: Transaction, order_ids: Collection[int], *, with_buyer: bool = True) -> Additions:
    additions = Additions()
    found = CUSTOMERS_ORDERS.load(tx, CUSTOMERS_ORDERS.select.where(among(orders.c.id, order_ids)))
    by_id = {order.id: order for order in found}
    for order in found:
        order.customer = order.customer if with_buyer else None
        additions.order(order)
    for table, names in (
        (attempts, ["reference"]),
        (payments, ["reference", "transaction_id", "reported_as"]),
    ):
        rows = select(table.c.order_id, table.c.account, *(table.c[name] for name in names))
        for order_id, account, *ids in tx.execute(rows.where(among(table.c.order_id, by_id))):
            additions.ids(by_id[order_id], account, *ids)
    return additions


def forget_buyers(tx: Transaction, order_ids: Collection[int]) -> None:
    """The orders are then found by numbers, ids and filters alone. Clear `customer` in the same commit."""
    _remove_search_terms(tx, order_ids)
    _stored(tx, order_ids, with_buyer=False).write(tx)


def forget_orders(tx: Transaction, order_ids: Collection[int]) -> None:
    """Remove all their terms. Call it before their rows are deleted, in the same commit."""
    _remove_search_terms(tx, order_ids)
    _remove_filter_terms(tx, _stored(tx, order_ids).filtered)


def _remove_search_terms(tx: Transaction, order_ids: Collection[int]) -> None:
    tx.execute(select(unindexed).with_for_update())  # or a batch under way could put them back
    tx.execute(delete(search_terms).where(among(search_terms.c.rank, [-id for id in order_ids])))


def _remove_filter_terms(tx: Transaction, rows: Iterable[tuple[str, Instant, int]]) -> None:
    for row in rows:
        tx.execute(delete(filter_terms).filter_by(**dict(zip(filter_terms.c.keys(), row, strict=True))))


def is_incomplete(tx: Transaction) -> bool:
    """Orders stored by an earlier release are still being indexed."""
    return tx.execute(select(unindexed)).first() is not None


def index_a_batch(tx: Transaction) -> bool:
    """Of what an earlier release stored: unmatched money, then orders, newest first. Say if more is left."""
    left = tx.execute(select(unindexed).with_for_update()).first()
    if left is None:
        return False
    if left.references_from is not None:
        tx.execute(update(unindexed).values(references_from=_index_unmatched(tx, left.references_from)))
        return True
    newest = select(orders.c.id).where(orders.c.id <= left.orders_up_to).order_by(orders.c.id.desc())
    ids = tx.execute(newest.limit(BATCH)).scalars().all()
    _stored(tx, ids).write(tx)
    more = len(ids) == BATCH
    tx.execute(update(unindexed).values(orders_up_to=ids[-1] - 1) if more else delete(unindexed))
    return more


def _index_unmatched(tx: Transaction, first: str) -> str | None:
    """Return the reference that the next batch starts with."""
    reference = payments.c.reference
    later = select(reference).where(is_unmatched, reference > first).order_by(reference)
    end: str | None = tx.execute(later.offset(BATCH).limit(1)).scalar()
    batch = PAYMENTS.select.where(is_unmatched, reference >= first)
    additions = Additions()
    for payment in PAYMENTS.load(tx, batch if end is None else batch.where(reference < end)):
        additions.payment(payment)
    additions.write(tx)
    return end
