"""The kinds of value that requests carry, with their limits. Whatever passes is safe on both databases."""

import json
import math
import re
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema

from webapp.clock import SECOND, Instant, from_datetime
from webapp.orders.currencies import known_currencies
from webapp.orders.model import LONGEST_LIFE

MOST_MONEY = 10**13
MOST_METADATA_BYTES = 16_384
DEEPEST_METADATA = 16
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


def _storable(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise ValueError("text cannot hold NUL or a lone surrogate")
    return text


def _name(text: str) -> str:
    if not text.isprintable() or text.isspace():
        raise ValueError("use printable characters")
    if text in (".", ".."):
        raise ValueError("a URL cannot carry . or ..")
    return text


def _currency(text: str) -> str:
    code = text.strip().upper()
    if code not in known_currencies():
        raise ValueError("not an ISO 4217 currency code")
    return code


def _instant(text: object) -> Instant:
    if not isinstance(text, str) or not _TIME.fullmatch(text := text.strip().upper()):
        raise ValueError("expected an RFC 3339 time with an offset, such as 2030-01-31T09:30:00+08:00")
    moment = datetime.fromisoformat(text)
    if not 1971 <= moment.year <= 9000:
        raise ValueError("the year must be from 1971 to 9000")
    return from_datetime(moment)


def _web_address(text: str) -> str:
    parts = urlsplit(text := text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or not text.isprintable():
        raise ValueError("expected an http or https URL")
    return text


def _metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    _check_json(metadata, DEEPEST_METADATA)
    if len(json.dumps(metadata, ensure_ascii=False, separators=(",", ":")).encode()) > MOST_METADATA_BYTES:
        raise ValueError(f"at most {MOST_METADATA_BYTES} bytes of JSON")
    return metadata


def _check_json(value: object, depth: int) -> None:
    if isinstance(value, str):
        _storable(value)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("numbers must be finite")
    elif isinstance(value, dict | list):
        if depth == 0:
            raise ValueError(f"nested {DEEPEST_METADATA} deep at most")
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_json(part, depth - 1)


Number = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_name)]
Sku = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_name)]
Reference = Annotated[str, Field(min_length=1, max_length=255), AfterValidator(_name)]
Text = Annotated[str, Field(max_length=2_000), AfterValidator(_storable)]
Amount = Annotated[int, Field(ge=0, le=MOST_MONEY, description="In the currency's minor units.")]
Quantity = Annotated[int, Field(ge=1, le=10**9)]
Count = Annotated[int, Field(ge=0, le=10**12)]
Version = Annotated[int, Field(ge=0, lt=2**31)]
Currency = Annotated[
    str, Field(max_length=8, description="ISO 4217, in either case."), AfterValidator(_currency)
]
Seconds = Annotated[float, Field(gt=0, le=LONGEST_LIFE // SECOND, allow_inf_nan=False)]
Delay = Annotated[float, Field(ge=0, le=LONGEST_LIFE // SECOND, allow_inf_nan=False)]
Time = Annotated[Instant, PlainValidator(_instant), WithJsonSchema({"type": "string", "format": "date-time"})]
WebAddress = Annotated[str, Field(max_length=2_000), AfterValidator(_web_address)]
Metadata = Annotated[dict[str, Any], AfterValidator(_metadata)]
