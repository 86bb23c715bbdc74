"""The calls outside /api/v1, for /openapi.json. No endpoint declares them."""

from webapp.webhooks.value_kinds import Json

_TEXT = {"schema": {"type": "string"}}
_OK = {"type": "object", "properties": {"status": {"const": "ok"}}, "required": ["status"]}
_HEALTHY = {"200": {"description": "It is.", "content": {"application/json": {"schema": _OK}}}}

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
