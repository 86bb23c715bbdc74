"""What the readers of all providers' files share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import IO, ClassVar, Generic, TypeVar

from webapp.providers.settings import CommonSettings
from webapp.providers.statements.protocol import PAYMENT, Line, Pace, PassedOver
from webapp.refusals import Refusal
from webapp.statements.files import cells, packing
from webapp.statements.files.table import Columns, Table

AROUND_MIDNIGHT = timedelta(minutes=10)  # so near it, a line may be on the neighbouring day's statement
MOST_KINDS = 40  # of lines that are passed over; the rest count as unknown
S = TypeVar("S", bound=CommonSettings)


class Layout(ABC, Generic[S]):
    """Reads one statement. `zone`, `passed_over` and the `has_` flags are final after its last line."""

    title: ClassVar[str]
    columns: ClassVar[Columns]
    required: ClassVar[tuple[str, ...]]
    zone: tzinfo

    def __init__(self, settings: S, day: date, pace: Pace = lambda: None) -> None:
        self.settings, self.day, self.pace = settings, day, pace
        self.passed_over: Counter[str] = Counter()  # the lines that are no payment or refund, by kind
        self.has_payments = self.has_refunds = True  # or else this kind of file leaves them out
        self._day_seen = False
        self._other_day: date | None = None

    def lines(self, sent: IO[bytes]) -> Iterator[Line]:
        """A refusal can come after the last line, so nothing may be done with them before the end."""
        found, lacks = False, None
        for file in packing.files_in(sent):
            table = Table(file)
            if table.find_headings(self.columns, *self.required):  # a zip has a summary too
                found = True
                try:
                    yield from self.read(table)
                except cells.Unreadable as fault:
                    raise table.refusal(fault) from None
                self.pass_over("above_headings", sum(map(_says_something, table.above)))
            else:
                self.pass_over("other_file", table.count_lines())
            lacks = lacks or table.lacks
        if lacks and not found:
            raise lacking(lacks)
        if not found:
            headings = ", ".join(self.columns[name][0] for name in self.required)
            message = f"This is not {self.title}, which has the columns {headings}."
            raise Refusal("not_a_statement", message, headings=headings)
        if self._other_day and not self._day_seen:
            raise self.another_day(self._other_day)

    @abstractmethod
    def read(self, table: Table) -> Iterator[Line]: ...

    def sifted(self, listed: Iterator[Line | PassedOver]) -> Iterator[Line]:
        """For a provider that lists the day, and has no file."""
        for each in listed:
            if isinstance(each, PassedOver):
                self.pass_over(each.kind)
            else:
                yield each

    def pass_over(self, kind: str, lines: int = 1) -> None:
        if lines:
            has_room = kind in self.passed_over or len(self.passed_over) < MOST_KINDS
            self.passed_over[kind if has_room else "unknown"] += lines

    def dated(self, kind: str, at: datetime) -> int:
        """Some layouts date a refund by its payment, so refunds count only where nothing is of this day."""
        if at.date() == self.day or self._is_near_midnight(at):
            self._day_seen = True
        elif kind == PAYMENT:
            raise self.another_day(at.date())
        else:
            self._other_day = at.date()
        return cells.instant(at)

    def _is_near_midnight(self, at: datetime) -> bool:
        since_start = at - datetime.combine(self.day, time(), at.tzinfo)
        return -AROUND_MIDNIGHT <= since_start <= timedelta(days=1) + AROUND_MIDNIGHT

    def another_day(self, found: date) -> Refusal:
        message = f"The file has lines of {found}, so it is not the statement of {self.day}."
        return Refusal("statement_of_another_day", message, found=str(found), day=str(self.day))


def _says_something(text: str) -> bool:
    """Unlike a blank line, or a remark such as those that head Alipay's bill."""
    return text.lstrip('\ufeff",; \t\r\n')[:1] not in ("", "#")


def lacking(column: str) -> Refusal:
    message = f"The file lacks the column {column}. Export it again with that column."
    return Refusal("not_a_statement", message, lacks=column)


def another_merchant(found: str, ours: str) -> Refusal:
    message = f"The file is for merchant {found}, and this account is {ours}."
    return Refusal("statement_of_another_merchant", message, found=found, ours=ours)


def check_count(stated: int, read: int) -> None:
    if stated != read:
        message = f"The file's own total says {stated:,} lines, but it has {read:,}. Download it again."
        raise Refusal("statement_cut_short", message)
