"""Money, times and links, as the viewer reads them. Each is also a template filter."""

import json
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TypeVar
from urllib.parse import quote, urlencode

from babel import Locale
from babel.dates import format_datetime, format_timedelta
from babel.numbers import format_compact_decimal, format_currency
from flask import request
from markupsafe import Markup

from webapp.clock import MILLISECOND, SECOND, Duration, Instant, to_datetime
from webapp.console.viewer import Viewer, viewer
from webapp.currencies import decimals, in_major_units

T = TypeVar("T")

SECTION_ROWS = 50
_locale = cache(Locale.parse)
_PATTERNS = {
    "en": {"short": "MMM d, HH:mm:ss", "full": "MMM d, y, HH:mm:ss", "clock": "HH:mm:ss", "minute": "HH:mm"},
    "zh_Hans": {
        "short": "M月d日 HH:mm:ss",
        "full": "y年M月d日 HH:mm:ss",
        "clock": "HH:mm:ss",
        "minute": "HH:mm",
    },
}


def money(amount: int, currency: str) -> str:
    return _money(amount, currency, viewer().language)


@lru_cache(maxsize=8192)
def _money(amount: int, currency: str, language: str) -> str:
    digits = decimals(currency)
    pattern = f"¤#,##0.{'0' * digits}".rstrip(".")
    value = in_major_units(amount, currency)
    text = format_currency(value, currency, pattern, locale=_locale(language), currency_digits=False)
    return text.replace(currency, f"{currency}\N{NO-BREAK SPACE}")


def decimal(amount: int, currency: str) -> str:
    """As it is typed into a form."""
    return str(in_major_units(amount, currency))


def count(number: int) -> str:
    return f"{number:,}"


def brief(number: int) -> str:
    """For where there is no room: 12K."""
    return str(number) if number < 1000 else _brief(number, viewer().language)


@lru_cache(maxsize=1024)
def _brief(number: int, language: str) -> str:
    return format_compact_decimal(number, locale=language, fraction_digits=int(len(str(number)) % 3 == 1))


def iso(at: Instant) -> str:
    """For a link."""
    return f"{to_datetime(at):%Y-%m-%dT%H:%M:%SZ}"


def when(at: Instant, style: str = "full") -> str:
    """Plain text. The full style names the zone."""
    return _when(at // SECOND, style, viewer())


@lru_cache(maxsize=8192)
def _when(second: int, style: str, reader: Viewer) -> str:
    moment = to_datetime(second * SECOND).astimezone(reader.zone)
    text = format_datetime(moment, _PATTERNS[reader.language][style], locale=_locale(reader.language))
    if style != "full":
        return text
    offset = f"{moment:%z}"
    hours, minutes = offset[0] + offset[1:3].removeprefix("0"), offset[3:]
    return f"{text} UTC" + (f"{hours}:{minutes}".removesuffix(":00") if moment.utcoffset() else "")


def time(at: Instant, style: str = "short") -> Markup:
    return _time(at // SECOND, style, viewer())


@lru_cache(maxsize=8192)
def _time(second: int, style: str, reader: Viewer) -> Markup:
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        to_datetime(second * SECOND).isoformat(), _when(second, "full", reader), _when(second, style, reader)
    )


def ago(at: Instant) -> Markup:
    """The browser keeps it current, so that passing time changes no frame."""
    return Markup('<span data-ago="{}" title="{}"></span>').format(at // MILLISECOND, when(at))


def countdown(at: Instant, at_zero: str = "") -> Markup:
    return Markup('<span data-countdown="{}" data-zero="{}"></span>').format(at // MILLISECOND, at_zero)


def span(duration: Duration, threshold: int = 2) -> str:
    """In the largest unit of which it has `threshold` or more."""
    return format_timedelta(duration // SECOND, threshold=threshold, locale=viewer().language)


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def root() -> str:
    """For the links of a list's rows, where `url_for` would be most of the work."""
    return request.script_root


def section_links(name: str, next_cursor: str | int | None, anchor: str) -> tuple[str | None, str | None]:
    """To the first and the next page of one of this page's lists, where there is such a page."""
    others = {key: value for key, value in request.args.items() if key != name}
    first = f"?{urlencode(others)}#{anchor}" if name in request.args else None
    return first, f"?{urlencode({**others, name: next_cursor})}#{anchor}" if next_cursor else None


def section_rows(name: str, rows: Sequence[T]) -> tuple[Sequence[T], int | None]:
    """The rows of one of this page's lists that the query asks for, and where the next ones start."""
    start = request.args.get(name, 0, type=int)
    start = start if 0 <= start < len(rows) else 0
    end = start + SECTION_ROWS
    return rows[start:end], end if end < len(rows) else None


def order_url(number: str) -> str:
    return f"{root()}/orders/{quote(number, safe='')}"


FILTERS = (money, decimal, count, brief, iso, when, time, ago, countdown, span, json_text, order_url)
