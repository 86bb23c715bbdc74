"""Reading a list of order numbers as people paste it: lines, a run of them, or a spreadsheet's columns.

A number may itself hold a space, a comma or a `#`, so a reading that names a real order wins over any other.
"""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, TypeVar

from webapp.bulk.jobs import MOST_ORDERS, too_many
from webapp.limits import INVISIBLE, STRAY_MARKS, is_printable
from webapp.refusals import Refusal

T = TypeVar("T")
Finder = Callable[[Collection[str]], Collection[str]]  # which of these are order numbers

MOST_CHARACTERS = 4_000_000
MOST_ENTRIES = 3 * MOST_ORDERS  # with repeats
LONGEST_ENTRY = 80  # a number's 64 characters, and what may surround them
MOST_WORDS = 6  # in a number that shares its line with others
MOST_COLUMNS = 20  # of a table without a header
SAMPLE_ROWS = 200
TITLE_ROWS = 10

_DELIMITERS = "\t,;，；|"
_END = "\ufeff"  # never in the text, from which it is removed
_QUOTES = "\"'`“”‘’「」"
_LINE_END = re.compile("\r\n|[\r\x0b\x0c\x85\u2028\u2029]")
_SCIENTIFIC = r"\d(?:[.,]\d+)?[Ee]\+\d+"
_ROUNDED = re.compile(rf"{_SCIENTIFIC}|\d\.\d+[Ee]\d+|\d{{15}}0+")  # Excel keeps 15 digits
_FORMATTED = re.compile(r"([1-9]\d{0,2}(?:,\d{3})+|\d+(?=\.))(?:\.0)?")  # 100,123 or 100123.0
_WORD = re.compile(rf'=?"(?:[^"]|""){{1,80}}"|“[^”]{{1,80}}”|{_SCIENTIFIC}|[^\s{_DELIMITERS}、]+')
_BREAK = re.compile(f"[{_DELIMITERS}、]")
_HEADER = re.compile(
    r"(merchant)?order(numbers?|no|nr|ids?)|outtradeno|(商户|商家)?订单编?号码?|(?P<vague>orders?|numbers?|订单|单号)"
)


@dataclass(slots=True)
class Reading:
    numbers: list[str] = field(default_factory=list)  # each once, in the order pasted
    missing: list[str] = field(default_factory=list)
    rounded: list[str] = field(default_factory=list)  # by a spreadsheet, past recovery
    repeated: int = 0
    headings: list[str] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)
    elsewhere: int = 0


def read(text: str, find: Finder, pause: Callable[[], None] = lambda: None) -> Reading:
    """`pause` is called every few milliseconds of work."""
    if len(text) > MOST_CHARACTERS:
        raise Refusal("list_too_long", "The list is too long. Paste only the column of order numbers.")
    return _Reader(find, pause).read(_LINE_END.sub("\n", STRAY_MARKS.sub("", text)))


def _plain(entry: str) -> str:
    """Without the spaces, quotes, joiners and full-width characters that pasting adds."""
    text = " ".join(unicodedata.normalize("NFKC", INVISIBLE.sub("", entry)).split())
    return text.removeprefix("=" if text.startswith('="') else "").strip(_QUOTES + " ")


def _spellings(entry: str) -> list[str]:
    """What an entry may stand for, the most literal first."""
    trimmed, plain = entry.strip(), _plain(entry)
    unquoted = trimmed[1:-1].replace('""', '"') if trimmed[:1] == trimmed[-1:] == '"' else trimmed
    unguarded = entry.removesuffix("\t").removeprefix("'")  # as our own export wrote it
    bare = plain.removeprefix("#").lstrip()
    if formatted := _FORMATTED.fullmatch(bare):
        bare = formatted[1].replace(",", "")
    literal = (entry, unguarded, trimmed, unquoted, trimmed.removeprefix("#"), trimmed.strip(_QUOTES))
    tidied = (INVISIBLE.sub("", entry).strip(), plain, bare, f"#{bare}", bare.upper(), bare.lower())
    return [each for each in dict.fromkeys((*literal, *tidied)) if is_printable(each)]


def _header_rank(cell: str) -> int:
    """2 for a heading that surely names the order numbers, 1 for one that may."""
    match = _HEADER.fullmatch(re.sub(r"[\W_]", "", _plain(cell[:LONGEST_ENTRY]).casefold()))
    return 0 if not match else 1 if match["vague"] else 2


