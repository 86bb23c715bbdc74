"""A file's rows, with their columns found by name, however the file was last saved."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice

from charset_normalizer import from_bytes

from webapp.refusals import Refusal
from webapp.statements.files import packing
from webapp.statements.files.cells import Spoiled, Unreadable

Columns = Mapping[str, Sequence[str]]  # our name for each, and its headings, the preferred one first

_ENCODINGS = ["utf_8", "gb18030", "utf_16", "utf_32"]
_SAMPLE = 2048
_LONGEST_LINE = 16 * 1024
_MOST_LINES_ABOVE = 50
_PADDING = " \t\r\n`\ufeff\xa0\u3000"


class Table:
    def __init__(self, file: io.BufferedReader) -> None:
        text = io.TextIOWrapper(file, _encoding(file.peek(_SAMPLE)[:_SAMPLE]), "replace")
        self._texts = iter(partial(text.readline, _LONGEST_LINE), "")
        self.above: list[str] = []  # the lines before the headings
        self.lacks: str | None = None  # a required column, where a line had all the others
        self.number = 0  # of the line that was read last
        self.place: dict[str, int] = {}
        self.heading: dict[str, str] = {}
        self.width = 0
        self._separator = ","

    def find_headings(self, columns: Columns, *required: str) -> bool:
        for text in islice(self._texts, _MOST_LINES_ABOVE):
            self.number += 1
            for self._separator in ",;\t|":
                headings = next(csv.reader([text], delimiter=self._separator, skipinitialspace=True), [])
                self._read_headings(columns, [_plain(each) for each in headings])
                if not (lacking := set(required) - self.place.keys()):
                    return True
                if len(lacking) == 1:
                    self.lacks = columns[lacking.pop()][0]
            self.above.append(text)
        return False

    def count_lines(self) -> int:
        """Of a file whose headings were not found. Blank lines do not count."""
        return sum(not text.isspace() for text in chain(self.above, islice(self._texts, packing.MOST_LINES)))

    def _read_headings(self, columns: Columns, headings: list[str]) -> None:
        # Last to first, so that the preferred heading stays.
        self.heading = {
            name: each for name, known in columns.items() for each in known[::-1] if _plain(each) in headings
        }
        self.place = {name: headings.index(_plain(each)) for name, each in self.heading.items()}
        self.width = max((place + 1 for place, each in enumerate(headings) if each), default=0)

    def rows(self, *, marked: bool = False) -> Iterator[list[str]]:
        """`marked`: each cell starts with a backtick, so that separators and quotes in it are only text."""
        read = partial(csv.reader, delimiter=self._separator, skipinitialspace=self._separator != "\t")
        texts = self._counted()
        try:
            for row in (self._split(text, read) for text in texts) if marked else read(texts):
                if any(map(str.strip, row)):
                    yield row
        except csv.Error:
            raise self.unreadable("", "a quotation mark is never closed") from None

    def _split(self, text: str, read: Callable[[list[str]], Iterator[list[str]]]) -> list[str]:
        row = text.split(f"{self._separator}`")
        if len(row) == self.width:
            return row
        row = next(read([text]), [])
        # Saving it again splits a cell at each comma, but only the first part has the backtick.
        starts = [cell for cell in row if cell.lstrip().startswith("`")]
        return starts if len(starts) == self.width else row

    def _counted(self) -> Iterator[str]:
        for text in self._texts:
            self.number += 1
            if self.number > packing.MOST_LINES:
                raise packing.too_large()
            if len(text) >= _LONGEST_LINE:
                raise self.unreadable("", "it is too long")
            yield text

    def cells(self, row: list[str], *, ragged: bool = False) -> dict[str, str]:
        """`ragged`: the last column is free text, whose separators the provider does not quote."""
        if len(row) > self.width and not ragged and any(map(str.strip, row[self.width :])):
            raise self.unreadable("", "it has more cells than there are headings")
        try:
            return {name: row[place].strip(_PADDING) for name, place in self.place.items()}
        except IndexError:
            if not any(map(str.strip, islice(self._texts, 10))):
                raise packing.cut_short() from None
            raise self.unreadable("", "it has fewer cells than there are headings") from None

    def refusal(self, fault: Unreadable) -> Refusal:
        if isinstance(fault, Spoiled):
            return packing.spoiled(self.number)
        return self.unreadable(self.heading.get(fault.column, fault.column), fault.expected)

    def unreadable(self, heading: str, why: str) -> Refusal:
        """It never repeats the cell, which may be a buyer's name that has slipped a column."""
        return packing.unreadable(f"Line {self.number}{heading and f', column {heading}'}: {why}.")


def _encoding(start: bytes) -> str:
    whole_characters = start if b"\0" in start else re.split(rb"[\r\n][^\r\n]*\Z", start)[0]
    found = from_bytes(whole_characters, cp_isolation=_ENCODINGS, threshold=10).best()
    return found.encoding if found else "utf_8"


def _plain(heading: str) -> str:
    return re.sub(r'[\s_`"\ufeff-]', "", unicodedata.normalize("NFKC", heading)).lower()
