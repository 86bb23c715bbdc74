"""Looking through our own payments and refunds of a day for those that no statement has."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Table, select

from webapp.orders.model import RefundKind
from webapp.providers.protocol import RefundState
from webapp.providers.statements.protocol import PAYMENT, REFUND
from webapp.runtime.services import Services
from webapp.runtime.turns import let_others_run
from webapp.statements.kinds import matcher
from webapp.statements.model import Found, Outcome, Statement, StoredLine
from webapp.store.tables.orders import payment_time, payments, refund_time, refunds
from webapp.store.tables.statements import statement_lines

PAGE = 1000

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
    """A list for each stretch of the day, most often empty. The lines have no position yet."""
    line = statement_lines.c
    # Nearly all are on this very statement. `+ 0` keeps the planner on the index of transactions.
    its = line.transaction_id == payments.c.transaction_id, line.statement_id + 0 == statement.id
    its_line = select(line.position).where(*its, line.kind == PAYMENT).limit(1).scalar_subquery()
    searches = (
        (PAYMENT, _PAYMENTS.where(its_line.is_(None)), payments, payment_time),
        (REFUND, _REFUNDS, refunds, refund_time),
    )
    for kind, rows, table, time in searches:
        for stretch in _stretches(services, statement, table, time) if statement.covers(kind) else ():
            with services.database.read() as tx:
                ours = [_line(statement, kind, row) for row in tx.execute(rows.where(stretch))]
                lines = matcher(services, tx, statement).unlisted(ours) if ours else []
            yield lines
            let_others_run()


def _stretches(
    services: Services, statement: Statement, table: Table, time: ColumnElement[Any]
) -> Iterator[ColumnElement[bool]]:
    """Each has a page of rows, and the rest of its last instant, since the index orders by time alone."""
    start, end = statement.starts_at, min(statement.ends_at, statement.received_at)
    of_account = table.c.account == statement.account
    while start < end:
        with services.database.read() as tx:
            last = select(time).where(of_account, time >= start, time < end).order_by(time)
            through = tx.execute(last.offset(PAGE).limit(1)).scalar() or end - 1
        yield of_account & time.between(start, through)
        start = through + 1


def _line(statement: Statement, kind: str, row: Any) -> StoredLine:
    at, id, transaction_id, reference, amount, currency, order_id = row
    ids = reference, transaction_id, id if kind == REFUND else ""
    found = Found.ONLY_OURS, Outcome.WAITING
    return StoredLine(statement.id, 0, kind, at, *ids, amount, currency, *found, order_id, due_at=0)
