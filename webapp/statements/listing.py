"""Reading statements for pages, the API and alerts."""

from collections import Counter
from collections.abc import Collection

from sqlalchemy import func, select

from webapp.refusals import Refusal
from webapp.statements import sums
from webapp.statements.model import (
    LINES,
    STATEMENTS,
    Found,
    Outcome,
    Stage,
    Statement,
    StoredLine,
    is_current,
)
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.orders import orders
from webapp.store.tables.statements import statement_lines, statements

MOST_COUNTED = 1000
MOST_OPEN_ADDED = 500
_line = statement_lines.c


def get(tx: Transaction, statement_id: int) -> Statement:
    this = statements.c.id == statement_id, statements.c.stage != Stage.LOADING
    for statement in STATEMENTS.load(tx, STATEMENTS.select.where(*this)):
        return statement
    raise Refusal("not_found", "There is no such statement.")


def days(tx: Transaction, before: str | None, limit: int) -> list[str]:
    """Those that have any statement, newest first."""
    found = select(statements.c.day).where(is_current, statements.c.day < (before or "9")).distinct()
    return list(tx.execute(found.order_by(statements.c.day.desc()).limit(limit)).scalars())


def of_days(tx: Transaction, some: Collection[str]) -> list[Statement]:
    return STATEMENTS.load(tx, STATEMENTS.select.where(is_current, among(statements.c.day, some)))


def unsettled(tx: Transaction, statement: Statement) -> Counter[str]:
    """Its lines that are still open, by outcome, up to MOST_COUNTED of each."""
    counts: Counter[str] = Counter()
    is_clean = not (statement.only_theirs or statement.only_ours or statement.different)
    for outcome in () if is_clean else (Outcome.ASKING, Outcome.WAITING, Outcome.CASE):
        its = _line.statement_id == statement.id, _line.outcome == outcome, _line.due_at.is_not(None)
        some = select(_line.position).where(*its).limit(MOST_COUNTED).subquery()
        counts[outcome] = tx.execute(select(func.count()).select_from(some)).scalar_one()
    return counts


def open_sums(tx: Transaction, statement: Statement, unsettled: Counter[str]) -> dict[str, sums.Sum] | None:
    """Of the lines that are still open. None while it is being checked, or if they are too many."""
    if statement.stage != Stage.DONE or statement.replaced_by or unsettled.total() > MOST_OPEN_ADDED:
        return None
    still_open = lines(tx, statement, "open", 0, MOST_OPEN_ADDED) if unsettled.total() else []
    return sums.by_currency(sums.add({}, still_open))


def lines(tx: Transaction, statement: Statement, shown: str, start: int, limit: int) -> list[StoredLine]:
    """`shown` is what they were found to be, "open" or "all"."""
    its = LINES.select.where(_line.statement_id == statement.id)
    if shown == "open":  # cases come after the lines being asked about, and before those that wait
        in_order = its.where(_line.due_at.is_not(None)).order_by(_line.outcome, _line.due_at, _line.position)
        return LINES.load(tx, in_order.offset(start).limit(limit))
    its = its.where(_line.position >= start).order_by(_line.position).limit(limit)
    if shown == Found.MATCHED:
        return LINES.load(tx, its.where(_line.outcome.is_(None))) if statement.matched else []
    return LINES.load(
        tx, its if shown == "all" else its.where(_line.found == shown, _line.outcome.is_not(None))
    )


def with_transaction(tx: Transaction, statement: Statement, transaction_id: str) -> list[StoredLine]:
    found = LINES.load(tx, LINES.select.where(_line.transaction_id == transaction_id))
    return [line for line in found if line.statement_id == statement.id]


def numbers(tx: Transaction, some: Collection[StoredLine]) -> dict[int, str]:
    ids = {line.order_id for line in some if line.order_id}
    return dict(tx.execute(select(orders.c.id, orders.c.number).where(among(orders.c.id, ids))).all())
