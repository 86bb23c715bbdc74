"""Declaring an endpoint once, for Flask and for /openapi.json: its role, its input and its answers."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from flask import Response, request
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from webapp.access.roles import Role
from webapp.api import problems
from webapp.api.callers import authorize
from webapp.orders.model import Refusal

PREFIX = "/api/v1"
View = TypeVar("View", bound=Callable[..., Any])


@dataclass(frozen=True)
class Endpoint:
    """The view may take `caller`, `body` and `query`, and returns its answer or (answer, status)."""

    method: str
    rule: str
    role: Role
    statuses: Sequence[int]
    refusals: Sequence[str]
    view: Callable[..., Any]
    hints: dict[str, Any]

    def __call__(self, **arguments: Any) -> Response:
        caller = authorize(self.role)
        if "caller" in self.hints:
            arguments["caller"] = caller
        if "query" in self.hints:
            arguments["query"] = parse(self.hints["query"], {k: v for k, v in request.args.items() if v})
        if "body" in self.hints:
            arguments["body"] = parse(self.hints["body"], _json_body())
        answer = self.view(**arguments)
        answer, status = answer if isinstance(answer, tuple) else (answer, 200)
        return Response(to_json(answer), status, content_type="application/json")


class Routes(list[Endpoint]):
    def add(
        self, call: str, role: Role, *refusals: str, statuses: Sequence[int] = (200,)
    ) -> Callable[[View], View]:
        def declare(view: View) -> View:
            method, rule = call.split()
            self.append(Endpoint(method, PREFIX + rule, role, statuses, refusals, view, get_type_hints(view)))
            return view

        return declare


Model = TypeVar("Model", bound=BaseModel)


def parse(model: type[Model], values: object) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise problems.invalid(error) from None


def _json_body() -> object:
    # The standard parser lets a lone surrogate through, so that the refusal can name its field.
    try:
        return json.loads(request.get_data(cache=False) or b"{}")
    except RecursionError:
        raise Refusal("malformed_json", "The body is nested too deeply.") from None
    except ValueError as error:
        raise Refusal("malformed_json", f"The body is not valid JSON: {error}") from None
