"""The parts of /openapi.json that no endpoint declares: the calls outside /api/v1, and our webhooks."""

from typing import Any

Json = dict[str, Any]

_TEXT = {"schema": {"type": "string"}}
_OK = {"type": "object", "properties": {"status": {"const": "ok"}}, "required": ["status"]}
_HEALTHY = {"200": {"description": "It is.", "content": {"application/json": {"schema": _OK}}}}
_SIGNING = {
    "webhook-id": "The same in every retry of one delivery.",
    "webhook-timestamp": "When this try was signed, in seconds since the Unix epoch.",
    "webhook-signature": "`v1,` and the Base64 HMAC-SHA256 of `id.timestamp.body`. Spaces separate several.",
}

# Each has a method, a path, its error codes and the rest of its operation.
CALLS: list[tuple[str, str, tuple[str, ...], Json]] = [
    (
        "get",
        "/healthz",
        (),
        {"operationId": "alive", "summary": "Ask if the process is alive.", "responses": _HEALTHY},
    ),
    (
        "get",
        "/readyz",
        ("database_unavailable",),
        {
            "operationId": "ready",
            "summary": "Ask if this instance is able to take orders.",
            "description": "That needs the database. Redis being down does not fail it.",
            "responses": _HEALTHY,
        },
    ),
    (
        "get",
        "/metrics",
        ("unauthorized", "database_unavailable"),
        {
            "operationId": "metrics",
            "summary": "Read metrics for Prometheus.",
            "description": "Any key will do.",
            "security": [{"key": []}],
            "responses": {"200": {"description": "The metrics.", "content": {"text/plain": _TEXT}}},
        },
    ),
    (
        "post",
        "/callbacks/{account}",
        ("not_found", "too_large", "database_unavailable"),
        {
            "operationId": "callback",
            "summary": "Receive a payment provider's notification.",
            "description": "Give this URL to the provider. The body, its signature and our reply are in the "
            "provider's own form. A 2xx means that the news is stored.",
            "parameters": [
                {"name": "account", "in": "path", "required": True, "description": "Its name.", **_TEXT}
            ],
            "requestBody": {
                "content": {
                    "application/json": {"schema": {"type": "object"}},
                    "application/x-www-form-urlencoded": {"schema": {"type": "object"}},
                }
            },
            "responses": {
                "200": {"description": "Stored.", "content": {"text/plain": _TEXT}},
                "204": {"description": "Stored (WeChat Pay)."},
                "400": {
                    "description": "Forged, stale, malformed or meant for another merchant.",
                    "content": {"text/plain": _TEXT, "application/json": {"schema": {"type": "object"}}},
                },
            },
        },
    ),
]


def webhooks(event: Json) -> Json:
    headers = [
        {"name": name, "in": "header", "required": True, "description": about, **_TEXT}
        for name, about in _SIGNING.items()
    ]
    delivery = {
        "operationId": "receive_event",
        "summary": "One event, sent to the shop's endpoint.",
        "description": "Signed as Standard Webhooks says, with the endpoint's `whsec_` secret. It comes at "
        "least once: drop an event whose `data.version` is older than one you have seen for that order.",
        "security": [],
        "parameters": headers,
        "requestBody": {"required": True, "content": {"application/json": {"schema": event}}},
        "responses": {
            "2XX": {"description": "Delivered."},
            "default": {"description": "Not delivered. It is sent again later; a redirect is not followed."},
        },
    }
    return {"event": {"post": delivery}}