class _Table(NamedTuple):
    delimiter: str
    first_row: int
    columns: list[int]
    hits: int  # orders named in its sample
    elsewhere: int = 0


class _Reader:
    def __init__(self, find: Finder, pause: Callable[[], None]) -> None:
        self._find = find
        self._pause = pause
        self._numbers: dict[str, str | None] = {}  # by entry
        self._reading = Reading()

    def read(self, text: str) -> Reading:
        samples = {
            each: list(islice(self._rows(text, each), SAMPLE_ROWS)) for each in _DELIMITERS if each in text
        }
        lines = (line[0] for line in re.finditer(".+", text) if line[0].strip())
        opening = list(islice(lines, SAMPLE_ROWS))
        self._look_up(opening)
        headed = (table for each in samples.items() if (table := self._headed(*each)))
        unheaded = (table for each in samples.items() if (table := self._unheaded(*each, opening)))
        if table := max(headed, key=_hits, default=None) or max(unheaded, key=_hits, default=None):
            return self._sort(self._cells(text, table))
        return self._sort(self._entries([*opening, *_at_most(lines)]))

    def _look_up(self, entries: Iterable[str]) -> None:
        unseen = (
            each for each in entries if len(each.strip()) <= LONGEST_ENTRY and each not in self._numbers
        )
        while spellings := {entry: _spellings(entry) for entry in islice(unseen, 200)}:
            real = self._find({each for some in spellings.values() for each in some})
            for entry, some in spellings.items():
                self._numbers[entry] = next((each for each in some if each in real), None)
            self._pause()

    def _named(self, entries: Iterable[str]) -> set[str]:
        return {number for entry in entries if (number := self._numbers.get(entry))}

    def _score(self, entries: list[str]) -> int:
        """A short number in scientific notation is more likely an amount than an order."""
        return len(self._named(entries)) + sum(_is_rounded(each) and "E+0" not in each for each in entries)

    def _rows(self, text: str, delimiter: str) -> Iterator[list[str]]:
        with suppress(csv.Error):  # a cell of over 128 KB: a run of numbers, or a quote that never closes
            for count, row in enumerate(csv.reader(io.StringIO(text), delimiter=delimiter)):
                if count % 500 == 0:
                    self._pause()
                if any(cell.strip() for cell in row):
                    yield row

    def _headed(self, delimiter: str, rows: list[list[str]]) -> _Table | None:
        """A table whose header says which column holds the numbers."""
        for at, row in enumerate(rows[:TITLE_ROWS]):
            ranks = [_header_rank(cell) for cell in row[:200]]
            if len(row) < 2 or not any(ranks) or not rows[at + 1 :]:
                continue
            below = {c: _column(rows[at + 1 :], c) for c, rank in enumerate(ranks) if rank}
            self._look_up([*row[:200], *(cell for cells in below.values() for cell in cells)])
            if not self._named(row):
                hits, _, column = max((len(self._named(below[c])), ranks[c], c) for c in below)
                if hits or ranks[column] == 2:
                    return _Table(delimiter, at + 1, [column], hits)
        return None

    def _unheaded(self, delimiter: str, rows: list[list[str]], lines: list[str]) -> _Table | None:
        """Rows of one width, in which only some columns hold order numbers."""
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, alike = widths.most_common(1)[0] if widths else (0, 0)
        alike = widths.total() if delimiter == "\t" else alike  # a spreadsheet's rows may end early
        if alike < max(2, 0.6 * len(rows)) or width > MOST_COLUMNS:
            return None
        cells = [_column(rows, c) for c in range(min(max(widths), MOST_COLUMNS))]
        self._look_up(cell for column in cells for cell in column)
        hits = [self._score(column) for column in cells]
        columns = [c for c, count in enumerate(hits) if count * 2 > max(hits)]
        if len(columns) == len(cells) or max(hits) <= self._score(lines):
            return None
        first = next(at for at, row in enumerate(rows) if at == TITLE_ROWS or self._starts_data(row, columns))
        return _Table(delimiter, first, columns, max(hits), sum(hits) - sum(hits[c] for c in columns))

    def _starts_data(self, row: list[str], columns: list[int]) -> bool:
        cells = [row[c] for c in columns if c < len(row)]
        return bool(self._named(cells)) or any(character.isdigit() for cell in cells for character in cell)

    def _cells(self, text: str, table: _Table) -> list[str]:
        rows = _whole(self._rows(f"{text}\n{_END}", table.delimiter))
        self._reading.headings = [_shown(" ".join(row)) for row in islice(rows, table.first_row)]
        self._reading.columns = [c + 1 for c in table.columns]
        self._reading.elsewhere = table.elsewhere
        cells = _at_most(row[c] for row in rows for c in table.columns if c < len(row))
        self._look_up(cells)
        return cells

    def _entries(self, lines: list[str]) -> list[str]:
        self._look_up(lines)
        mixed = [line for line in lines if not self._numbers.get(line)]
        _at_most(word for line in mixed for word in _WORD.finditer(line))
        self._look_up(span for line in mixed for span in _every_span(line))
        lines = self._below_header(lines)
        spaced = any(" " in number for number in self._named(lines))
        entries: list[str] = []
        for count, line in enumerate(lines):
            entries += [line] if self._numbers.get(line) else self._split(line, spaced)
            if count % 500 == 0:
                self._pause()
        return entries

    def _below_header(self, lines: list[str]) -> list[str]:
        for at, line in enumerate(lines[:TITLE_ROWS], 1):
            if self._numbers.get(line) or self._named(word[0] for word in _WORD.finditer(line)):
                break
            if _header_rank(line):
                self._reading.headings = [_shown(each) for each in lines[:at]]
                return lines[at:]
        return lines

    def _split(self, line: str, spaced: bool) -> list[str]:
        """Where the list's numbers hold spaces, the `9` of an unknown `INV 9` is not taken for order 9."""
        words = list(_WORD.finditer(line))
        groups: list[list[str]] = []  # of pieces that only spaces divide
        at = 0
        while at < len(words):
            if not at or _BREAK.search(line, words[at - 1].end(), words[at].start()):
                groups.append([])
            spans = _spans(line, words, at)
            size = max((n for n, span in enumerate(spans, 1) if self._numbers.get(span)), default=1)
            if _plain(spans[size - 1]).strip("#") or self._numbers.get(spans[size - 1]):
                groups[-1].append(spans[size - 1])
            at += size
            if at % 500 == 0:
                self._pause()
        return [entry for group in groups for entry in self._regroup(group, spaced)]

    def _regroup(self, pieces: list[str], spaced: bool) -> list[str]:
        known = [bool(self._numbers.get(piece)) or _is_rounded(piece) for piece in pieces]
        one_name = len(pieces) <= MOST_WORDS and not all(known) and (spaced or not any(known))
        return [" ".join(pieces)] if one_name else pieces

    def _sort(self, entries: Iterable[str]) -> Reading:
        reading, seen = self._reading, set()
        for count, entry in enumerate(entries):
            if count % 1000 == 0:
                self._pause()
            number = self._numbers.get(entry)
            name = number or _shown(entry)
            if not number and _is_rounded(entry):
                reading.rounded.append(name)  # two that look alike were different orders
            elif (name, bool(number)) in seen:
                reading.repeated += 1
            elif name:
                (reading.numbers if number else reading.missing).append(name)
                seen.add((name, bool(number)))
        if len(seen) + len(reading.rounded) > MOST_ORDERS:
            raise too_many()
        return reading


def _hits(table: _Table) -> int:
    return table.hits


def _column(rows: Sequence[list[str]], column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row)]


def _whole(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """A quote that is never closed swallows every later row, and they must not vanish unseen."""
    for row in rows:
        if row == [_END]:
            return
        yield row
    raise Refusal("open_quote", "The list has a quotation mark that is never closed. Remove it.")


def _at_most(found: Iterable[T]) -> list[T]:
    some = list(islice(found, MOST_ENTRIES + 1))
    if len(some) > MOST_ENTRIES:
        raise too_many()
    return some


def _spans(line: str, words: Sequence[re.Match[str]], at: int) -> list[str]:
    """The word at this place, then with one more word, and so on."""
    return [line[words[at].start() : word.end()] for word in words[at : at + MOST_WORDS]]


def _every_span(line: str) -> Iterator[str]:
    words = list(_WORD.finditer(line))
    return (span for at in range(len(words)) for span in _spans(line, words, at))


def _is_rounded(entry: str) -> bool:
    return bool(_ROUNDED.fullmatch(_plain(entry[:LONGEST_ENTRY])))


def _shown(entry: str) -> str:
    return "".join(filter(str.isprintable, _plain(entry.strip()[:LONGEST_ENTRY])))
