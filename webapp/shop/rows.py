"""Reading the shop's rows as orders. A value that cannot be read is named, and spoils only its own order."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any, TypeVar
from urllib.parse import urlsplit

from webapp.clock import MILLISECOND, SECOND, Duration, Instant, from_datetime, parse_time
from webapp.currencies import decimals, known_currencies
from webapp.limits import LONGEST_REFERENCE, LONGEST_TEXT, MOST_MONEY, is_printable
from webapp.payments.attempts import NewAttempt
from webapp.refusals import Refusal
from webapp.shop.connections import Row
from webapp.shop.table import position_text
from webapp.verbs.following import RowState, ShopOrder

T = TypeVar("T")
LONGEST_NUMBER = 64
YEAR_2000, YEAR_5000 = 946_684_800 * SECOND, 95_617_584_000 * SECOND
_STATES = {state.value: state for state in (RowState.UNPAID, RowState.PAID, RowState.CANCELLED)}
_STATES["canceled"] = RowState.CANCELLED
_NO_TIME = re.compile(r"0|0000-00-00.*")  # what MySQL shops keep in place of NULL


class BadRow(Exception):
    pass


def by_order(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """By order number. Rows with no usable number go by their position."""
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        number = _text(row["number"])
        name = number if _is_number(number) else f"(position {_text(row['position'])!r:.64})"
        grouped.setdefault(name, []).append(row)
    return grouped


@dataclass(frozen=True)
class RowReader:
    source: str
    zone: tzinfo | None
    timeout: Duration
    new_attempt: Callable[[str, str], NewAttempt]  # of an account's name and a reference

    def digest(self, rows: Sequence[Row]) -> str:
        said = [self.source, *sorted(repr(list(row.values())) for row in rows)]
        return hashlib.blake2b("".join(said).encode(), digest_size=10).hexdigest()

    def created_at(self, row: Row) -> Instant | None:
        with suppress(BadRow):
            return _field(row, "created_at", self._time)
        return None

    def time_problem(self, row: Row) -> str | None:
        try:
            _field(row, "created_at", self._time)
        except BadRow as error:
            return str(error)
        return None

    def order(self, rows: Sequence[Row]) -> ShopOrder:
        """Of all the rows of one order number."""
        row = rows[0]
        for name in ("amount", "amount_minor", "currency", "state"):
            if any(other.get(name) != row.get(name) for other in rows):
                raise BadRow(f"{name}: the rows with this number disagree")
        currency = _field(row, "currency", _currency)
        created_at = _field(row, "created_at", self._time)
        attempts = filter(None, map(self._attempt, rows))
        amount = "amount" if "amount" in row else "amount_minor"
        refunded = "refunded" if "refunded" in row else "refunded_minor"
        return ShopOrder(
            number=_field(row, "number", _number),
            position=position_text(row["position"]),
            digest=self.digest(rows),
            amount=_field(row, amount, lambda value: _minor_units(value, amount, currency)),
            currency=currency,
            state=_field(row, "state", _state),
            created_at=created_at,
            deadline=self._optional_time(row, "deadline") or created_at + self.timeout,
            cancelled_at=self._optional_time(row, "cancelled_at"),
            refunded=_optional(row, refunded, lambda value: _minor_units(value, refunded, currency)) or 0,
            customer=_text(row.get("customer")).replace("\x00", "")[:LONGEST_TEXT] or None,
            url=_optional(row, "url", _web_address),
            attempts=list({(each.account.name, each.reference): each for each in attempts}.values()),
        )

    def _attempt(self, row: Row) -> NewAttempt | None:
        if not (provider := _optional(row, "provider", _reference)):
            return None
        reference = _optional(row, "reference", _reference)
        try:
            return self.new_attempt(provider, reference or _text(row["number"]))
        except Refusal as refusal:
            if refusal.code == "bad_reference" and "reference" in row and not reference:
                return None  # this provider makes its own references, and has made none yet
            raise BadRow(str(refusal).removesuffix(".")) from None

    def _optional_time(self, row: Row, name: str) -> Instant | None:
        return None if _NO_TIME.fullmatch(_text(row.get(name))) else _optional(row, name, self._time)

    def _time(self, value: object) -> Instant:
        instant = self._instant(value)
        if not YEAR_2000 <= instant < YEAR_5000:
            raise ValueError("is not between the years 2000 and 5000")
        return instant

    def _instant(self, value: object) -> Instant:
        text = _text(value)
        if re.fullmatch(r"[0-9]{1,13}(\.[0-9]*)?", text):  # Unix time, in seconds or in milliseconds
            return int(Decimal(text) * (SECOND if Decimal(text) * SECOND < YEAR_5000 else MILLISECOND))
        if ":" not in text:
            raise ValueError("is not a date with a time of day")
        try:
            moment = value if isinstance(value, datetime) else datetime.fromisoformat(text)
        except ValueError:
            try:
                return parse_time(text)
            except ValueError:
                raise ValueError("is not a time, such as 2030-01-31 09:30:00") from None
        if moment.tzinfo:
            return from_datetime(moment)
        if self.zone is None:
            raise ValueError("has no time zone. Set ORDERWATCH_SHOP__TIMEZONE")
        # Where the clocks repeat or skip an hour, the later reading makes no deadline early.
        return max(from_datetime(moment.replace(tzinfo=self.zone, fold=fold)) for fold in (0, 1))


def _field(row: Row, name: str, read: Callable[[Any], T]) -> T:
    if not (text := _text(row[name])):
        raise BadRow(f"{name} is {'NULL' if row[name] is None else 'empty'}")
    try:
        return read(row[name])
    except ValueError as error:
        raise BadRow(f"{name} {text[:80]!r} {error}") from None


def _optional(row: Row, name: str, read: Callable[[Any], T]) -> T | None:
    return _field(row, name, read) if _text(row.get(name)) else None


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # all that a double holds: 0.1 + 0.2 is 0.3
    text = value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)
    return text.strip()


def _is_number(text: str) -> bool:
    return 0 < len(text) <= LONGEST_NUMBER and is_printable(text) and text not in (".", "..")


def _number(value: object) -> str:
    if not _is_number(text := _text(value)):
        raise ValueError(f"is not an order number of up to {LONGEST_NUMBER} printable characters")
    return text


def _reference(value: object) -> str:
    if len(text := _text(value)) > LONGEST_REFERENCE or not is_printable(text):
        raise ValueError(f"is not up to {LONGEST_REFERENCE} printable characters")
    return text


def _currency(value: object) -> str:
    if (code := _text(value).upper()) not in known_currencies():
        raise ValueError("is not an ISO 4217 currency code")
    return code


def _state(value: object) -> RowState:
    if state := _STATES.get(_text(value).lower()):
        return state
    raise ValueError("is not unpaid, paid or cancelled")


def _minor_units(value: object, column: str, currency: str) -> int:
    digits = 0 if column.endswith("_minor") else decimals(currency)
    try:
        minor = Decimal(_text(value)).scaleb(digits)
        in_range = 0 <= minor <= MOST_MONEY
    except ArithmeticError:
        raise ValueError("is not a number") from None
    if not in_range:
        raise ValueError("is negative or too large")
    if minor != int(minor):
        whole = column.endswith("_minor")
        raise ValueError("is not whole" if whole else f"has too many decimals: {currency} has {digits}")
    return int(minor)


def _web_address(value: object) -> str:
    parts = urlsplit(text := _text(value))
    usable = parts.scheme in ("http", "https") and parts.hostname and text.isprintable()
    if not usable or len(text) > LONGEST_TEXT:
        raise ValueError("is not an http or https URL")
    return text
