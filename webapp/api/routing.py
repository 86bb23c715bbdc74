"""Declaring an endpoint once, for Flask and for /openapi.json: its role, its input and its answers."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from flask import Response
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_json
from werkzeug.routing import PathConverter

from webapp.access.roles import Role
from webapp.api import problems, reading
from webapp.api.callers import authorize
from webapp.refusals import Refusal

PREFIX = "/api/v1"
MOST_FIELDS = 1_000  # pydantic would write an error for each unknown one
View = TypeVar("View", bound=Callable[..., Any])
Model = TypeVar("Model", bound=BaseModel)
File = Iterator[bytes]  # a body of any kind, in pieces as it arrives
_VARIABLE = re.compile(r"<(?:\w+:)?(\w+)>")


class AnyText(PathConverter):
    """Matches slashes and control characters too, so that the endpoint can say what is wrong with them."""

    regex = r"[\s\S]+?"
    part_isolating = False


@dataclass(frozen=True)
class Route:
    """The view takes its rule's variables, and may take `caller`, `query`, and `body` or `file`.

    It returns its answer or (answer, status).
    """

    method: str
    rule: str
    role: Role
    statuses: Sequence[int]
    refusals: Sequence[str]
    most_bytes: int
    view: Callable[..., Any]
    hints: dict[str, Any]

    @property
    def path(self) -> str:
        return _VARIABLE.sub(r"{\1}", self.rule)

    @cached_property
    def variables(self) -> dict[str, TypeAdapter[Any]]:
        return {name: TypeAdapter(self.hints[name]) for name in _VARIABLE.findall(self.rule)}

    def __call__(self, **variables: str) -> Response:
        caller = authorize(self.role)
        arguments = {name: self._read_variable(name, text) for name, text in variables.items()}
        if "caller" in self.hints:
            arguments["caller"] = caller
        if "query" in self.hints:
            arguments["query"] = parse(self.hints["query"], reading.query())
        if "body" in self.hints:
            arguments["body"] = parse(self.hints["body"], reading.json_body(self.most_bytes))
        if "file" in self.hints:
            arguments["file"] = reading.pieces(self.most_bytes)
        answer = self.view(**arguments)
        answer, status = answer if isinstance(answer, tuple) else (answer, 200)
        return Response(to_json(answer), status, content_type="application/json")

    def _read_variable(self, name: str, text: str) -> Any:
        try:
            if reading.path_is_utf8():
                return self.variables[name].validate_python(text)
            refusal = problems.invalid_field(name, "percent-encode it as UTF-8")
        except ValidationError as error:
            refusal = problems.invalid(error, (name,))
        # Nothing can exist under such a name.
        raise Refusal("not_found", str(refusal), **refusal.facts) if "not_found" in self.refusals else refusal


class Routes(list[Route]):
    def add(
        self,
        call: str,
        role: Role,
        *refusals: str,
        statuses: Sequence[int] = (200,),
        most_bytes: int = reading.MOST_BYTES,
    ) -> Callable[[View], View]:
        def declare(view: View) -> View:
            method, rule = call.split()
            hints = get_type_hints(view, include_extras=True)
            self.append(Route(method, PREFIX + rule, role, statuses, refusals, most_bytes, view, hints))
            return view

        return declare


def parse(model: type[Model], values: object) -> Model:
    if isinstance(values, dict) and len(values) > MOST_FIELDS:
        raise problems.invalid_field("body", f"{len(values):,} fields are more than any call takes")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise _explain(error, values) from None


def _explain(error: ValidationError, values: object) -> Refusal:
    # Pydantic cannot name a field whose own name is not valid Unicode.
    for name in values if isinstance(values, dict) and error.error_count() == 1 else ():
        if not name.isprintable():
            return problems.invalid_field(name, "there is no such field")
    return problems.invalid(error)
