"""Reading pasted order numbers, by the five rules in docs/bulk.md."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass, field
from io import StringIO
from itertools import chain, takewhile, tee, zip_longest

from webapp.bulk.jobs import MOST_ORDERS, too_many
from webapp.bulk.spellings import SCIENTIFIC, Finder, is_heading, is_rounded, look_up, paced, shown
from webapp.limits import STRAY_MARKS
from webapp.refusals import Refusal

EVERY_COLUMN = 0
MOST_CHARACTERS = 4_000_000
MOST_COLUMNS = 50  # to pick from
TOP_ROWS = 10  # in which a heading may stand

_SEPARATORS = "\t;；|,，、"  # a table is split at the first of these that its first row holds
_END = "\ufeff"  # never in the text, from which it is removed
_UNSPLIT = rf'=?"(?:[^"]|""){{1,80}}"|“[^”]{{1,80}}”|{SCIENTIFIC}'
_CELL = re.compile(rf"{_UNSPLIT}|[^\s{_SEPARATORS}][^{_SEPARATORS}]*")
_WORD = re.compile(rf"{_UNSPLIT}|(?:[#＃]\s*)?[^\s{_SEPARATORS}]+")
_DIGIT = re.compile(r"\d")


@dataclass(slots=True)
class Reading:
    numbers: list[str] = field(default_factory=list)  # each once, in the order pasted
    missing: list[str] = field(default_factory=list)
    rounded: list[str] = field(default_factory=list)  # by a spreadsheet, past recovery
    repeated: int = 0
    headings: list[str] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)
    blank: int = 0


class WhichColumn(Exception):
    def __init__(self, rows: list[list[str]]) -> None:
        top = [row[:MOST_COLUMNS] for row in rows if len(row) > 1][:TOP_ROWS] or rows[:TOP_ROWS]
        cells = (list(filter(None, map(shown, column))) for column in zip_longest(*top, fillvalue=""))
        self.samples = {column: some[:4] for column, some in enumerate(cells, 1) if some}


def read(text: str, find: Finder, column: int | None = None) -> Reading:
    """`column` is the person's answer to `WhichColumn`, counted from 1."""
    if len(text) > MOST_CHARACTERS:
        raise Refusal("list_too_long", "The list is too long. Paste only the column of order numbers.")
    lines = STRAY_MARKS.sub("", text).rstrip("\r\n").splitlines()
    above = _count_titles(find, lines)
    titles, lines = [line for line in lines[:above] if line.strip()], lines[above:]
    heading = _split(_CELL, titles[-1]) if titles and column != EVERY_COLUMN else []
    if len(heading) > 1 and any(map(is_heading, heading)):
        return _table(find, titles, lines, titles[-1], column)
    known, several = look_up(find, paced(lines)), sum(bool(line.strip()) for line in lines) > 1
    numbered = enumerate(paced(lines), above + 1)
    rows, ahead = tee([line] if line in known else _entries(find, line, n) for n, line in numbered)
    for line, row in zip(lines, ahead, strict=True) if column != EVERY_COLUMN else ():
        wide = len(row) > 1 or (row and line.startswith("\t"))  # an empty first cell is a column too
        if wide and (several or "\t" in line.strip() or set(row) - look_up(find, row).keys()):
            return _table(find, titles, lines, line, column)
    return _sort(find, list(paced(chain.from_iterable(rows))), Reading(headings=list(map(shown, titles))))


def _entries(find: Finder, line: str, n: int) -> list[str]:
    """A line's cells. One that is no order, but has an order among its words, is split at its spaces."""
    cells = [(cell, _split(_WORD, cell)) for cell in _split(_CELL, line)]
    known = look_up(find, (each for cell, words in cells if len(words) > 1 for each in (cell, *words)))
    parts = [words if cell not in known and known.keys() & words else [cell] for cell, words in cells]
    strange = (word for part in parts if len(part) > 1 for word in part if word not in known)
    if "\t" not in line.strip() and not all(map(_DIGIT.search, strange)):
        raise Refusal("prose", f"Line {n} has words that are not order numbers.", line=n, text=shown(line))
    return list(chain(*parts))


def _count_titles(find: Finder, lines: list[str]) -> int:
    """The lines down to a heading, or else the opening lines with no digit. None of them names an order."""
    pieces = ([line, *_split(_CELL, line), *_split(_WORD, line)] for line in lines[:TOP_ROWS])
    top = list(takewhile(lambda some: not look_up(find, some), pieces))
    headed = [n for n, (line, *_) in enumerate(top, 1) if any(map(is_heading, _split(_CELL, line)))]
    plain = takewhile(lambda some: not _DIGIT.search(some[0]), top[: len(lines) - 1])
    return headed[-1] if headed else len(list(plain))


def _table(find: Finder, titles: list[str], lines: list[str], first: str, column: int | None) -> Reading:
    separator = next((each for each in _SEPARATORS if each in first), " ")
    heading, rows = _rows(titles[-1:], separator), _rows(lines, separator)
    named = [c for c, cell in enumerate(chain(*heading), 1) if is_heading(cell) and first in titles]
    if not (column := named[0] if len(named) == 1 else column):
        raise WhichColumn(heading + rows)
    cells = [cell for row in rows for cell in row[column - 1 : column] if cell.strip()]
    reading = Reading(headings=list(map(shown, titles)), columns=[column], blank=len(rows) - len(cells))
    return _sort(find, cells, reading)


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    reader = csv.reader(StringIO("\n".join([*lines, _END])), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a cell of over 128 KB
        *rows, last = (row for row in paced(reader) if "".join(row).strip())
        if last == [_END]:  # or else a quote swallowed it, with every later row
            return rows
    raise Refusal("open_quote", "The list has a quotation mark that is never closed. Remove it.")


def _sort(find: Finder, entries: list[str], reading: Reading) -> Reading:
    known = look_up(find, entries)
    found = [known[entry] for entry in entries if entry in known]
    unknown = [name for entry in paced(entries) if entry not in known and (name := shown(entry))]
    missing = [name for name in paced(unknown) if not is_rounded(name)]
    reading.rounded = list(filter(is_rounded, paced(unknown)))  # two that look alike were different orders
    reading.numbers, reading.missing = list(dict.fromkeys(found)), list(dict.fromkeys(missing))
    reading.repeated = len(found + missing) - len(reading.numbers + reading.missing)
    if len(reading.numbers + reading.missing + reading.rounded) > MOST_ORDERS:
        raise too_many()
    return reading


def _split(pattern: re.Pattern[str], text: str) -> list[str]:
    return [piece[0].strip() for piece in paced(pattern.finditer(text)) if shown(piece[0])]
