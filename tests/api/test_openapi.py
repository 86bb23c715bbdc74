import re

import schemathesis
import urllib3

from webapp import ASSETS
from webapp.api import openapi
from webapp.api.install import ENDPOINTS
from webapp.orders.model import Reason, Status

DOCUMENT = openapi.describe(ENDPOINTS)
SCHEMAS = DOCUMENT["components"]["schemas"]


def test_the_served_document_is_valid_openapi_and_needs_no_key(open_shop):
    served = urllib3.request("GET", f"{open_shop().url}/openapi.json").json()

    schemathesis.openapi.from_dict(served).validate()
    assert served == DOCUMENT
    assert set(re.findall(r"'\$ref': '#/components/schemas/(\w+)'", str(served))) == SCHEMAS.keys()


def test_it_lists_the_values_and_errors_that_a_client_must_handle():
    order = SCHEMAS["Order"]["properties"]
    close = DOCUMENT["paths"]["/api/v1/orders/{number}/close"]["post"]["responses"]
    conflict = close["409"]["content"]["application/problem+json"]["schema"]["allOf"][1]

    assert (order["status"]["enum"], order["stuck"]["items"]["enum"]) == ([*Status], [*Reason])
    assert order["closed_by"]["anyOf"][0]["enum"] == ["expiry_event", "delay_queue", "sweep", "staff", "api"]
    assert [*close] == ["200", "202", "400", "401", "403", "404", "409", "413", "422", "503"]
    assert conflict["properties"]["code"]["enum"] == ["already_paid", "amount_mismatch", "stale"]
    assert (
        SCHEMAS["Batch"]["properties"]["orders"]["items"]["properties"] == SCHEMAS["NewOrder"]["properties"]
    )


def test_a_webhook_is_an_event_with_its_signature():
    delivery = DOCUMENT["webhooks"]["event"]["post"]

    assert delivery["requestBody"]["content"]["application/json"]["schema"]["$ref"].endswith("/Event")
    assert {p["name"] for p in delivery["parameters"]} == {
        f"webhook-{n}" for n in ("id", "timestamp", "signature")
    }


def test_the_manual_has_every_call_and_error_code():
    manual = (ASSETS / "docs" / "api.md").read_text()
    calls = [f"{endpoint.method} {endpoint.path.removeprefix('/api/v1')}" for endpoint in ENDPOINTS]

    assert [name for name in (*calls, *openapi.MEANINGS) if f"`{name}`" not in manual] == []
