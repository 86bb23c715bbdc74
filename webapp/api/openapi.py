"""The OpenAPI 3.1 document, generated from the endpoints' declarations."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from webapp.access.roles import Role
from webapp.api import event_schemas, outside, problems
from webapp.api.routing import Route
from webapp.refusals import REFUSALS
from webapp.webhooks.value_kinds import Json

INTRODUCTION = """\
Orderwatch closes unpaid orders at their deadline, and never a paid one.

Create a key with `orderwatch key add NAME`, and send it as `Authorization: Bearer KEY`.
Money is an integer in ISO 4217 minor units. Times need an offset, and are answered in RFC 3339.
Percent-encode an order number or a SKU in a path. An unknown field is refused.
Errors are `application/problem+json`, with a stable `code`.
"""
_KEY = {"type": "http", "scheme": "bearer", "description": "From `orderwatch key add NAME`."}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _Bodies(_Untitled):
    def default_schema(self, schema: Any) -> Json:
        """openapi-typescript makes a field with a `default` required, so descriptions give the defaults."""
        return self.generate_inner(schema["schema"])


def describe(routes: Sequence[Route]) -> Json:
    bodies = [route.hints["body"] for route in routes if "body" in route.hints]
    shapes = dict.fromkeys([*map(_answer, routes), *bodies, problems.Problem])
    found, components = TypeAdapter.json_schemas(
        [(shape, "validation", TypeAdapter(shape)) for shape in shapes],
        ref_template=event_schemas.component("{model}")["$ref"],
        schema_generator=_Bodies,
    )
    schemas = {shape: schema for (shape, _), schema in found.items()}
    named = components["$defs"] | event_schemas.SCHEMAS
    # Pydantic writes it out in place, from which a generator would make a second class.
    named["Batch"]["properties"]["orders"]["items"] = event_schemas.component("NewOrder")
    paths: defaultdict[str, Json] = defaultdict(dict)
    for route in routes:
        paths[route.path][route.method.lower()] = _operation(route, schemas)
    for method, path, codes, rest in outside.CALLS:
        responses = rest["responses"] | _errors(codes)
        paths[path][method] = {"tags": ["instance"], "security": [], **rest, "responses": responses}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Orderwatch", "version": version("orderwatch"), "description": INTRODUCTION},
        "security": [{"key": []}],
        "paths": paths,
        "webhooks": event_schemas.WEBHOOKS,
        "components": {"schemas": named, "securitySchemes": {"key": _KEY}},
    }


def _answer(route: Route) -> Any:
    returned = route.hints["return"]
    return get_args(returned)[0] if get_origin(returned) is tuple else returned


def _operation(route: Route, schemas: dict[Any, Json]) -> Json:
    summary, _, details = (inspect.getdoc(route.view) or "").partition("\n\n")
    roles = ", ".join(f"`{role}`" for role in Role if role.may(route.role))
    content = {"application/json": {"schema": schemas[_answer(route)]}}
    successes = {str(s): {"description": HTTPStatus(s).phrase, "content": content} for s in route.statuses}
    operation: Json = {
        "operationId": route.view.__name__,
        "tags": [route.path.split("/")[3]],
        "summary": summary,
        "description": f"{details}\n\nRoles: {roles}.".strip(),
        "parameters": _parameters(route),
        "responses": successes | _errors(_codes(route)),
    }
    if body := route.hints.get("body"):
        operation["requestBody"] = {
            "description": f"At most {route.most_bytes:,} bytes.",
            "required": any(field.is_required() for field in body.model_fields.values()),
            "content": {"application/json": {"schema": schemas[body]}},
        }
    if "file" in route.hints:
        operation["requestBody"] = {
            "description": f"The file. At most {route.most_bytes:,} bytes.",
            "required": True,
            "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
        }
    return operation


def _parameters(route: Route) -> list[Json]:
    found = [_parameter(name, "path", kind.json_schema()) for name, kind in route.variables.items()]
    if query := route.hints.get("query"):
        schema = query.model_json_schema(schema_generator=_Untitled)
        for name, field in schema["properties"].items():
            # A query string has no null, and /docs offers a choice only for an enum written in place.
            plain = field | field.pop("anyOf", [{}])[0]
            plain = schema.get("$defs", {}).get(plain.pop("$ref", "").rpartition("/")[2], {}) | plain
            found.append(_parameter(name, "query", plain, name in schema.get("required", ())))
    return found


def _parameter(name: str, place: str, schema: Json, required: bool = True) -> Json:
    about = {"description": schema.pop("description")} if "description" in schema else {}
    schema = {keyword: value for keyword, value in schema.items() if value is not None}
    return {"name": name, "in": place, "required": required, **about, "schema": schema}


def _codes(route: Route) -> set[str]:
    codes = {*route.refusals, "unauthorized", "database_unavailable"}
    if route.role != Role.VIEWER:
        codes.add("forbidden")
    if "body" in route.hints:
        codes |= {"bad_request", "malformed_json", "too_large", "invalid"}
    if "file" in route.hints:
        codes |= {"bad_request", "too_large"}
    if "query" in route.hints:
        codes.add("invalid")
    if route.variables:
        codes.add("not_found")  # an empty name matches no route
    return codes


def _errors(codes: Iterable[str]) -> Json:
    by_status: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for code in sorted({*codes, "shutting_down"}):
        status, meaning = REFUSALS[code]
        by_status[status][code] = meaning
    return {str(status): _error(status, by_status[status]) for status in sorted(by_status)}


def _error(status: int, meanings: dict[str, str]) -> Json:
    codes = list(meanings)
    # Validators apply what stands beside a reference. Generators do not, so every error is one `Problem`.
    schema = event_schemas.component("Problem") | {"properties": {"code": {"enum": codes}}}
    example = {"title": HTTPStatus(status).phrase, "status": status, "code": codes[0]}
    example["detail"] = meanings[codes[0]]
    headers = problems.HEADERS.get(status, {})
    return {
        "description": "\n".join(f"- `{code}`: {meanings[code]}." for code in codes),
        "headers": {name: {"required": True, "schema": {"type": "string"}} for name in headers},
        "content": {problems.CONTENT_TYPE: {"schema": schema, "example": example}},
    }
