"""Bad input is refused by name and stores nothing; untidy input counts as clean."""

import json

import pytest

from tests.api.calls import refused, send
from tests.support.api import path_of
from webapp.api import reading

UNSTORABLE = ["a\x00b", "a\ud800", "\udfff"]
NAMES = [*UNSTORABLE, "", " ", ".", "..", "a\nb", "a\u202eb", "x" * 256, 5, ["a"]]
TIMES = ["2030-01-01T00:00:00", "2030-01-01", "2030-02-30T00:00:00Z", "2030-01-01T00:00:00+08:99", "soon", 1]
TIMES += ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", "２０３０-01-01T00:00:00Z", *UNSTORABLE]
SECONDS = [-1, 1e-7, 1e300, 10**400, float("nan"), float("inf"), "60", True, 90 * 86400 + 1]
COUNTS = [-1, 1.5, 2**63, 1e300, 10**400, float("nan"), "1", True, {}]
ITEM = {"sku": "a", "quantity": 1}
BAD_IN_AN_ORDER = {
    "number": [*NAMES, "x" * 65, None],
    "amount": [*COUNTS, 10**13 + 1, None],
    "currency": ["ABC", "", "US", "XXX", "dollars and cents", 840, None, *UNSTORABLE],
    "timeout_seconds": [*SECONDS, 0],
    "confirm_after_seconds": SECONDS,
    "deadline": TIMES,
    "customer": [*UNSTORABLE, "x" * 2001, 5, {}],
    "url": ["javascript:alert(1)", "shop.example", "http://[", "http://a/\x00", "http://a/\ud800"],
    "items": ["a", ITEM, [ITEM] * 1001],
    "payment": ["gw", []],
    "metadata": [
        *({"a": [text]} for text in UNSTORABLE),
        *({"a": {text: 1}} for text in UNSTORABLE),
        *({"a": number} for number in (float("nan"), float("-inf"), 10**400)),
        {"a": "x" * 16_384},
        {"a": [0] * 20_000},
        {"a": json.loads("[" * 100 + "]" * 100)},
        [1],
    ],
    "colour": ["red", None],
}
BAD_ELSEWHERE = [
    ("POST", "/orders/{}/close", {}, "reason", [*UNSTORABLE, "x" * 2001, 1]),
    ("POST", "/orders/{}/close", {}, "force", ["true", 1]),
    ("POST", "/orders/{}/close", {}, "version", COUNTS),
    ("POST", "/orders/{}/extend", {}, "seconds", [*SECONDS, 0]),
    ("POST", "/orders/{}/extend", {}, "deadline", TIMES),
    ("POST", "/orders/{}/reopen", {}, "timeout_seconds", SECONDS),
    ("POST", "/orders/{}/pay", {}, "reference", NAMES),
    ("POST", "/orders/{}/pay", {"reference": "r"}, "amount", COUNTS),
    ("POST", "/orders/{}/payments", {}, "provider", NAMES),
    ("POST", "/orders/{}/payments", {"provider": "gw"}, "reference", NAMES),
    ("POST", "/orders/{}/payments", {"provider": "gw"}, "expires_at", TIMES),
    ("PATCH", "/orders/{}", {}, "amount", COUNTS),
    ("PUT", "/stock/{}", {}, "on_hand", COUNTS),
    ("PUT", "/stock/{}", {"on_hand": 1}, "expected", [-(2**53), *COUNTS[1:]]),  # a count can be negative
]


@pytest.fixture
def nothing_stored(api):
    """Gives an order to aim at, and checks afterwards that it and the counts are as they were."""
    number = api.place()
    before = api.stats(), api.order(number)
    yield number
    assert (api.stats(), api.order(number)) == before
    assert api.call("GET", f"/stock/{number}").status == 404


@pytest.mark.parametrize("field", BAD_IN_AN_ORDER)
def test_a_bad_field_of_an_order_is_named_alone_and_in_a_batch(api, nothing_stored, field):
    orders = [api.new_order(**{field: value}) for value in BAD_IN_AN_ORDER[field]]

    for order in orders:
        refused(api.call("POST", "/orders", order), 422, "invalid", field)
    for result in api.ok("POST", "/orders/batch", {"orders": orders})["results"]:
        assert (result["status_code"], result["detail"].partition(":")[0]) == (422, field)


def test_a_bad_field_further_in_is_named_by_its_path(api, nothing_stored):
    faults = [("items.1.sku", {"items": [ITEM, ITEM | {"sku": sku}]}) for sku in NAMES]
    faults += [("items.0.quantity", {"items": [ITEM | {"quantity": n}]}) for n in (*COUNTS, 0)]
    faults += [
        ("items.0.price", {"items": [ITEM | {"price": 1}]}),
        ("items.0", {"items": [ITEM | {"\ud800": 1}]}),
        ("payment.provider", {"payment": {}}),
        ("a\\ud800", {"a\ud800": 1}),
        ("a\x00", {"a\x00": 1}),
        ("body", {"timeout_seconds": 1, "deadline": "2020-01-01T00:00:00Z"}),
        ("body", dict.fromkeys(map(str, range(10_000)))),
        ("body", {"payment": dict.fromkeys(map(str, range(10_000)))}),
    ]
    for field, fields in faults:
        refused(api.call("POST", "/orders", api.new_order(**fields)), 422, "invalid", field)
    refused(api.call("POST", "/orders", api.new_order(metadata={"\ud800": 1})), 422, "invalid")


