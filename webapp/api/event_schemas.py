"""What Orderwatch sends to the shop, for /openapi.json: events, and the question before a close."""

from webapp.webhooks.event_types import DATA, EVENT_TYPES
from webapp.webhooks.value_kinds import FLAG, INTEGER, MONEY, TEXT, TIME, Json, about, object_of

_ACTOR = about(TEXT, "Who or what did it, as `kind:name`.") | {"examples": ["key:shop"]}
_SIGNING = {
    "webhook-id": "The same in every retry of one delivery.",
    "webhook-timestamp": "When this try was signed, in seconds since the Unix epoch.",
    "webhook-signature": "`v1,` and the Base64 HMAC-SHA256 of `id.timestamp.body`. Spaces separate several.",
}


def component(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _exactly(text: str) -> Json:
    return TEXT | {"const": text}


def _event(type: Json, data: Json) -> Json:
    return object_of({"id": INTEGER, "type": type, "timestamp": TIME, "actor": _ACTOR, "data": data})


def _name(type: str) -> str:
    return type.title().replace(".", "").replace("_", "") + "Event"


_EVENTS = {
    **{_name(type): _event(_exactly(type), object_of(facts)) for type, facts in DATA.items()},
    # Last, since a client takes the first that fits. With `additionalProperties` in its data,
    # TypeScript would make every fact of the other types `unknown`.
    "OtherEvent": about(
        _event(TEXT | {"not": {"enum": [*EVENT_TYPES]}}, {"type": "object"}),
        "A type that a later release has added, or `webhook.test`.",
    ),
}
_PROPOSAL = {"number": TEXT, "amount": MONEY, "currency": TEXT, "deadline": TIME, "version": INTEGER}
_PAYMENT = {
    "reference?": about(TEXT, "The provider's transaction id, where there is one."),
    "amount?": about(MONEY, "In minor units. Default: what is still due."),
    "provider?": about(TEXT, "As in `/pay`."),
    "separate?": about(FLAG, "It came another way, such as a bank transfer, and is no provider's payment."),
}
_ANSWERS = {
    "ClosedAnswer": about(
        object_of({"state": _exactly("closed")}),
        "The shop has cancelled the order, now or earlier, or has no such order.",
    ),
    "PaidAnswer": about(object_of({"state": _exactly("paid"), **_PAYMENT}), "The shop has the money."),
    "OpenAnswer": about(
        object_of({"state": _exactly("open"), "deadline": about(TIME, "In the future.")}),
        "Not yet: ask again at `deadline`.",
    ),
}
SCHEMAS = {
    "Event": {
        "description": "One change. The timeline, the feed and webhooks all carry these.",
        "anyOf": [*map(component, _EVENTS)],
    },
    **_EVENTS,
    "CloseProposed": object_of(
        {
            "type": _exactly("order.close_proposed"),
            "timestamp": TIME,
            "actor": about(TEXT, "Who or what wants the order closed, as `kind:name`."),
            "data": object_of(_PROPOSAL),
        }
    ),
    "ShopAnswer": {"oneOf": [*map(component, _ANSWERS)]},
    **_ANSWERS,
}


def _json(name: str) -> Json:
    return {"content": {"application/json": {"schema": component(name)}}}


def _signed_post(body: str, **operation: object) -> Json:
    headers = [
        {"name": name, "in": "header", "required": True, "description": description, "schema": TEXT}
        for name, description in _SIGNING.items()
    ]
    request = {"security": [], "parameters": headers, "requestBody": {"required": True, **_json(body)}}
    return {"post": operation | request}


WEBHOOKS = {
    "event": _signed_post(
        "Event",
        operationId="receive_event",
        summary="One event, sent to the shop's endpoint.",
        description="Signed as Standard Webhooks says, with the endpoint's `whsec_` secret. It comes at "
        "least once: drop an event whose `data.version` is older than one you have seen for that order.",
        responses={
            "2XX": {"description": "Delivered."},
            "default": {"description": "Not delivered. It is sent again later; a redirect is not followed."},
        },
    ),
    "order.close_proposed": _signed_post(
        "CloseProposed",
        operationId="answer_close_proposed",
        summary="The question before a close that the shop did not ask for.",
        description="Sent only to the endpoint added with `--ask`, and signed like an event. It may come "
        "twice. Cancel the order if it is still unpaid, in one transaction, and say what it is now.",
        responses={
            "200": {"description": "The shop's word.", **_json("ShopAnswer")},
            "default": {"description": "Unknown. The order is not closed, and the shop is asked again."},
        },
    ),
}
