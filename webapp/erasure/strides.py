"""Looking through a large table without keeping anything else waiting."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Table, func, select

from webapp.runtime.turns import let_others_run
from webapp.store.database import Database

WINDOW = 2_000  # ids looked at by one statement


def batches(
    database: Database, table: Table, where: ColumnElement[bool], size: int, *columns: Any
) -> Iterator[Sequence[Any]]:
    """The rows that meet the condition, as `id` and the columns. No transaction is open between batches."""
    id, after = table.c.id, 0
    while True:
        with database.read() as tx:
            first = tx.execute(select(func.min(id)).where(id > after)).scalar()
            if first is None:
                return
            some = select(id, *columns).where(id >= first, id < first + WINDOW, where)
            rows = tx.execute(some.order_by(id).limit(size)).all()
        after = rows[-1].id if len(rows) == size else first + WINDOW - 1
        if rows:
            yield rows
        let_others_run()
