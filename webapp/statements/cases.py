"""The cases of lines that stay unexplained. One ends when its lines agree, or when a lead dismisses it."""

from sqlalchemy import exists, insert, select, update

from webapp.access import audit
from webapp.actions import unmatched_money
from webapp.currencies import in_major_units
from webapp.orders import cases as order_cases
from webapp.orders.book import Book
from webapp.orders.model import Actor, Case, Order
from webapp.orders.reasons import STATEMENT_CASES, Reason
from webapp.orders.records import CASES
from webapp.orders.review import review
from webapp.queries import queue
from webapp.refusals import Refusal
from webapp.runtime.services import CHANGED, Services
from webapp.statements import accounts
from webapp.statements.model import LINES, Found, Outcome, Statement, StoredLine
from webapp.store.database import Transaction
from webapp.store.tables.orders import case_is_open, cases
from webapp.store.tables.statements import statement_lines, statements

_REASONS: dict[str, Reason] = {
    Found.ONLY_THEIRS: Reason.ONLY_ON_STATEMENT,
    Found.ONLY_OURS: Reason.NOT_ON_STATEMENT,
    Found.DIFFERENT: Reason.STATEMENT_DIFFERS,
}


def open_for(book: Book, statement: Statement, line: StoredLine, ours: tuple[int, str] | None) -> None:
    """An order has one case of each reason, which its further lines join."""
    if _inherit(book.tx, statement, line):
        return
    order = _order(book, line.order_id)
    reason = _REASONS[Found.DIFFERENT if ours else line.found]
    case = order_cases.find(order, reason) if order else None
    line.outcome = Outcome.CASE
    line.case_id = (case or _open(book, order, reason, statement, line, ours)).id


def end_if_explained(book: Book, case_id: int) -> None:
    its = statement_lines.c.case_id == case_id, statement_lines.c.due_at.is_not(None)
    if not book.tx.execute(select(exists().where(*its))).scalar():
        _end(book, case_id)


def dismiss_either(services: Services, actor: Actor, case_id: int, reason: str | None) -> None:
    """A difference from a statement, or else unmatched money."""
    with services.database.read() as tx:
        is_difference = queue.get(tx, case_id).case.reason in STATEMENT_CASES
    (_dismiss if is_difference else unmatched_money.dismiss)(services, actor, case_id, reason)


def statement_of(tx: Transaction, case_id: int) -> int | None:
    its = select(statement_lines.c.statement_id).where(statement_lines.c.case_id == case_id)
    return max(tx.execute(its).scalars(), default=None)


def _dismiss(services: Services, actor: Actor, case_id: int, reason: str | None) -> None:
    def work(book: Book) -> None:
        tx = book.tx
        of_case = select(*statements.c["account", "day"]).where(statements.c.id == statement_of(tx, case_id))
        account, day = tx.execute(of_case).one()
        accounts.lock(tx, account)
        if not _end(book, case_id):
            raise Refusal("case_ended", "This case has already ended.")
        its = update(statement_lines).where(statement_lines.c.case_id == case_id)
        dismissed = {"outcome": Outcome.DISMISSED, "due_at": None}
        tx.execute(its.where(statement_lines.c.due_at.is_not(None)).values(dismissed))
        audit.record(tx, actor, "statement.dismissed", account=account, day=day, case=case_id, reason=reason)

    services.change(actor, work)
    services.broadcast.send(CHANGED)


def _inherit(tx: Transaction, statement: Statement, line: StoredLine) -> bool:
    """The same difference in a file that this one replaced keeps its case, or stays dismissed."""

    def facts(it: StoredLine) -> tuple[object, ...]:
        return it.kind, it.found, it.refund_id, it.amount, it.currency

    of_day = statements.c.account == statement.account, statements.c.day == statement.day
    earlier = set(
        tx.execute(select(statements.c.id).where(*of_day, statements.c.id != statement.id)).scalars()
    )
    alike = LINES.select.where(statement_lines.c.transaction_id == line.transaction_id)
    for old in LINES.load(tx, alike) if earlier else ():
        stands = old.outcome in (Outcome.CASE, Outcome.DISMISSED)
        if old.statement_id in earlier and stands and facts(old) == facts(line):
            line.outcome, line.case_id = old.outcome, old.case_id
            return True
    return False


def _open(
    book: Book,
    order: Order | None,
    reason: Reason,
    statement: Statement,
    line: StoredLine,
    ours: tuple[int, str] | None,
) -> Case:
    theirs = (line.amount, line.currency)
    sums = " ≠ ".join(f"{in_major_units(*it)} {it[1]}" for it in (theirs, ours) if it)
    detail = " · ".join(
        filter(None, (statement.account, statement.day, line.transaction_id, line.refund_id, sums))
    )
    at_risk = abs(ours[0] - line.amount) if ours and ours[1] == line.currency else line.amount
    case = Case(
        None, order.id if order else None, reason, at_risk, line.currency, book.now, detail, ended_at=book.now
    )
    # The line needs the id now. So the row is stored as ended, and the book opens it and counts that.
    row = {name: value for name, value in zip(CASES.names, CASES.values(case), strict=True) if name != "id"}
    case.id = book.tx.execute(insert(cases).values(row).returning(cases.c.id)).scalar_one()
    book.track_records([case])
    case.ended_at = None
    if order:
        order.cases.append(case)
        order.has_related_rows = True
        book.record(
            order, "order.stuck", reason=reason, detail=detail, amount=at_risk, currency=line.currency
        )
        review(book, order)
    return case


def _end(book: Book, case_id: int) -> bool:
    """The account's lock keeps others from ending it meanwhile."""
    found = CASES.load(book.tx, CASES.select.where(cases.c.id == case_id, case_is_open))
    if not found:
        return False
    [case] = found
    if order := _order(book, case.order_id):
        order_cases.end(book, order, next(each for each in order.cases if each.id == case_id))
        review(book, order)
    else:
        book.track_records([case])
        case.ended_at = book.now
    return True


def _order(book: Book, order_id: int | None) -> Order | None:
    return book.lock([order_id]).get(order_id) if order_id else None
