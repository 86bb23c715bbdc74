"""A statement and its lines, as they are stored. A field with a column's name is stored in that column."""

from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from enum import StrEnum

from sqlalchemy import ColumnElement, update

from webapp.clock import DAY, Instant, from_datetime
from webapp.orders.records import Mapping
from webapp.providers.statements.protocol import PAYMENT, Line
from webapp.store.database import Transaction
from webapp.store.tables.statements import statement_lines, statements

STATEMENTS_CHANGED = "statements"  # broadcast when there is one to check

# By currency, then by kind of line: the provider's sum, and ours.
Sums = dict[str, dict[str, list[int]]]


class Stage(StrEnum):
    LOADING = "loading"  # nobody sees it yet
    COMPARING = "comparing"  # looking for what only we have
    ASKING = "asking"
    DONE = "done"


class Found(StrEnum):
    MATCHED = "matched"
    ONLY_THEIRS = "only_theirs"
    ONLY_OURS = "only_ours"
    DIFFERENT = "different"
    PENDING = "pending"  # begun and not yet paid, so it is not counted


class Outcome(StrEnum):
    """What has become of a line that did not match."""

    SHARED = "shared"
    OTHER_APP = "other_app"
    BEFORE = "before"  # we began
    DELETED = "deleted"  # with its order
    PENDING = "pending"
    ASKING = "asking"
    ASKED = "asked"
    WAITING = "waiting"  # for the next day's statement
    CASE = "case"
    BOOKED = "booked"
    AGREED = "agreed"  # another statement, or later news, explained it
    DISMISSED = "dismissed"
    REPLACED = "replaced"


COUNTED = (Found.MATCHED, Found.ONLY_THEIRS, Found.ONLY_OURS, Found.DIFFERENT)


@dataclass(slots=True)
class Statement:
    id: int
    account: str
    day: str
    starts_at: Instant
    stage: str
    digest: str
    actor: str
    received_at: Instant
    has_payments: bool
    has_refunds: bool
    length: int
    matched: int = 0
    only_theirs: int = 0
    only_ours: int = 0
    different: int = 0
    booked: int = 0
    done_at: Instant | None = None
    replaced_by: int | None = None
    sums: Sums | None = None
    passed_over: dict[str, int] | None = None

    @property
    def ends_at(self) -> Instant:
        return self.starts_at + DAY

    def covers(self, kind: str) -> bool:
        return self.has_payments if kind == PAYMENT else self.has_refunds


@dataclass(slots=True)
class StoredLine:
    statement_id: int
    position: int
    kind: str
    at: Instant
    reference: str
    transaction_id: str
    refund_id: str
    amount: int
    currency: str
    found: str = Found.ONLY_THEIRS
    outcome: str | None = None
    order_id: int | None = None
    our_amount: int | None = None
    our_currency: str | None = None
    case_id: int | None = None
    due_at: Instant | None = None
    failures: int | None = None
    remark: str | None = None

    @property
    def key(self) -> tuple[int, int]:
        return self.statement_id, self.position

    @property
    def as_given(self) -> Line:
        ids = self.reference, self.transaction_id, self.refund_id
        return Line(self.kind, self.at, *ids, self.amount, self.currency)


STATEMENTS = Mapping(Statement, statements)
LINES = Mapping(StoredLine, statement_lines, "position")
is_current: ColumnElement[bool] = (statements.c.stage != Stage.LOADING) & statements.c.replaced_by.is_(None)


def start_of(day: date, zone: tzinfo) -> Instant:
    return from_datetime(datetime.combine(day, time(), zone))


def save(tx: Transaction, statement_id: int, **values: object) -> None:
    tx.execute(update(statements).where(statements.c.id == statement_id).values(values))


def save_line(tx: Transaction, line: StoredLine) -> None:
    this = statement_lines.c.statement_id == line.statement_id, statement_lines.c.position == line.position
    changing = ("outcome", "order_id", "case_id", "due_at", "failures", "remark")
    tx.execute(update(statement_lines).where(*this).values({name: getattr(line, name) for name in changing}))
