"""Handing out calls to providers and the shop. A lease keeps other instances off a call while it is made."""

from collections.abc import Collection, Iterable
from itertools import starmap
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Executable,
    Select,
    Table,
    bindparam,
    exists,
    func,
    literal_column,
    or_,
    select,
    union_all,
    update,
)

from webapp.clock import SECOND, Instant
from webapp.orders.book import Book
from webapp.orders.model import Attempt, Order, Priority, Question
from webapp.orders.review import review
from webapp.providers.protocol import RefundRequest
from webapp.store.database import Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.operations import continuity
from webapp.store.tables.orders import attempts, orders, payments, questions, refunds

LEASE = 12 * SECOND  # longer than any call's timeout
REFUND_QUEUE = -1
# Served in this order.
QUEUES = (Priority.WAITED_FOR, REFUND_QUEUE, Priority.DEADLINE, Priority.STUCK, Priority.ROUTINE)


class RefundCall(NamedTuple):
    order_id: int
    request: RefundRequest
    asked_at: Instant


class Head(NamedTuple):
    queue: int
    due: int  # how many are, up to the limit that was given
    first_at: Instant
    next_at: Instant | None  # of those that are not due yet


def _queue(table: Table, queue: int, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    unleased = or_(table.c.leased_until.is_(None), table.c.leased_until <= bindparam("now"))
    due = select(*columns).where(table.c.due_at <= bindparam("until"), unleased)
    if table is not questions:
        due = due.where(table.c.account == bindparam("name"))
    if table is not refunds:
        due = due.where(table.c.priority == queue)
    return due.order_by(table.c.due_at).limit(bindparam("limit"))


def _heads(queues: Iterable[tuple[Table, int]]) -> Executable:
    def head(table: Table, queue: int) -> Select[*tuple[Any, ...]]:
        due_at = _queue(table, queue, table.c.due_at).subquery().c.due_at
        is_due = due_at <= bindparam("now")
        figures = (func.count().filter(is_due), func.min(due_at), func.min(due_at).filter(~is_due))
        return select(literal_column(str(int(queue))), *figures)

    return union_all(*starmap(head, queues))


def _taking(table: Table, priority: Priority) -> Executable:
    """It locks the order, which every change to its records needs. Whoever holds that lock wakes us later."""
    due = _queue(table, priority, table.c.id, table.c.order_id).join_from(table, orders)
    return due.with_for_update(key_share=True, skip_locked=True, of=orders)


_WAITING = _heads((refunds if queue == REFUND_QUEUE else attempts, queue) for queue in QUEUES)
_WAITING_FOR_SHOP = _heads((questions, priority) for priority in Priority if priority != Priority.ROUTINE)
_TAKE = {(table, each): _taking(table, each) for table in (attempts, questions) for each in Priority}
# Ever leased; or sent in a time that a restore has lost.
_MAY_HAVE_BEEN_SENT = refunds.c.leased_until.is_not(None) | exists().where(continuity.c.least_version > 0)
_TAKE_REFUNDS = (
    _queue(refunds, REFUND_QUEUE, refunds.c.order_id, refunds.c.id)
    .add_columns(payments.c.reference, payments.c.transaction_id)
    .add_columns(refunds.c.amount, refunds.c.currency, payments.c.amount, _MAY_HAVE_BEEN_SENT)
    .join_from(refunds, payments, payments.c.id == refunds.c.payment_id)
    .with_for_update(skip_locked=True, of=refunds)
)
_LEASE_REFUNDS = (
    update(refunds).where(among(refunds.c.id, listed("ids"))).values(leased_until=bindparam("until"))
)


def waiting(tx: Transaction, account: str | None, now: Instant, limit: int) -> list[Head]:
    """The first calls in each queue that has some, up to a second ahead. No account means the shop."""
    statement = _WAITING if account else _WAITING_FOR_SHOP
    rows = tx.execute(statement, {"name": account, "now": now, "until": now + SECOND, "limit": limit})
    return [Head(*row) for row in rows if row[2] is not None]


def next_due(tx: Transaction, account: str, priority: Priority) -> Instant | None:
    due = (attempts.c.account == account, attempts.c.priority == priority, attempts.c.due_at.is_not(None))
    return tx.execute(select(func.min(attempts.c.due_at)).where(*due)).scalar()


def lease_attempts(book: Book, account: str, priority: Priority, limit: int) -> list[tuple[Order, Attempt]]:
    return _lease(book, attempts, account, priority, limit)


def lease_questions(book: Book, priority: Priority, limit: int) -> list[tuple[Order, Question]]:
    return _lease(book, questions, None, priority, limit)


def _lease(
    book: Book, table: Table, account: str | None, priority: Priority, limit: int
) -> list[tuple[Order, Any]]:
    now = book.now
    due = book.tx.execute(
        _TAKE[table, priority], {"name": account, "now": now, "until": now, "limit": limit}
    ).all()
    locked, leased = book.lock(order_id for _, order_id in due), []
    for id, order_id in due:
        order = locked[order_id]
        if book.pause or book.watching:
            review(book, order)  # that may have begun while the call waited
        for record in getattr(order, table.name):
            # Read again under the lock, since another instance may have taken it a moment before.
            if record.id == id and take(record, now):
                leased.append((order, record))
    return leased


def is_free(record: Attempt | Question, now: Instant) -> bool:
    """It is due, and nobody has it."""
    return record.due_at is not None and record.due_at <= now and (record.leased_until or 0) <= now


def take(record: Attempt | Question, now: Instant) -> bool:
    """Lease it, if it is free. Its order is locked."""
    if free := is_free(record, now):
        record.leased_until = now + LEASE
    return free


def lease_refunds(tx: Transaction, account: str, limit: int) -> list[RefundCall]:
    """A refund that was ever leased may have been sent, whatever became of the instance that held it."""
    rows = tx.execute(_TAKE_REFUNDS, {"name": account, "now": tx.now, "until": tx.now, "limit": limit})
    calls = [RefundCall(order_id, RefundRequest(*request), tx.now) for order_id, *request in rows]
    _set_refunds_lease(tx, [call.request.refund_id for call in calls], tx.now + LEASE)
    return calls


def release_refunds(tx: Transaction, refund_ids: Collection[str]) -> None:
    _set_refunds_lease(tx, refund_ids, 0)


def _set_refunds_lease(tx: Transaction, ids: Collection[str], until: Instant) -> None:
    if ids:
        tx.execute(_LEASE_REFUNDS, {"ids": ids, "until": until})


def hasten_retries(tx: Transaction, account: str | None) -> None:
    """The provider, or else the shop, is back: orders that wait to close need not sit out their back-off."""
    table, mine = (attempts, [attempts.c.account == account]) if account else (questions, [])
    closing = table.c.priority.in_([Priority.DEADLINE, Priority.STUCK])
    later = select(table.c.id).where(*mine, closing, table.c.due_at > tx.now, table.c.failures > 0)
    ids = later.with_for_update(skip_locked=True)
    tx.execute(update(table).where(table.c.id.in_(ids)).values(due_at=tx.now))


def accounts_with_work(tx: Transaction) -> set[str]:
    """Hops along the index from one account to the next, however many calls each has."""
    found: set[str] = set()
    for table in (attempts, refunds):
        name: str | None = ""
        while name is not None:
            following = select(table.c.account).where(table.c.account > name, table.c.due_at.is_not(None))
            name = tx.execute(following.order_by(table.c.account).limit(1)).scalar()
            found |= {name} if name else set()
    return found
