"""Errors, as application/problem+json with a stable `code`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import NotRequired

from flask import Response
from pydantic import ValidationError
from pydantic_core import to_json
from typing_extensions import TypedDict

from webapp.orders.model import Refusal

CONTENT_TYPE = "application/problem+json"
MOST_FAULTS_LISTED = 20
# Any other refusal conflicts with the state of things: 409.
STATUS_OF = {
    "malformed_json": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    **dict.fromkeys(("invalid", "bad_cursor", "bad_end", "bad_reference", "not_later", "too_long"), 422),
    "unknown_provider": 422,
    "provider_unreachable": 502,
    "database_unavailable": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Fault(TypedDict):
    field: str
    message: str


class Problem(TypedDict):
    title: str
    status: int
    code: str
    detail: str
    errors: NotRequired[list[Fault]]


def status_of(refusal: Refusal) -> int:
    return STATUS_OF.get(refusal.code, 409)


def invalid(error: ValidationError, within: tuple[str, ...] = ()) -> Refusal:
    faults = [
        Fault(
            field=".".join(map(str, (*within, *fault["loc"])))[:200] or "body",
            message=fault["msg"].removeprefix("Value error, "),
        )
        for fault in error.errors(include_url=False, include_input=False)[:MOST_FAULTS_LISTED]
    ]
    return Refusal(
        "invalid", "; ".join("{field}: {message}".format(**fault) for fault in faults), errors=faults
    )


def refuse(refusal: Refusal) -> Response:
    return problem(status_of(refusal), refusal.code, str(refusal), refusal.facts)


def problem(status: int, code: str, detail: str, facts: Mapping[str, object] | None = None) -> Response:
    shown = {name: value for name, value in (facts or {}).items() if name in ("errors", "missing", "version")}
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail, **shown}
    return Response(to_json(body), status, _HEADERS.get(status), content_type=CONTENT_TYPE)
