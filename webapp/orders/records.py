"""Loading rows as plain objects, and writing back what changed with one statement per table."""

from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any, Generic, TypeVar

from sqlalchemy import Executable, Table, exists, select

from webapp.orders.model import (
    Acceptance,
    Attempt,
    Case,
    CustomersOrder,
    FullOrder,
    Order,
    Payment,
    Question,
    Refund,
)
from webapp.store.database import Transaction
from webapp.store.sets import among, insert_rows, listed, update_columns
from webapp.store.tables import orders as tables

R = TypeVar("R")


class Mapping(Generic[R]):
    def __init__(self, kind: type[R], table: Table, oldest_first: str = "id") -> None:
        self.kind = kind
        self.table = table
        self.oldest_first = table.c[oldest_first]
        every_field = [field.name for field in fields(kind)]  # type: ignore[arg-type]
        self.names = [name for name in every_field if name in table.c]
        self.select = select(*(table.c[name] for name in self.names))
        self.values = attrgetter(*self.names)
        self._positional = every_field[: len(self.names)] == self.names

    def build(self, rows: Sequence[Sequence[Any]]) -> list[R]:
        if self._positional:
            return [self.kind(*row) for row in rows]
        return [self.kind(**dict(zip(self.names, row, strict=True))) for row in rows]

    def load(self, tx: Transaction, statement: Executable, **values: Any) -> list[R]:
        return self.build(tx.execute(statement, values).all())


ORDERS = Mapping(Order, tables.orders)
CUSTOMERS_ORDERS = Mapping(CustomersOrder, tables.orders)
FULL_ORDERS = Mapping(FullOrder, tables.orders)
ATTEMPTS = Mapping(Attempt, tables.attempts)
PAYMENTS = Mapping(Payment, tables.payments, "received_at")
REFUNDS = Mapping(Refund, tables.refunds, "requested_at")
ACCEPTANCES = Mapping(Acceptance, tables.acceptances)
CASES = Mapping(Case, tables.cases)
QUESTIONS = Mapping(Question, tables.questions)

# In the order that their foreign keys need. Each is kept in the order's list of the table's name.
RECORDS: tuple[Mapping[Any], ...] = (ATTEMPTS, PAYMENTS, REFUNDS, ACCEPTANCES, CASES, QUESTIONS)
_IDS = listed("ids")
_OF_ORDERS = {
    mapping: mapping.select.where(among(mapping.table.c.order_id, _IDS)).order_by(mapping.oldest_first)
    for mapping in RECORDS
}

_HAVE_SOME = select(*(exists().where(among(each.table.c.order_id, _IDS)) for each in RECORDS))


def load_records(tx: Transaction, orders: Sequence[Order]) -> dict[Mapping[Any], list[Any]]:
    """Give each order its attempts, money and cases. Most orders have none and cost no query."""
    by_id = {order.id: order for order in orders if order.has_related_rows}
    loaded: dict[Mapping[Any], list[Any]] = {}
    if not by_id:
        return loaded
    for mapping, has_some in zip(RECORDS, tx.execute(_HAVE_SOME, {"ids": by_id}).one(), strict=True):
        if not has_some:
            continue
        loaded[mapping] = mapping.load(tx, _OF_ORDERS[mapping], ids=by_id)
        for record in loaded[mapping]:
            getattr(by_id[record.order_id], mapping.table.name).append(record)
    return loaded


class Changes(Generic[R]):
    """The objects of one table that a transaction has loaded or made."""

    def __init__(self, mapping: Mapping[R]) -> None:
        self._mapping = mapping
        self._loaded: list[tuple[R, tuple[Any, ...]]] = []
        self._new: list[R] = []

    def track(self, records: Sequence[R]) -> None:
        values = self._mapping.values
        self._loaded += [(record, values(record)) for record in records]

    def add(self, record: R) -> None:
        self._new.append(record)

    def before(self) -> list[R]:
        return self._mapping.build([old for _, old in self._loaded])

    def after(self) -> list[R]:
        return [*(record for record, _ in self._loaded), *self._new]

    def write(self, tx: Transaction) -> None:
        self._update(tx)
        names, values = self._mapping.names, self._mapping.values
        rows = [dict(zip(names, values(record), strict=True)) for record in self._new]
        for row in rows:
            if row["id"] is None:
                del row["id"]
        insert_rows(tx, self._mapping.table, rows)

    def _update(self, tx: Transaction) -> None:
        values = self._mapping.values
        changed = [(new, old) for record, old in self._loaded if (new := values(record)) != old]
        if not changed:
            return
        new_columns, old_columns = (zip(*rows, strict=True) for rows in zip(*changed, strict=True))
        columns = {
            name: new
            for name, new, old in zip(self._mapping.names, new_columns, old_columns, strict=True)
            if name == "id" or new != old
        }
        update_columns(tx, self._mapping.table, columns)
