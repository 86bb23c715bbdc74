"""Handing out calls to providers and the shop. A lease keeps other instances off a call while it is made."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Executable,
    Select,
    Table,
    bindparam,
    func,
    literal,
    or_,
    select,
    union_all,
    update,
)

from webapp.clock import SECOND, Instant
from webapp.orders.book import Book
from webapp.orders.model import Priority
from webapp.payments.attempts import Check
from webapp.providers.protocol import RefundRequest
from webapp.store.database import Transaction
from webapp.store.sets import among, insert_rows, listed
from webapp.store.tables.operations import proven_accounts
from webapp.store.tables.orders import attempts, orders, payments, questions, refunds
from webapp.verbs.questions import Asking, begin

LEASE = 12 * SECOND  # longer than any call's timeout
REFUND_QUEUE = -1
# Served in this order.
QUEUES = (Priority.WAITED_FOR, REFUND_QUEUE, Priority.DEADLINE, Priority.STUCK, Priority.ROUTINE)


class RefundCall(NamedTuple):
    order_id: int
    request: RefundRequest
    asked_at: Instant


def _queue(table: Table, queue: int, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    unleased = or_(table.c.leased_until.is_(None), table.c.leased_until <= bindparam("now"))
    due = select(*columns).where(table.c.due_at <= bindparam("until"), unleased)
    if table is not questions:
        due = due.where(table.c.account == bindparam("name"))
    if table is not refunds:
        due = due.where(table.c.priority == queue)
    return due.order_by(table.c.due_at).limit(bindparam("limit"))


def _heads(queues: Iterable[tuple[Table, int]]) -> Executable:
    firsts = (_queue(table, queue, literal(int(queue)), table.c.due_at) for table, queue in queues)
    return union_all(*(each.subquery().select() for each in firsts))


_WAITING = _heads((refunds if queue == REFUND_QUEUE else attempts, queue) for queue in QUEUES)
_WAITING_FOR_SHOP = _heads((questions, priority) for priority in Priority if priority != Priority.ROUTINE)
# With its order, which the same transaction changes. Waiting for that lock could deadlock.
_TAKE_QUESTIONS = {
    priority: _queue(questions, priority, questions.c.order_id)
    .join_from(questions, orders)
    .with_for_update(key_share=True, skip_locked=True)
    for priority in Priority
}
_CHECK = (attempts.c.id, attempts.c.order_id, attempts.c.reference, attempts.c.next_call)
_TAKE_CHECKS = {
    priority: _queue(attempts, priority, *_CHECK).with_for_update(skip_locked=True) for priority in Priority
}
_TAKE_REFUNDS = (
    _queue(refunds, REFUND_QUEUE, refunds.c.order_id, refunds.c.id)
    .add_columns(payments.c.reference, payments.c.transaction_id)
    .add_columns(refunds.c.amount, refunds.c.currency, payments.c.amount, refunds.c.leased_until.is_not(None))
    .join_from(refunds, payments, payments.c.id == refunds.c.payment_id)
    .with_for_update(skip_locked=True, of=refunds)
)
_SET_LEASE = {
    table: update(table).where(among(table.c.id, listed("ids"))).values(leased_until=bindparam("until"))
    for table in (attempts, refunds, questions)
}


def waiting(tx: Transaction, account: str | None, now: Instant, limit: int) -> list[tuple[int, Instant]]:
    """The queue and due time of the first calls in each queue, up to a second ahead. No account: the shop."""
    statement = _WAITING if account else _WAITING_FOR_SHOP
    rows = tx.execute(statement, {"name": account, "now": now, "until": now + SECOND, "limit": limit})
    return [(queue, due_at) for queue, due_at in rows]


def next_due(tx: Transaction, account: str, priority: Priority) -> Instant | None:
    due = (attempts.c.account == account, attempts.c.priority == priority, attempts.c.due_at.is_not(None))
    return tx.execute(select(func.min(attempts.c.due_at)).where(*due)).scalar()


def lease_checks(tx: Transaction, account: str, priority: Priority, limit: int) -> list[Check]:
    rows = tx.execute(
        _TAKE_CHECKS[priority], {"name": account, "now": tx.now, "until": tx.now, "limit": limit}
    )
    checks = [Check(tx.now, *row) for row in rows]
    _set_lease(tx, attempts, [check.attempt_id for check in checks], tx.now + LEASE)
    return checks


def lease_refunds(tx: Transaction, account: str, limit: int) -> list[RefundCall]:
    """A refund that was ever leased may have been sent, whatever became of the instance that held it."""
    rows = tx.execute(_TAKE_REFUNDS, {"name": account, "now": tx.now, "until": tx.now, "limit": limit})
    calls = [RefundCall(order_id, RefundRequest(*request), tx.now) for order_id, *request in rows]
    _set_lease(tx, refunds, [call.request.refund_id for call in calls], tx.now + LEASE)
    return calls


def lease_questions(book: Book, priority: Priority, limit: int, *, sending: bool) -> list[Asking]:
    due = book.tx.execute(_TAKE_QUESTIONS[priority], {"now": book.now, "until": book.now, "limit": limit})
    begun = (begin(book, order, sending=sending) for order in book.lock(due.scalars()).values())
    askings = [each for each in begun if each]
    _set_lease(book.tx, questions, [each.question_id for each in askings], book.now + LEASE)
    return askings


def release_questions(tx: Transaction, question_ids: Collection[int]) -> None:
    _set_lease(tx, questions, question_ids, 0)


def release_checks(tx: Transaction, attempt_ids: Collection[int]) -> None:
    _set_lease(tx, attempts, attempt_ids, 0)


def release_refunds(tx: Transaction, refund_ids: Collection[str]) -> None:
    _set_lease(tx, refunds, refund_ids, 0)


def _set_lease(tx: Transaction, table: Table, ids: Collection[int | str], until: Instant) -> None:
    if ids:
        tx.execute(_SET_LEASE[table], {"ids": ids, "until": until})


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


def is_proven(tx: Transaction, identity: str) -> bool:
    return (
        tx.execute(select(proven_accounts).where(proven_accounts.c.identity == identity)).first() is not None
    )


def prove(tx: Transaction, identity: str) -> None:
    insert_rows(tx, proven_accounts, [{"identity": identity}], skip_known=True)
