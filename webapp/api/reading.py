"""Turning a request's bytes into values, without holding the event loop: deadlines wait behind it."""

import json
import math
from collections.abc import Iterator
from urllib.parse import parse_qsl

from flask import request
from gunicorn.http.errors import ParseException
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from webapp.api import problems
from webapp.api.fields import MOST_DIGITS
from webapp.refusals import Refusal
from webapp.runtime.turns import Pace

MOST_BYTES = 1024 * 1024
MOST_BATCH_BYTES = 8 * MOST_BYTES
MOST_VALUES = 300_000


def body(most_bytes: int = MOST_BYTES) -> bytes:
    return b"".join(pieces(most_bytes))


def pieces(most_bytes: int) -> Iterator[bytes]:
    # Werkzeug cuts a chunked body short at its limit and says nothing, so one byte more is asked for.
    request.max_content_length, left = most_bytes + 1, most_bytes
    try:
        while piece := request.stream.read(64 * 1024):
            if (left := left - len(piece)) < 0:
                raise RequestEntityTooLarge
            yield piece
    except RequestEntityTooLarge:
        raise _too_large(f"{most_bytes:,} bytes") from None
    except ParseException:
        raise BadRequest("body: its chunked encoding is broken.") from None


def json_body(most_bytes: int) -> object:
    """No body, or `null`, is an empty object."""
    data = body(most_bytes)
    if not data or data.isspace():
        return {}
    # Parsing costs by the value, and each value follows one of these marks.
    if len(data) > MOST_VALUES and sum(map(data.count, (b",", b"[", b"{"))) > MOST_VALUES:
        raise _too_large(f"{MOST_VALUES:,} commas and opening brackets")
    pause = Pace().keep if len(data) > MOST_VALUES else None
    try:
        # The standard parser lets a lone surrogate through, so that the refusal can name its field.
        values = json.loads(data, parse_int=_integer, object_hook=pause)
    except RecursionError:
        raise Refusal("malformed_json", "The body is nested too deeply.") from None
    except ValueError as error:
        raise Refusal("malformed_json", f"The body is not valid JSON: {error}") from None
    return {} if values is None else values


def query() -> dict[str, str]:
    """An empty parameter is left out. Bytes that are not UTF-8 become surrogates, which no field takes."""
    text = request.query_string.decode(errors="surrogateescape")
    values: dict[str, str] = {}
    for name, value in parse_qsl(text, errors="surrogateescape"):
        if values.setdefault(name, value) != value:
            raise problems.invalid_field(name, "give it once")
    return values


def path_is_utf8() -> bool:
    """Werkzeug replaces other bytes, after which they could name some other order."""
    try:
        request.environ["PATH_INFO"].encode("latin-1").decode()
    except UnicodeError:
        return False
    return True


def _integer(digits: str) -> float:
    """Converting digits takes quadratic time. No field takes infinity, so the refusal names its field."""
    return int(digits) if len(digits) <= MOST_DIGITS else math.inf


def _too_large(limit: str) -> Refusal:
    return Refusal("too_large", f"body: at most {limit}.")
