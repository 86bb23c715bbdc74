import re

import schemathesis
import urllib3

from webapp import ASSETS
from webapp.api import openapi
from webapp.api.install import ROUTES
from webapp.orders.model import Status
from webapp.orders.reasons import Reason
from webapp.refusals import REFUSALS

DOCUMENT = openapi.describe(ROUTES)
SCHEMAS = DOCUMENT["components"]["schemas"]


def test_the_served_document_is_valid_openapi_and_needs_no_key(open_shop):
    served = urllib3.request("GET", f"{open_shop().url}/openapi.json").json()

    schemathesis.openapi.from_dict(served).validate()
    assert served == DOCUMENT
    assert set(re.findall(r"'\$ref': '#/components/schemas/(\w+)'", str(served))) == SCHEMAS.keys()


def test_it_lists_the_values_and_errors_that_a_client_must_handle():
    order = SCHEMAS["Order"]["properties"]
    close = DOCUMENT["paths"]["/api/v1/orders/{number}/close"]["post"]["responses"]
    conflict = close["409"]["content"]["application/problem+json"]["schema"]["properties"]["code"]

    assert (order["status"]["enum"], order["stuck"]["items"]["anyOf"][0]["enum"]) == ([*Status], [*Reason])
    assert [*close] == ["200", "202", "400", "401", "403", "404", "409", "413", "422", "503"]
    assert {"already_paid", "amount_mismatch", "stale"} <= {*conflict["enum"]} <= REFUSALS.keys()


def test_webhooks_are_signed():
    assert [*DOCUMENT["webhooks"]] == ["event", "order.close_proposed"]
    for webhook in DOCUMENT["webhooks"].values():
        names = [each["name"] for each in webhook["post"]["parameters"]]
        assert names == ["webhook-id", "webhook-timestamp", "webhook-signature"]


def test_the_manual_has_every_call_and_error_code():
    manual = (ASSETS / "docs" / "api.md").read_text()
    calls = [f"{endpoint.method} {endpoint.path.removeprefix('/api/v1')}" for endpoint in ROUTES]

    codes = {"shutting_down"}.union(*map(openapi._codes, ROUTES))
    assert [name for name in (*calls, *codes) if f"`{name}`" not in manual] == []