def test_a_bad_field_of_any_other_call_is_named(api, nothing_stored):
    for method, path, body, field, values in BAD_ELSEWHERE:
        for value in values:
            response = api.call(method, path.format(nothing_stored), body | {field: value})
            refused(response, 422, "invalid", field)


def test_a_body_that_is_no_json_object_is_refused(api, nothing_stored):
    for raw in (b"{", b'{"a":1}x', b"a=b", b'{"a":"\xff"}', b"\x00", b"\xff\xfe{", b"[" * 100_000):
        refused(api.call("POST", f"/orders/{nothing_stored}/close", raw=raw), 400, "malformed_json")
    for raw in (b"[]", b"1", b'"a"', b"false"):
        refused(api.call("POST", f"/orders/{nothing_stored}/close", raw=raw), 422, "invalid", "body")


def test_a_number_too_long_to_convert_is_named(api, nothing_stored):
    raw = b'{"number": "n", "currency": "USD", "amount": %s}' % (b"9" * 500_000)

    refused(api.call("POST", "/orders", raw=raw), 422, "invalid", "amount")


def test_a_bad_query_is_named(api):
    values = {"limit": ["0", "1001", "x", "1.5", "9" * 3000], "status": ["late", "%FF", "paid&status=closed"]}
    values |= {"stuck": ["maybe"], "q": ["%00", "%FF", "%ED%A0%80", "x" * 256], "cursor": ["%00"], "x": ["1"]}
    for field in values:
        for value in values[field]:
            refused(api.call("GET", f"/orders?{field}={value}"), 422, "invalid", field)
    refused(api.call("GET", "/orders?%FF=1"), 422, "invalid", "\\udcff")
    refused(send(api, b"GET", b"/orders?q=\xff"), 422, "invalid", "q")
    refused(api.call("GET", "/cases?reason=bored"), 422, "invalid", "reason")


def test_an_impossible_name_in_a_path_is_named_and_reaches_nothing(api):
    api.place(number="\ufffd")

    for name in ("%00", "a%0Ab", "%FF", "%ED%A0%80", "x" * 129):
        refused(api.call("POST", f"/orders/{name}/close"), 404, "not_found", "number")
        refused(api.call("PUT", f"/stock/{name}", {"on_hand": 1}), 422, "invalid", "sku")

    assert api.order("\ufffd")["status"] == "pending"


def test_a_body_is_taken_up_to_its_limit_and_no_further(api):
    for path, body, limit in (("/orders", api.new_order(), 2**20), ("/orders/batch", {"orders": []}, 2**23)):
        raw = json.dumps(body).encode()

        refused(api.call("POST", path, raw=raw.ljust(limit + 1)), 413, "too_large", "body")
        assert api.call("POST", path, raw=raw.ljust(limit)).status in (200, 201)


def test_a_batch_of_too_many_values_is_refused_before_it_is_parsed(api, nothing_stored):
    refused(api.call("POST", "/orders/batch", raw=b"[]," * 150_001), 413, "too_large", "body")


def test_parsing_a_large_batch_lets_others_run(api, monkeypatch):
    turns = []
    monkeypatch.setattr("webapp.runtime.turns.TURN_SECONDS", -1)
    monkeypatch.setattr("webapp.runtime.turns.let_others_run", lambda: turns.append(1))
    raw = b'{"orders": [{}, {}, {}], "padding": "%s"}' % (b"x" * reading.MOST_VALUES)

    refused(api.call("POST", "/orders/batch", raw=raw), 422, "invalid", "padding")

    assert len(turns) == 4


def test_an_order_as_programs_really_send_it_is_the_same_order(api):
    clean = api.new_order(deadline="2020-01-01T00:00:00.123456Z", items=[ITEM])
    api.ok("POST", "/orders", clean, 201)
    optional = ("timeout_seconds", "confirm_after_seconds", "customer", "payment", "url", "metadata")
    times = [
        "2020-01-01t00:00:00.123456789z",
        "2020-01-01 08:00:00.123456+0800",
        "2019-12-31T19:00:00.123456-05",
    ]
    untidy = [dict.fromkeys(optional), {"url": "", "metadata": {}}, {"currency": " usd"}]
    untidy += [{"amount": 100.0, "items": [ITEM | {"quantity": 1.0}]}, *({"deadline": t} for t in times)]

    for fields in untidy:
        api.ok("POST", "/orders", clean | fields, 200)
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be"):
        raw = (json.dumps(clean, indent=2) + "\r\n").encode(encoding)
        assert api.call("POST", "/orders", raw=raw).status == 200, encoding
    for headers in ([], [b"Content-Type: application/x-www-form-urlencoded"], [b"Content-Type: \xff"]):
        assert send(api, b"POST", b"/orders", *headers, body=json.dumps(clean).encode()).status == 200


def test_an_action_needs_no_body(api):
    for raw in (None, b"\r\n", b"null", b'{"reason": null, "force": null, "version": null}'):
        assert api.call("POST", f"{path_of(api.place())}/close", raw=raw).json()["status"] == "closed"
