"""CSV that a spreadsheet shows as we wrote it: no cell runs as a formula or turns into a number or a date."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from webapp.runtime.turns import let_others_run

Cell = str | int | Decimal | None
Rows = Sequence[Sequence[Cell]]

_BOM = "\ufeff"  # without it, Excel reads the file in the machine's own code page
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember|t)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_CONVERTED = re.compile(
    rf"(?![1-9][0-9]{{0,10}}$)"  # a short whole number comes through as it is
    rf"(?:true|false|(?=\D*\d)(?:[\d\s.,:/%$¥￥€£()+\-e年月日]|[ap]m|{_MONTH})++)",
    re.IGNORECASE,
)


def as_text(text: str) -> str:
    if _FORMULA.match(text):
        return f"'{text}"
    # A trailing tab does not show, and keeps `0042`, `12-3` and an 18-digit number as text.
    return f"{text}\t" if _CONVERTED.fullmatch(text) else text


def stream(headings: Sequence[str], pages: Iterable[Rows]) -> Iterator[bytes]:
    """One piece for each page, so memory stays flat and closing orders gets its turns."""
    yield (_BOM + _lines([headings])).encode()
    for rows in pages:
        yield _lines(rows).encode()
        let_others_run()


def _lines(rows: Rows) -> str:
    lines = io.StringIO()
    writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return lines.getvalue()
