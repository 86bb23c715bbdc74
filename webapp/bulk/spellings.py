"""Which order one pasted entry names, whatever quotes, marks or spreadsheet formats it has picked up."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from webapp.bulk.jobs import MOST_ORDERS, too_many
from webapp.limits import INVISIBLE, is_printable
from webapp.runtime.turns import let_others_run

T = TypeVar("T")
Finder = Callable[[Collection[str]], Collection[str]]  # which of these are order numbers

MOST_ENTRIES = 3 * MOST_ORDERS  # with repeats and empty lines
LONGEST_ENTRY = 80  # a number's 64 characters, and what may surround them
SCIENTIFIC = r"\d(?:[.,]\d+)?[Ee]\+\d+"
_QUOTES = "\"'`“”‘’「」"
_ROUNDED = re.compile(rf"{SCIENTIFIC}|\d\.\d+[Ee]\d+|\d{{15}}0+")  # Excel keeps 15 digits
_FORMATTED = re.compile(r"([1-9]\d{0,2}(?:,\d{3})+|\d+(?=\.))(?:\.0)?")  # 100,123 or 100123.0
_HEADING = re.compile(
    r"(merchant)?order(numbers?|no|nr|ids?|ref|reference)?|outtradeno|(商户|商家)?订单(编?号码?)?"
)


def paced(things: Iterable[T]) -> Iterator[T]:
    """Gives way to other work as it goes, and refuses more than a list may hold."""
    for count, thing in enumerate(things, 1):
        if count > MOST_ENTRIES:
            raise too_many()
        if count % 500 == 0:
            let_others_run()
        yield thing


def look_up(find: Finder, entries: Iterable[str]) -> dict[str, str]:
    """The order number of each entry that names one."""
    numbers: dict[str, str] = {}
    short = (each for each in entries if len(each.strip()) <= LONGEST_ENTRY)
    while spellings := {entry: _spellings(entry) for entry in islice(short, 200)}:
        real = find({each for some in spellings.values() for each in some})
        numbers |= {entry: each for entry, some in spellings.items() for each in some[::-1] if each in real}
        let_others_run()
    return numbers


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


def is_heading(cell: str) -> bool:
    return bool(_HEADING.fullmatch(re.sub(r"[\W_]", "", shown(cell).casefold())))


def is_rounded(entry: str) -> bool:
    return bool(_ROUNDED.fullmatch(_plain(entry[:LONGEST_ENTRY])))


def shown(entry: str) -> str:
    return "".join(filter(str.isprintable, _plain(entry.strip()[:LONGEST_ENTRY])))
