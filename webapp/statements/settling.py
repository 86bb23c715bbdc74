"""Judging once more the lines that did not match: each is explained by now, waits on, or opens a case."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from sqlalchemy import select

from webapp.clock import HOUR
from webapp.orders.book import Book
from webapp.payments import unmatched
from webapp.statements import cases
from webapp.statements.matching import Matcher, Verdict
from webapp.statements.model import (
    STATEMENTS,
    Found,
    Outcome,
    Statement,
    StoredLine,
    is_current,
    save,
    save_line,
)
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.orders import payments
from webapp.store.tables.statements import statements

LOOK_AGAIN_AFTER = HOUR  # or when another statement comes


def settle(book: Book, books: Matcher, statement: Statement, lines: Sequence[StoredLine]) -> None:
    """`lines` are as this transaction read them."""
    book.lock(line.order_id for line in lines if line.order_id)
    if statement.replaced_by:
        for line in lines:
            line.outcome = Outcome.REPLACED
    else:
        _settle_ours(book, books, statement, [line for line in lines if line.found == Found.ONLY_OURS])
        _settle_theirs(book, books, statement, [line for line in lines if line.found != Found.ONLY_OURS])
    for line in lines:
        line.due_at = book.now + LOOK_AGAIN_AFTER if line.outcome in (Outcome.WAITING, Outcome.CASE) else None
        save_line(book.tx, line)
    for case_id in {line.case_id for line in lines if line.case_id and line.due_at is None}:
        cases.end_if_explained(book, case_id)


def _settle_ours(book: Book, books: Matcher, statement: Statement, lines: list[StoredLine]) -> None:
    unlisted = {line.key for line in books.unlisted(lines)}
    following = _following(book.tx, statement)
    for line in lines:
        if line.key not in unlisted:
            line.outcome = Outcome.AGREED
        elif line.outcome == Outcome.WAITING and following and following.covers(line.kind):
            cases.open_for(book, statement, line, None)


def _settle_theirs(book: Book, books: Matcher, statement: Statement, lines: list[StoredLine]) -> None:
    verdicts = books.judge([replace(line) for line in lines])
    for line, verdict in zip(lines, verdicts, strict=True):
        line.order_id = verdict.order_id
        if verdict.found == Found.MATCHED:
            line.outcome = Outcome.BOOKED if line.outcome == Outcome.ASKED else Outcome.AGREED
        elif line.outcome != Outcome.CASE:
            cases.open_for(book, statement, line, verdict.ours)
    if booked := sum(line.outcome == Outcome.BOOKED for line in lines):
        save(book.tx, statement.id, booked=statements.c.booked + booked)
    _show_unmatched_money(book, verdicts)


def _show_unmatched_money(book: Book, verdicts: Sequence[Verdict]) -> None:
    """Money from a statement has waited long enough for its order."""
    if ids := {it.payment.id for it in verdicts if it.payment and not it.order_id}:
        waiting = select(payments.c.id).where(among(payments.c.id, ids), payments.c.dismissed_at.is_(None))
        unmatched.attend(book, dict.fromkeys(book.tx.execute(waiting).scalars()))


def _following(tx: Transaction, statement: Statement) -> Statement | None:
    next_day = str(date.fromisoformat(statement.day) + timedelta(days=1))
    it = statements.c.account == statement.account, statements.c.day == next_day
    return next(iter(STATEMENTS.load(tx, STATEMENTS.select.where(*it, is_current))), None)
