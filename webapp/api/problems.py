"""Errors, as application/problem+json with a stable `code`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Annotated, NotRequired

from flask import Response
from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails, to_json
from typing_extensions import TypedDict

from webapp.api.answers import Time
from webapp.clock import Instant, rfc3339
from webapp.refusals import Refusal

CONTENT_TYPE = "application/problem+json"
MOST_FAULTS_LISTED = 20
MOST_FAULTS_READ = 5_000
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_FACTS_SHOWN = ("errors", "missing", "version", "on_hand", "deadline")
_WORDING = {
    "extra_forbidden": "there is no such field",
    "model_type": "expected a JSON object",
    "string_unicode": "text must be valid Unicode, with no lone surrogate",
}


class Fault(TypedDict):
    field: Annotated[str, Field(examples=["items.0.quantity"])]
    message: str


class Shortage(TypedDict):
    sku: str
    wanted: int
    available: int


class Problem(TypedDict):
    """An error, as RFC 9457 describes."""

    title: str
    status: int
    code: Annotated[str, Field(description="Stable: programs should branch on this.")]
    detail: Annotated[str, Field(description="For people. Its wording may change.")]
    errors: NotRequired[Annotated[list[Fault], Field(description="The first fields at fault.")]]
    missing: NotRequired[Annotated[list[Shortage], Field(description="With `out_of_stock`.")]]
    version: NotRequired[Annotated[int, Field(description="With `stale`: the order's version now.")]]
    on_hand: NotRequired[Annotated[int, Field(description="With `stale`: the SKU's count now.")]]
    deadline: NotRequired[Annotated[Time, Field(description="With `kept_open`: the order's deadline now.")]]


def invalid(error: ValidationError, within: tuple[str, ...] = ()) -> Refusal:
    if error.error_count() > MOST_FAULTS_READ:
        return invalid_field("body", f"{error.error_count():,} fields are unknown or wrong")
    found = error.errors(include_url=False, include_input=False)[:MOST_FAULTS_LISTED]
    return _invalid([_fault(".".join(map(str, (*within, *each["loc"]))), _word(each)) for each in found])


def invalid_field(name: str, message: str) -> Refusal:
    return _invalid([_fault(name, message)])


def _word(error: ErrorDetails) -> str:
    return _WORDING.get(error["type"]) or error["msg"].removeprefix("Value error, ")


def _fault(name: str, message: str) -> Fault:
    return {"field": name[:200].encode(errors="backslashreplace").decode() or "body", "message": message}


def _invalid(faults: list[Fault]) -> Refusal:
    detail = "; ".join("{field}: {message}".format(**fault) for fault in faults)
    return Refusal("invalid", detail, errors=faults)


def refuse(refusal: Refusal) -> Response:
    return problem(refusal.status, refusal.code, str(refusal), refusal.facts)


def problem(status: int, code: str, detail: str, facts: Mapping[str, object] | None = None) -> Response:
    shown = {name: value for name, value in (facts or {}).items() if name in _FACTS_SHOWN}
    if isinstance(deadline := shown.get("deadline"), Instant):
        shown["deadline"] = rfc3339(deadline)
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail, **shown}
    return Response(to_json(body), status, HEADERS.get(status), content_type=CONTENT_TYPE)
