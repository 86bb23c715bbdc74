import re

import urllib3

from tests.api.calls import refused, send
from tests.support.api import Api, path_of
from webapp.api.install import ROUTES

ADMITTED = {
    "viewer": {"viewer", "agent", "lead", "shop", "admin"},
    "agent": {"agent", "lead", "shop", "admin"},
    "lead": {"lead", "admin"},
    "shop": {"shop", "admin"},
    "admin": {"admin"},
}
AGENT = ("close", "extend", "requery", "confirm", "hold", "release", "reopen")
LEAST_ROLE = {
    **{f"GET /{path}": "viewer" for path in ("orders", "orders/0", "cases", "stock/0", "stats", "events")},
    "GET /payments": "viewer",
    "GET /reports/timeouts": "viewer",
    "GET /rules": "viewer",
    "PUT /rules": "admin",
    **{f"POST /orders/0/{action}": "agent" for action in AGENT},
    **{f"POST /orders{rest}": "shop" for rest in ("", "/batch", "/0/payments", "/0/pay", "/0/cancel")},
    **dict.fromkeys(("PATCH /orders/0", "PUT /stock/0"), "shop"),
    **{
        f"POST /orders/0/{action}": "lead"
        for action in ("refund", "accept", "acknowledge", "settle", "keep", "move", "clarify")
    },
    **{f"POST /cases/0/{action}": "lead" for action in ("attach", "dismiss", "settle")},
    "POST /statements": "lead",
    "GET /statements/0": "viewer",
    **dict.fromkeys(
        ("PUT /pause", "DELETE /pause", "POST /orders/0/erase", "POST /customers/erase"), "admin"
    ),
}


def test_every_endpoint_admits_its_roles_and_no_others(api):
    declared = {f"{e.method} {re.sub('{.*}', '0', e.path).removeprefix('/api/v1')}" for e in ROUTES}
    assert declared == LEAST_ROLE.keys()
    callers = {role: api.as_role(role) for role in ADMITTED}

    for call, least in LEAST_ROLE.items():
        method, path = call.split()
        refused(urllib3.request(method, f"{api.url}/api/v1{path}"), 401, "unauthorized")
        refused(Api(api.url, "owk_wrong").call(method, path), 401, "unauthorized")
        for role, caller in callers.items():
            response = caller.call(method, path)
            if role not in ADMITTED[least]:
                refused(response, 403, "forbidden")
            else:
                assert response.status in (200, 404, 422), (call, role)


def test_a_lead_forces_a_close_and_the_shop_cannot(api):
    number = api.place()

    refused(api.as_role("shop").call("POST", f"{path_of(number)}/close", {"force": True}), 403, "forbidden")

    assert api.order(number)["status"] == "pending"
    assert api.as_role("lead").call("POST", f"{path_of(number)}/close", {"force": True}).status == 200


def test_a_key_counts_only_as_a_bearer_token(api):
    key = api.key.encode()

    assert send(api, b"GET", b"/stats", b"Authorization: bearer  " + key + b" ").status == 200
    for value in (key, b"Basic " + key, b"Bearer", b"Bearer \xff\xfe"):
        response = send(api, b"GET", b"/stats", b"Authorization: " + value)
        refused(response, 401, "unauthorized")
        assert response.headers["WWW-Authenticate"] == "Bearer"


def test_wrong_methods_and_unknown_paths_are_problems(api):
    response = api.call("DELETE", "/orders")

    refused(response, 405, "method_not_allowed")
    assert {"GET", "POST"} < set(response.headers["Allow"].split(", "))
    for path in ("/nothing", "/orders/", "/stats/", ""):
        refused(api.call("GET", path), 404, "not_found")
    refused(urllib3.request("POST", f"{api.url}/callbacks/nobody"), 404, "not_found")


def test_health_needs_no_key(api):
    for path in ("/healthz", "/readyz"):
        assert urllib3.request("GET", api.url + path).json() == {"status": "ok"}
