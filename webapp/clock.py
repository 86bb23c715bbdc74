"""Instants and durations are whole microseconds, so both databases store and compare them exactly."""

import re
import time
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import TypeAlias
from zoneinfo import ZoneInfo

Instant: TypeAlias = int  # since the Unix epoch
Duration: TypeAlias = int

MILLISECOND: Duration = 1_000
SECOND: Duration = 1_000_000
MINUTE: Duration = 60 * SECOND
HOUR: Duration = 60 * MINUTE
DAY: Duration = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

_EXAMPLE = "such as 2030-01-31T09:30:00+08:00"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = rf"(?P<weekday>{'|'.join(_WEEKDAYS)})[a-z]{{0,6}},?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})"
_DAY = r"(?P<day>\d\d?)"
_CLOCK = r"(?P<hour>\d\d):(?P<minute>\d\d)(:(?P<second>\d\d)(\.(?P<fraction>\d+))?)?"
_OFFSET = r"(?:GMT|UTC)?([+-])([01]\d|2[0-3])(?::?([0-5]\d)(?::([0-5]\d))?)?"
_ZONE = rf"( ?(?P<zone>{_OFFSET}|[a-z]{{1,16}}(/[\w+-]{{1,32}}){{0,2}}))?"
# What Java, JavaScript and Go add after the offset, which has said it all.
_REMARK = r"(\[[^\]]+\]| \(.+\)|(?<=\d{4}) [\w+-]+( m=[+-][\d.]+)?)?"
_LAYOUTS = (
    rf"\+?(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)[T ]{_CLOCK}{_ZONE}{_REMARK}",
    rf"({_WEEKDAY} )?{_DAY}[ -]{_MONTH}[ -](?P<year>\d\d|\d{{4}}) {_CLOCK}{_ZONE}",  # mail and HTTP
    rf"{_WEEKDAY} {_MONTH} {_DAY} (?P<year>\d{{4}}) {_CLOCK}{_ZONE}{_REMARK}",  # JavaScript's toString
    rf"{_WEEKDAY} {_MONTH}  ?{_DAY} {_CLOCK}{_ZONE} (?P<year>\d{{4}})",  # java.util.Date
)
_ANY_CASE = re.ASCII | re.IGNORECASE


def host_now() -> Instant:
    """This machine's clock. What is due is decided by the database's: see `Transaction.now`."""
    return time.time_ns() // 1_000


def seconds(count: float) -> Duration:
    return round(count * SECOND)


def from_datetime(moment: datetime) -> Instant:
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH + instant * _MICROSECOND


def rfc3339(instant: Instant) -> str:
    return to_datetime(instant).isoformat(timespec="microseconds").replace("+00:00", "Z")


def parse_time(text: object) -> Instant:
    """A time with one reading, as Java, PHP, Go or JavaScript writes it. An error never repeats it."""
    if isinstance(text, dict) and text.keys() == {"date", "timezone_type", "timezone"}:
        text = "{date} {timezone}".format(**text)  # PHP's json_encode of a DateTime
    if not isinstance(text, str):
        raise ValueError(f"expected a time as text, {_EXAMPLE}")
    matches = (re.fullmatch(layout, text.strip(), _ANY_CASE) for layout in _LAYOUTS)
    if not (found := next(filter(None, matches), None)):
        raise ValueError(f"expected a time with an offset, {_EXAMPLE}")
    moment = _wall_clock(found).replace(tzinfo=_zone(found["zone"]))
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError("that zone's clocks skip or repeat this time; give the offset instead")
    return from_datetime(moment)


def _wall_clock(found: re.Match[str]) -> datetime:
    year = int(found["year"])
    if len(found["year"]) == 2:
        year += 2000 if year < 50 else 1900  # RFC 5322, section 4.3
    if not 1970 <= year <= 9000:
        raise ValueError("the year must be from 1970 to 9000")
    month = int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"].lower()) + 1
    day, hour, minute, second = (int(found[part] or 0) for part in ("day", "hour", "minute", "second"))
    microsecond = int((found["fraction"] or "")[:6].ljust(6, "0"))
    try:
        moment = datetime(year, month, day, hour, minute, second, microsecond, UTC)
    except ValueError:
        raise ValueError("there is no such date or time of day") from None
    if (weekday := found.groupdict().get("weekday")) and weekday.lower() != _WEEKDAYS[moment.weekday()]:
        raise ValueError("the weekday does not match the date")
    return moment


def _zone(name: str | None) -> tzinfo:
    if name is None:
        raise ValueError(f"the time has no offset; add one, {_EXAMPLE}")
    if name.upper() in ("Z", "UTC", "GMT"):
        return UTC
    if offset := re.fullmatch(_OFFSET, name, _ANY_CASE):
        sign, *parts = offset.groups("0")
        hour, minute, second = (int(sign + part) for part in parts)
        return timezone(timedelta(hours=hour, minutes=minute, seconds=second))
    if "/" not in name:
        raise ValueError(f"a zone's abbreviation can mean several offsets; give the offset, {_EXAMPLE}")
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"no time zone has that name; give the offset, {_EXAMPLE}") from None
