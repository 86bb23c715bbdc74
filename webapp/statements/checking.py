"""Taking one account's statements from loaded to done, in short steps that any instance can take over."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import TypeVar

from sqlalchemy import ColumnElement, delete, exists, or_, select, update

from webapp.clock import MINUTE
from webapp.orders.book import Book
from webapp.orders.schedule import back_off
from webapp.providers.protocol import Unavailable
from webapp.providers.statements.protocol import Line
from webapp.runtime.accounts import Account
from webapp.runtime.services import CHANGED, Services
from webapp.runtime.turns import let_others_run
from webapp.statements import accounts, dating, only_ours, settling, sums
from webapp.statements.asking import Asker
from webapp.statements.kinds import matcher
from webapp.statements.matching import Paid
from webapp.statements.model import LINES, STATEMENTS, Outcome, Stage, Statement, StoredLine, is_current, save
from webapp.statements.storing import insert_lines
from webapp.store.database import Transaction
from webapp.store.tables.statements import statement_lines, statements

SETTLED_AT_ONCE = 25
T = TypeVar("T")

_line = statement_lines.c
_JUDGED_AGAIN = (Outcome.ASKED, Outcome.WAITING, Outcome.CASE)


class Checker:
    def __init__(self, services: Services, account: Account, asker: Asker) -> None:
        self._services, self._account, self._asker = services, account, asker
        self._outages = 0
        self._ask_from = 0

    def check(self) -> None:
        """Until nothing is due."""
        with self._services.database.read() as tx:
            due = self._due(tx)
        if not due:
            return
        with suppress(accounts.Busy):
            for statement in due:
                if statement.stage == Stage.COMPARING:
                    self._compare(statement)
            with self._services.database.read() as tx:
                due = self._due(tx)
            # The newest file of a day first, so that it takes over the cases of the one that it replaced.
            for statement in sorted(due, key=lambda it: (it.replaced_by is not None, it.day)):
                self._finish(statement)
            self._services.database.write(lambda tx: accounts.release(tx, *self._lease))

    def _due(self, tx: Transaction) -> list[Statement]:
        is_due = or_(_line.due_at <= tx.now, statements.c.replaced_by.is_not(None))
        has_lines = exists().where(_line.statement_id == statements.c.id, _line.due_at.is_not(None), is_due)
        its = statements.c.account == self._account.name, statements.c.stage != Stage.LOADING
        return STATEMENTS.load(
            tx, STATEMENTS.select.where(*its, or_(statements.c.stage != Stage.DONE, has_lines))
        )

    def _compare(self, statement: Statement) -> None:
        earlier_try = _line.statement_id == statement.id, _line.position >= statement.length
        self._change(lambda book: book.tx.execute(delete(statement_lines).where(*earlier_try)))
        count, renewed_at = 0, self._services.now()
        added = deepcopy(statement.sums)
        for lines in only_ours.find(self._services, statement):
            if added is not None:
                sums.add(added, lines)
            for line in lines:
                line.position, count = statement.length + count, count + 1
            if lines or self._services.now() > renewed_at + accounts.LEASE // 4:
                self._change(lambda book, lines=lines: insert_lines(book.tx, lines))  # type: ignore[misc]
                renewed_at = self._services.now()

        def end(book: Book) -> None:
            this = update(statements).where(statements.c.id == statement.id, is_current)
            book.tx.execute(this.values(stage=Stage.ASKING, only_ours=count, sums=added))
            # This statement may explain, or end the wait of, the lines of the account's others.
            others = select(statements.c.id).where(statements.c.account == statement.account, is_current)
            open_lines = _line.statement_id.in_(others), _line.due_at > 0, _line.outcome.in_(_JUDGED_AGAIN)
            book.tx.execute(update(statement_lines).where(*open_lines).values(due_at=0))

        self._change(end)

    def _finish(self, statement: Statement) -> None:
        # All are asked first: the answer about a refund can explain its payment.
        while not statement.replaced_by and self._ask(statement):
            let_others_run()
        if not statement.replaced_by:
            self._date_refunds(statement)
        while self._change(lambda book: self._settle(book, statement.id)):
            let_others_run()
        self._services.broadcast.send(CHANGED)

    def _date_refunds(self, statement: Statement) -> None:
        with self._services.database.read() as tx:
            payment_ids = dating.undated(tx, statement)
        for start in range(0, len(payment_ids), dating.AT_ONCE):
            with self._services.database.read() as tx:
                found = dating.times(tx, statement, payment_ids[start : start + dating.AT_ONCE])
            if found:
                self._change(lambda book, found=found: dating.save(book.tx, found))  # type: ignore[misc]
            let_others_run()

    def _ask(self, statement: Statement) -> bool:
        with self._services.database.read() as tx:
            due = _line.outcome == Outcome.ASKING, _line.due_at <= tx.now
            lines = _lines(tx, statement, due, self._asker.at_once) if tx.now >= self._ask_from else []
            known = matcher(self._services, tx, statement).payments(line.transaction_id for line in lines)
        if not lines:
            return False
        self._change(lambda book: None)
        results = self._asker.ask([_as_we_know_it(line, known.get(line.transaction_id)) for line in lines])
        self._change(lambda book: self._asker.record(book, lines, results))
        down = all(isinstance(result, Unavailable) for result in results)
        self._outages = self._outages + 1 if down else 0
        self._ask_from = (
            self._services.now() + back_off(statement.account, self._outages, 5 * MINUTE) if down else 0
        )
        return not down

    def _settle(self, book: Book, statement_id: int) -> bool:
        tx = book.tx
        [statement] = STATEMENTS.load(tx, STATEMENTS.select.where(statements.c.id == statement_id))
        due: Sequence[ColumnElement[bool]] = _line.outcome.in_(_JUDGED_AGAIN), _line.due_at <= tx.now
        if statement.replaced_by:
            due = [_line.due_at.is_not(None), ~self._is_checking_day(statement)]
        if lines := _lines(tx, statement, due, SETTLED_AT_ONCE):
            settling.settle(book, matcher(self._services, tx, statement), statement, lines)
        elif statement.stage == Stage.ASKING:
            save(tx, statement.id, stage=Stage.DONE, done_at=tx.now)
        return bool(lines)

    def _is_checking_day(self, statement: Statement) -> ColumnElement[bool]:
        of_day = statements.c.account == statement.account, statements.c.day == statement.day
        return exists().where(*of_day, is_current, statements.c.stage != Stage.DONE)

    @property
    def _lease(self) -> tuple[str, str]:
        return self._account.name, self._services.instance_id

    def _change(self, work: Callable[[Book], T]) -> T:
        def leased(book: Book) -> T:
            accounts.lease(book.tx, *self._lease)
            return work(book)

        return self._services.change(self._account.actor, leased)


def _lines(
    tx: Transaction, statement: Statement, conditions: Sequence[ColumnElement[bool]], limit: int
) -> list[StoredLine]:
    its = LINES.select.where(_line.statement_id == statement.id, _line.due_at.is_not(None))
    return LINES.load(tx, its.where(*conditions).order_by(_line.outcome, _line.due_at).limit(limit))


def _as_we_know_it(line: StoredLine, payment: Paid | None) -> Line:
    """Under the reference that the provider has answered to before, if there is one."""
    return (
        line.as_given._replace(reference=payment.reference) if payment and payment.account else line.as_given
    )
