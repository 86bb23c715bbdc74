"""JSON Schemas of the values that events and the API's answers have in common."""

from collections.abc import Iterable
from typing import Any

from webapp.orders.model import RefundKind, Source, Status
from webapp.orders.reasons import Reason
from webapp.orders.timers import Trigger
from webapp.providers.protocol import State

Json = dict[str, Any]

CLOSERS = (*Trigger, "staff", "api")


def one_of(values: Iterable[str]) -> Json:
    return {"type": "string", "enum": [str(value) for value in values]}


def so_far(values: Iterable[str]) -> Json:
    """For a list that later releases add to. A generated client would fail on a value outside an enum."""
    return {"anyOf": [one_of(values), TEXT]}


def object_of(fields: dict[str, Json]) -> Json:
    """A name that ends in `?` may be left out."""
    properties = {name.removesuffix("?"): kind for name, kind in fields.items()}
    return {"type": "object", "properties": properties, "required": [n for n in properties if n in fields]}


def about(kind: Json, description: str) -> Json:
    return kind | {"description": description}


TEXT: Json = {"type": "string"}
FLAG: Json = {"type": "boolean"}
INTEGER: Json = {"type": "integer"}
TIME = TEXT | {"format": "date-time"}
MONEY = about(INTEGER, "In the currency's minor units.")
STATUS = one_of(Status)
STATE = so_far(State)
REASON = so_far(Reason)
SOURCE = so_far(Source)
REFUND_KIND = so_far(RefundKind)
CLOSER = so_far(CLOSERS)
