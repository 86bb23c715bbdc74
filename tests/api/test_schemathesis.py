"""Generated requests, valid and not, get only the answers that /openapi.json describes.

For a longer hunt: FUZZ_EXAMPLES=500 FUZZ_SEED=7 pytest --timeout 0 tests/api/test_schemathesis.py
"""

import os
from urllib.parse import quote, urlencode

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.specs.openapi import checks

from tests.statements.helping import HEADINGS
from tests.support.money import card, hear
from webapp.api import openapi
from webapp.api.install import ROUTES
from webapp.providers.protocol import Cause, RefundNotice, RefundState

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "6"))
SEED = int(os.environ.get("FUZZ_SEED", "1"))
# No 500 is described, so the first of these refuses one.
CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
UPLOAD, EMPTY_DAY = {"account": "gw", "date": "2020-01-31"}, HEADINGS.encode()
DOCUMENT = openapi.describe(ROUTES)
CALLS = [f"{method.upper()} {path}" for path, item in DOCUMENT["paths"].items() for method in item]


@pytest.fixture(scope="module")
def schema(api):
    return schemathesis.openapi.from_url(f"{api.url}/openapi.json")


def order_ready_for(api, action):
    number = api.place_with_attempt() if action in ("refund", "requery", "close") else api.place()
    if action in ("confirm", "hold", "release"):
        api.act(number, "pay", reference="all")
    elif action in ("accept", "settle", "keep", "move"):
        api.act(number, "pay", 202, reference="part", amount=1)
    elif action == "clarify":
        card(api, number, 100)
        api.act(number, "pay", 202, reference="own id")
    elif action == "acknowledge":
        card(api, number, 100)
        transaction = api.order(number)["transactions"][0]["transaction_id"]
        hear(api, RefundNotice(transaction, f"dp {number}", RefundState.PENDING, 100, cause=Cause.DISPUTE))
    elif action in ("reopen", "refund", "erase"):
        api.act(number, "close")
    if action == "refund":
        api.gateway.set_state(number, "paid")
        api.notify(number)
    return number


def real_names(api, path, unmatched_case):
    """Path variables that name something on which the call can succeed."""
    if "{number}" in path:
        return {"number": quote(order_ready_for(api, path.rpartition("/")[2]))}
    if "{sku}" in path:
        return {"sku": api.set_stock("MUG", 1000)["sku"]}
    if "{case_id}" in path:
        return {"case_id": unmatched_case(api)}
    if "{statement_id}" in path:
        return {
            "statement_id": api.call("POST", f"/statements?{urlencode(UPLOAD)}", raw=EMPTY_DAY).json()["id"]
        }
    return {"account": "gw"} if "{account}" in path else {}


def working_body(api, path, method):
    """Random text never names a currency or an account, so the description's own examples are sent too."""
    content = DOCUMENT["paths"][path][method.lower()].get("requestBody", {}).get("content")
    if not content or path.startswith("/callbacks"):
        return None
    if "application/json" not in content:
        return EMPTY_DAY
    name = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
    own = {"Register": {"provider": "gw"}}
    if name == "EraseCustomer":
        api.act(api.place(customer="Ada Lovelace"), "close")
    if name == "Move":
        return {"to": api.place()}
    if name in ("Attach", "NewPause"):
        order = api.order(api.place())
        own = {"Attach": {"number": order["number"]}, "NewPause": {"until": order["deadline"]}}
    return own.get(name) or DOCUMENT["components"]["schemas"][name]["examples"][0]


def make_plausible(body):
    if isinstance(body, dict):
        body |= {name: real for name, real in {"currency": "usd", "provider": "gw"}.items() if name in body}
        body.pop("version", None)
    for part in body.values() if isinstance(body, dict) else body if isinstance(body, list) else ():
        make_plausible(part)


@pytest.mark.parametrize("call", CALLS)
def test_every_answer_is_described(api, schema, unmatched_case, call):
    method, path = call.split()
    operation = schema[path][method]

    def check(case):
        response = case.call(session=session, headers={"Authorization": f"Bearer {api.key}"})
        case.validate_response(response, checks=CHECKS)
        return response.status_code

    def check_generated(case):
        """As generated, and then aimed at something real."""
        check(case)
        case.path_parameters = names
        make_plausible(case.body)
        check(case)

    with requests.Session() as session:
        session.trust_env = False
        names, body = real_names(api, path, unmatched_case), working_body(api, path, method)
        query = UPLOAD if path.endswith("/statements") else None
        status = check(
            operation.Case(path_parameters=names, query=query, **({} if body is None else {"body": body}))
        )
        assert status < 300 or path.startswith("/callbacks")

        names = real_names(api, path, unmatched_case)
        takes_input = operation.body or operation.query or operation.path_parameters
        for mode in GenerationMode if takes_input else ():
            quiet = {"database": None, "deadline": None, "suppress_health_check": list(HealthCheck)}
            run = given(operation.as_strategy(generation_mode=mode))(check_generated)
            seed(SEED)(settings(max_examples=EXAMPLES, phases=[Phase.generate], **quiet)(run))()
