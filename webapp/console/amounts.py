"""Amounts and counts as people type them. One that has two readings is asked about, and never guessed."""

import re
import unicodedata
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from babel.numbers import get_currency_name, get_currency_symbol
from flask_babel import gettext

from webapp.currencies import decimals, known_currencies
from webapp.limits import INVISIBLE
from webapp.refusals import Refusal

_PARTS = re.compile(r"(\D*?) ?(\.?\d(?:[\d,.' ]*[\d.])?) ?(万?) ?(\D*)")
# English and Chinese both put a point before the decimals. Groups may be of three, or as in India.
_WITH_POINT = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?")
# Elsewhere a comma does, which is plain to see only when the thousands are marked too.
_WITH_COMMA = re.compile(r"[1-9]\d{0,2}(?:(?:[.' ]\d{3})+,\d+|(?:\.\d{3}){2,})")
_LONE_COMMA = re.compile(r"\d+,\d+")
_POINT_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_SHARED_MARKS = frozenset({"", "$", "¥", "元", "块", "块钱", "DOLLAR", "DOLLARS"})


class Amount(NamedTuple):
    value: Decimal  # in major units
    currency: str  # empty unless it was given, or the text names one


def read_amount(text: str, currency: str = "") -> Amount | None:
    """None if it is no amount, or names another currency."""
    parts = _PARTS.fullmatch(_tidy(text))
    if not parts:
        return None
    before, digits, ten_thousands, after = parts.groups()
    for mark in {before.upper(), after.upper()} - _SHARED_MARKS:
        named = _currency_marks().get(mark)
        if named is None or currency not in ("", named):
            return None
        currency = named
    if _POINT_OR_THOUSANDS.fullmatch(digits) and decimals(currency) < 3 and not ten_thousands:
        raise _which(digits, ".")
    value = _number(digits)
    return None if value is None else Amount(value * (10_000 if ten_thousands else 1), currency)


def read_count(text: str) -> int | None:
    digits = _tidy(text)
    if _POINT_OR_THOUSANDS.fullmatch(digits):
        raise _which(digits, ".")
    value = _number(digits)
    return int(value) if value is not None and value == int(value) else None


def _number(digits: str) -> Decimal | None:
    if digits.strip(".") and _WITH_POINT.fullmatch(digits):
        return Decimal(re.sub("[,' ]", "", digits))
    if _WITH_COMMA.fullmatch(digits):
        return Decimal(re.sub("[.' ]", "", digits).replace(",", "."))
    if _LONE_COMMA.fullmatch(digits):
        raise _which(digits, ",")
    return None


def _tidy(text: str) -> str:
    plain = unicodedata.normalize("NFKC", INVISIBLE.sub("", text))
    return " ".join(plain.replace("。", ".").replace("’", "'").split())


def _which(digits: str, mark: str) -> Refusal:
    question = gettext(
        "Does “%(typed)s” mean %(fraction)s or %(whole)s? Type the one that you mean.",
        typed=digits,
        fraction=format(Decimal(digits.replace(mark, ".")).normalize(), "f"),
        whole=int(digits.replace(mark, "")),
    )
    return Refusal("invalid", question)


@cache
def _currency_marks() -> dict[str, str]:
    marks = {"RMB": "CNY", "YUAN": "CNY", "円": "JPY", "YEN": "JPY"}
    for code in sorted(known_currencies()):
        symbols = (get_currency_symbol(code, language) for language in ("en", "zh_Hans"))
        for mark in (code, *symbols, get_currency_name(code, locale="zh_Hans")):
            marks[_tidy(mark).upper()] = code
    return marks
