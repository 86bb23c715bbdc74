"""Reading pasted order numbers. One column is a list, a table needs its column named, prose is refused."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from typing import TypeVar

from webapp.bulk.jobs import MOST_ORDERS, too_many
from webapp.bulk.spellings import SCIENTIFIC, Finder, is_rounded, look_up, shown
from webapp.limits import STRAY_MARKS
from webapp.refusals import Refusal
from webapp.runtime.turns import let_others_run

T = TypeVar("T")

EVERY_COLUMN = 0
MOST_CHARACTERS = 4_000_000
MOST_ENTRIES = 3 * MOST_ORDERS  # with repeats
MOST_COLUMNS = 50  # to pick from
TOP_ROWS = 10  # in which a heading may stand

_SEPARATORS = "\t;；|,，、"
_END = "\ufeff"  # never in the text, from which it is removed
_LINE_END = re.compile("\r\n|[\r\x0b\x0c\x85\u2028\u2029]")
_UNSPLIT = rf'=?"(?:[^"]|""){{1,80}}"|“[^”]{{1,80}}”|{SCIENTIFIC}'
_CELL = re.compile(rf"{_UNSPLIT}|[^\s{_SEPARATORS}][^{_SEPARATORS}]*")
_WORD = re.compile(rf"{_UNSPLIT}|(?:[#＃]\s*)?\S+")
_DIGITS = re.compile(r"\d+")
_HEADING = re.compile(
    r"(merchant)?order(numbers?|no|nr|ids?|ref|reference)?|outtradeno|(商户|商家)?订单(编?号码?)?"
)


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
        top = list(islice((row for row in rows if len(row) > 1), TOP_ROWS))
        cells = {c: [shown(_cell(row, c)) for row in top] for c in range(1, MOST_COLUMNS + 1)}
        self.samples = {c: list(filter(None, some))[:4] for c, some in cells.items() if any(some)}


def read(text: str, find: Finder, column: int | None = None) -> Reading:
    """`column` is the person's answer to `WhichColumn`, counted from 1."""
    if len(text) > MOST_CHARACTERS:
        raise Refusal("list_too_long", "The list is too long. Paste only the column of order numbers.")
    text = _LINE_END.sub("\n", STRAY_MARKS.sub("", text))
    for separator in _SEPARATORS:
        top = list(islice(_rows(text, separator), TOP_ROWS))
        for at, row in enumerate(top, 1):
            named = [c for c, cell in enumerate(row[:200], 1) if _is_heading(cell)]
            if len(named) == 1 and sum(map(bool, row)) > 1 and not look_up(find, chain(*top[:at])):
                return _column(find, _table(text, separator), named[0], at)
    return _without_named_column(text, find, column)


def _without_named_column(text: str, find: Finder, column: int | None) -> Reading:
    lines = _at_most((n, line) for n, line in _paced(enumerate(text.split("\n"), 1)) if line.strip())
    whole = look_up(find, (line for _, line in lines))
    lines = [(n, line) for n, line in _paced(lines) if line in whole or shown(line)]
    titles = _titles(find, [line for _, line in lines[:TOP_ROWS]])
    lines = lines[len(titles) :]
    shapes = set(map(_shape, _paced(whole.values())))  # beside `INV 7`, an unknown `INV 9` is not order 9
    rows = [[s] if s in whole or _shape(s) in shapes else _split(_CELL, s) for _, s in _paced(lines)]
    tabbed = any(len(row) > 1 and "\t" in line.strip() for row, (_, line) in zip(rows, lines, strict=True))
    in_cells = len(rows) > 1 and any(len(row) > 1 for row in rows)
    if column != EVERY_COLUMN and (tabbed or (in_cells and look_up(find, chain(*rows[:200])))):
        separator = max(_SEPARATORS, key=lambda each: sum(each in line.strip() for _, line in lines[:200]))
        return _picked(find, _table(text, separator), column)

    known = whole | look_up(find, _at_most(cell for cell in chain(*rows) if cell not in whole))
    shapes = set(map(_shape, _paced(known.values())))
    for at, (n, line) in _paced(enumerate(lines)):
        split = [[c] if c in known or _shape(c) in shapes else _split(_WORD, c) for c in rows[at]]
        words = [word for some in split if len(some) > 1 for word in some if not _DIGITS.search(word)]
        if words and set(words) - look_up(find, words).keys():
            message = f"Line {n} has words that are not order numbers."
            raise Refusal("prose", message, line=n, text=shown(line))
        rows[at] = list(chain(*split))
    entries = _at_most(chain(*rows))
    known |= look_up(find, (each for each in entries if each not in known))
    shapes = set(map(_shape, _paced(known.values())))
    alike = all(each in known or is_rounded(each) or _shape(each) in shapes for each in _paced(entries))
    if column != EVERY_COLUMN and known and len(entries) > len(rows) and (len(rows) > 1 or not alike):
        return _picked(find, rows, column, titles)
    return _sort(entries, known, Reading(headings=titles))


