"""Looking through our own payments and refunds of a day for those that no statement has."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Select, select

from webapp.orders.model import RefundKind
from webapp.providers.protocol import RefundState
from webapp.providers.statements.protocol import PAYMENT, REFUND
from webapp.runtime.services import Services
from webapp.runtime.turns import let_others_run
from webapp.statements.kinds import matcher
from webapp.statements.model import Found, Outcome, Statement, StoredLine
from webapp.store.tables.orders import payment_time, payments, refund_time, refunds

PAGE = 500

_PAYMENTS = select(
    payment_time, payments.c.id, *payments.c["transaction_id", "reference", "amount", "currency", "order_id"]
).where(payments.c.amount > 0)
# Others we have only from the provider, which may have told us late. One with a detail only released a hold.
_REFUNDS = (
    select(refund_time, refunds.c.id, *payments.c["transaction_id", "reference"])
    .add_columns(*refunds.c["amount", "currency", "order_id"])
    .join_from(refunds, payments, refunds.c.payment_id == payments.c.id)
    .where(refunds.c.kind == RefundKind.OURS, refunds.c.state == RefundState.SUCCEEDED)
    .where(refunds.c.detail.is_(None))
)


def find(services: Services, statement: Statement) -> Iterator[list[StoredLine]]:
    """A list for each page looked at, most often empty. The lines have no position yet."""
    searches = (
        (PAYMENT, _PAYMENTS.where(payments.c.account == statement.account), payment_time),
        (REFUND, _REFUNDS.where(refunds.c.account == statement.account), refund_time),
    )
    for kind, rows, time in searches:
        for page in _pages(services, statement, rows, time) if statement.covers(kind) else ():
            with services.database.read() as tx:
                books = matcher(services, tx, statement)
                if kind == PAYMENT:  # the short way, for a million
                    unlisted = books.unlisted_payments([row[2] for row in page])
                    lines = [_line(statement, kind, row) for row in page if row[2] in unlisted]
                else:
                    lines = books.unlisted([_line(statement, kind, row) for row in page])
            yield lines


def _pages(
    services: Services, statement: Statement, rows: Select[*tuple[Any, ...]], time: ColumnElement[Any]
) -> Iterator[list[Any]]:
    """Each ends with all the rows of its last instant, since the index orders by time alone."""
    start, end = statement.starts_at, min(statement.ends_at, statement.received_at)
    while start < end:
        with services.database.read() as tx:
            last = rows.with_only_columns(time).where(time >= start, time < end).order_by(time)
            through = tx.execute(last.offset(PAGE).limit(1)).scalar() or end - 1
            found = tx.execute(rows.where(time >= start, time <= through)).all()
        for first in range(0, len(found), 2 * PAGE):
            yield list(found[first : first + 2 * PAGE])
            let_others_run()
        start = through + 1


def _line(statement: Statement, kind: str, row: Any) -> StoredLine:
    at, id, transaction_id, reference, amount, currency, order_id = row
    ids = reference, transaction_id, id if kind == REFUND else ""
    found = Found.ONLY_OURS, Outcome.WAITING
    return StoredLine(statement.id, 0, kind, at, *ids, amount, currency, *found, order_id, due_at=0)
