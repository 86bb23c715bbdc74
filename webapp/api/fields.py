"""The kinds of value that requests carry, with their limits. Whatever passes is safe on both databases."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
)
from pydantic_core import to_json

from webapp.clock import SECOND, Instant, parse_time
from webapp.currencies import known_currencies
from webapp.limits import LONGEST_REFERENCE, LONGEST_SKU, LONGEST_TEXT, MOST_MONEY, MOST_ON_HAND, is_printable
from webapp.orders.model import LONGEST_LIFE

MOST_METADATA_BYTES = 16_384
DEEPEST_METADATA = 16
MOST_DIGITS = 100
MICROSECOND = 1 / SECOND
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def _storable(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise ValueError("text cannot hold NUL or a lone surrogate")
    return text


def _name(text: str) -> str:
    if not is_printable(text) or text.isspace():
        raise ValueError("use printable characters")
    if text in (".", ".."):
        raise ValueError("a URL cannot carry . or ..")
    return text


def _currency(text: str) -> str:
    code = text.strip().upper()
    if code not in known_currencies():
        raise ValueError("not an ISO 4217 currency code")
    return code


def _web_address(text: str) -> str:
    if not (text := text.strip()):
        return text
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or not text.isprintable():
        raise ValueError("expected an http or https URL")
    return text


def _whole(number: object) -> object:
    """Some languages write every number with a point."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _flag_or_amount(value: object, validate: Callable[[object], object]) -> object:
    """Pydantic would give an error for each of the two, under names of its own."""
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(f"expected true, false or minor units from 0 to {MOST_MONEY:,}") from None


def _measurable(seconds: float) -> float:
    if 0 < seconds < MICROSECOND:
        raise ValueError("use 0, or a microsecond at least")
    return seconds


def _metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    too_large = f"at most {MOST_METADATA_BYTES} bytes of JSON"
    level: list[Any] = [metadata]
    seen = 0
    for _ in range(DEEPEST_METADATA + 1):
        level = _check_level(level)
        seen += len(level)
        if seen > MOST_METADATA_BYTES:
            raise ValueError(too_large)
        if not level:
            break
    else:
        raise ValueError(f"nested {DEEPEST_METADATA} deep at most")
    if len(to_json(metadata)) > MOST_METADATA_BYTES:
        raise ValueError(too_large)
    return metadata


def _check_level(values: list[Any]) -> list[Any]:
    """Return the keys and values one level down."""
    inner: list[Any] = []
    for value in values:
        if isinstance(value, str):
            _storable(value)
        elif isinstance(value, dict):
            inner += (*value, *value.values())
        elif isinstance(value, list):
            inner += value
        elif isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"numbers must be finite, with {MOST_DIGITS} digits at most")
    return inner


_NAME = AfterValidator(_name)
_WHOLE = BeforeValidator(_whole)
_LONGEST = LONGEST_LIFE // SECOND

Number = Annotated[
    str,
    Field(min_length=1, max_length=64, examples=["WEB-1001"]),
    Field(description="The shop's order number: printable characters of any script, but not `.` or `..`."),
    _NAME,
]
Sku = Annotated[
    str,
    Field(min_length=1, max_length=LONGEST_SKU, description="The shop's product code.", examples=["MUG"]),
    _NAME,
]
Account = Annotated[
    str, Field(min_length=1, max_length=64, description="The name of a provider account."), _NAME
]
Reference = Annotated[str, Field(min_length=1, max_length=LONGEST_REFERENCE), _NAME]
Text = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(_storable)]
# Percent-encoded, the longest still fits in gunicorn's request line of 4,094 bytes.
Search = Annotated[str, Field(max_length=255), AfterValidator(_storable)]
Amount = Annotated[int, Field(ge=0, le=MOST_MONEY, description="In the currency's minor units."), _WHOLE]
FlagOrAmount = Annotated[bool | Amount, WrapValidator(_flag_or_amount)]
Quantity = Annotated[int, Field(ge=1, le=10**9), _WHOLE]
Count = Annotated[int, Field(ge=0, le=MOST_ON_HAND), _WHOLE]
CountNow = Annotated[int, Field(gt=-(2**53), le=MOST_ON_HAND), _WHOLE]  # more may be sold than was counted
Version = Annotated[int, Field(ge=0, lt=2**31), _WHOLE]
CaseId = Annotated[int, Field(ge=1, lt=2**53, description="The case's `id`.", examples=[1])]
Currency = Annotated[
    str,
    Field(max_length=8, description="ISO 4217, in either case.", examples=["USD"]),
    AfterValidator(_currency),
]
Seconds = Annotated[float, Field(ge=MICROSECOND, le=_LONGEST, allow_inf_nan=False)]
Delay = Annotated[float, Field(ge=0, le=_LONGEST, allow_inf_nan=False), AfterValidator(_measurable)]
Time = Annotated[
    Instant, PlainValidator(parse_time), WithJsonSchema({"type": "string", "format": "date-time"})
]
WebAddress = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(_web_address)]
Metadata = Annotated[dict[str, Any], AfterValidator(_metadata)]