def _titles(find: Finder, lines: list[str]) -> list[str]:
    """The lines down to a heading, or else opening words with no digit. None of them names an order."""
    top = list(takewhile(lambda line: not look_up(find, [line, *_split(_CELL, line)]), lines))
    headed = [
        at for at, line in enumerate(top, 1) if _is_heading(line, "orders", "number", "numbers", "单号")
    ]
    words = takewhile(lambda line: " " in shown(line) and not _DIGITS.search(line), top[: len(lines) - 1])
    plain = list(takewhile(lambda line: not look_up(find, _split(_WORD, line)), words))
    return [shown(line) for line in (top[: headed[-1]] if headed else plain)]


def _picked(find: Finder, rows: list[list[str]], column: int | None, titles: Iterable[str] = ()) -> Reading:
    if column is None:
        raise WhichColumn(rows)
    top = [_cell(row, column) for row in rows[:-1][:TOP_ROWS]]
    above = takewhile(lambda cell: not _DIGITS.search(cell) and not look_up(find, [cell]), top)
    reading = _column(find, rows, column, len(list(above)))
    reading.headings[:0] = titles
    return reading


def _column(find: Finder, rows: list[list[str]], column: int, above: int) -> Reading:
    cells = [cell for row in rows[above:] if (cell := _cell(row, column)).strip()]
    headings = [shown(" ".join(row)) for row in rows[:above]]
    reading = Reading(headings=headings, columns=[column], blank=len(rows) - above - len(cells))
    return _sort(cells, look_up(find, cells), reading)


def _sort(entries: list[str], known: dict[str, str], reading: Reading) -> Reading:
    seen = set()
    for entry in _paced(entries):
        name = known.get(entry) or shown(entry)
        if entry not in known and is_rounded(entry):
            reading.rounded.append(name)  # two that look alike were different orders
        elif (name, entry in known) in seen:
            reading.repeated += 1
        elif name:
            (reading.numbers if entry in known else reading.missing).append(name)
            seen.add((name, entry in known))
    if len(seen) + len(reading.rounded) > MOST_ORDERS:
        raise too_many()
    return reading


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    with suppress(csv.Error):  # a cell of over 128 KB: a run of numbers, or a quote that never closes
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        yield from (row for row in _paced(rows) if "".join(row).strip())


def _table(text: str, separator: str) -> list[list[str]]:
    rows = _at_most(_rows(f"{text}\n{_END}", separator))
    if rows[-1:] != [[_END]]:  # the quote swallowed every later row
        raise Refusal("open_quote", "The list has a quotation mark that is never closed. Remove it.")
    return rows[:-1]


def _cell(row: list[str], column: int) -> str:
    return row[column - 1] if column <= len(row) else ""


def _split(pattern: re.Pattern[str], text: str) -> list[str]:
    return _at_most(piece[0].strip() for piece in pattern.finditer(text) if shown(piece[0]))


def _is_heading(cell: str, *also: str) -> bool:
    name = re.sub(r"[\W_]", "", shown(cell).casefold())
    return name in also or bool(_HEADING.fullmatch(name))


def _shape(entry: str) -> str:
    return _DIGITS.sub("0", shown(entry)).casefold().removeprefix("#")


def _paced(things: Iterable[T]) -> Iterator[T]:
    for count, thing in enumerate(things, 1):
        if count % 500 == 0:
            let_others_run()
        yield thing


def _at_most(found: Iterable[T]) -> list[T]:
    some = list(islice(_paced(found), MOST_ENTRIES + 1))
    if len(some) > MOST_ENTRIES:
        raise too_many()
    return some
