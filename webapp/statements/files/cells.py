"""Ids, amounts and times, as statements write them. A cell with two readings is refused."""

import re
from collections.abc import Mapping
from datetime import datetime, tzinfo

from webapp.clock import SECOND, Instant
from webapp.currencies import decimals, known_currencies
from webapp.limits import LONGEST_REFERENCE
from webapp.providers.messages import LARGEST_AMOUNT

Cells = Mapping[str, str]

# A spreadsheet keeps 15 digits of a long number, and shows it as 4.2E+27.
_ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+\d\d|\d{15}0{12,}")
_AMOUNTS = (
    re.compile(r"-?(\d{1,15}|\d{1,3}(?:[,' \xa0\u202f]\d{3}){1,4}(?=\.)|\d{1,3}(?:,\d{3}){2,4})(?:\.(\d+))?"),
    re.compile(r"-?(\d{1,15}|\d{1,3}(?:[. \xa0\u202f]\d{3}){1,4}),(\d\d?)"),
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)\s+(\d\d?):(\d\d)(?::(\d\d))?")
_YEAR_LAST_OR_SERIAL = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}\b.*|\d{5}([.,]\d+)?")


class Unreadable(Exception):
    def __init__(self, column: str, expected: str = "") -> None:
        self.column, self.expected = column, expected


class Spoiled(Unreadable):
    pass


def identifier(cells: Cells, column: str) -> str:
    text = cells[column]
    if not (0 < len(text) <= LONGEST_REFERENCE and text.isprintable()) or "\ufffd" in text:
        raise Unreadable(column, f"expected an id of 1 to {LONGEST_REFERENCE} printable characters")
    if ("+" in text or text.endswith("000000000000")) and _ROUNDED.fullmatch(text):
        raise Spoiled(column)
    return text


def currency(cells: Cells, column: str) -> str:
    code = cells[column].upper()
    if code not in known_currencies():
        raise Unreadable(column, "expected a currency's code, such as USD")
    return code


def amount(cells: Cells, column: str, currency: str, *, signed: bool) -> int:
    """In minor units. `signed`: it may have a minus sign, as refunds do, which is dropped."""
    text, digits = cells[column], decimals(currency)
    found = _AMOUNTS[0].fullmatch(text) or _AMOUNTS[1].fullmatch(text)
    if found and (signed or text[0] != "-") and len(text) < 40:
        whole, fraction = found[1], found[2] or ""
        may_be_thousands = len(fraction) == 3 != digits
        if not (may_be_thousands or fraction[digits:].strip("0")):
            whole = whole if whole.isdigit() else re.sub(r"\D", "", whole)
            if (minor := int(whole + fraction[:digits].ljust(digits, "0"))) <= LARGEST_AMOUNT:
                return minor
    raise Unreadable(column, f"expected an amount in {currency}, such as {1250:.{digits}f}")


def moment(cells: Cells, column: str, zone: tzinfo | None) -> datetime:
    """`zone`: that of a time with no offset, where the provider has one."""
    text = cells[column]
    if _YEAR_LAST_OR_SERIAL.fullmatch(text):
        raise Spoiled(column)
    try:
        found = _read_time(text)
    except ValueError:
        found = None
    if not (found and (found.tzinfo or zone) and 1970 < found.year < 3000):
        example = "2030-01-31 09:30:00" if zone else "2030-01-31T09:30:00+08:00, with its offset"
        raise Unreadable(column, f"expected a time such as {example}")
    return found if found.tzinfo else found.replace(tzinfo=zone)


def _read_time(text: str) -> datetime:
    if (len(text) != 19 or text[4] != "-") and (found := _YEAR_FIRST.fullmatch(text)):
        text = "{}-{:0>2}-{:0>2} {:0>2}:{}:{}".format(*found.groups("00"))
    return datetime.fromisoformat(text)


def instant(at: datetime) -> Instant:
    return int(at.timestamp()) * SECOND
