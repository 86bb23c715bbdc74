"""The events that the product really emits, against what /openapi.json and the manual say of them."""

import re
from datetime import UTC, datetime, timedelta

from jsonschema_rs import validator_for

from tests.api.calls import answer_with, ask_before_closing
from tests.support.api import path_of
from tests.support.money import hear, pay
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp import ASSETS
from webapp.api import openapi
from webapp.api.install import ROUTES
from webapp.erasure import deletion
from webapp.providers.protocol import Cause, RefundNotice, RefundState
from webapp.queries import listing
from webapp.verbs import casework
from webapp.webhooks.event_types import DATA

COMPONENTS = openapi.describe(ROUTES)["components"]


def exact(schema):
    """Without the room that it leaves for later releases' values."""
    if not isinstance(schema, dict):
        return schema
    if "enum" in schema.get("anyOf", [{}])[0]:
        return schema["anyOf"][0]
    return {keyword: exact(value) for keyword, value in schema.items()}


def fits(name, value):
    schema = {"$ref": f"#/components/schemas/{name}", "components": exact(COMPONENTS)}
    return validator_for(schema, validate_formats=True).is_valid(value)


def soon():
    return (datetime.now(UTC) + timedelta(hours=2)).isoformat()


def change_and_close_orders(shop):
    basket = [{"sku": "mug", "quantity": 1}]
    for count in (5, 6):
        shop.set_stock("mug", count)
    shop.ok("PUT", "/pause", {"until": soon(), "reason": "why"})
    shop.ok("DELETE", "/pause")

    number = shop.place_with_attempt()
    shop.act(number, "requery")
    shop.ok(
        "PATCH", path_of(number), {"amount": 5, "items": basket, "deadline": soon(), "replace_payments": True}
    )
    shop.act(number, "extend", seconds=1, reason="why")
    for action in ("close", "reopen"):
        shop.act(number, action, reason="why")
    shop.act(number, "confirm", unpaid=True, reason="why")
    shop.act(number, "pay", reference="cash")
    shop.act(number, "cancel", refunded=True, reason="why")

    shop.until(number := shop.place(timeout_seconds=0.001), status="closed")
    shop.act(number, "cancel", reason="why")

    number = shop.place(amount=0)
    for action, reason in (("hold", "why"), ("hold", "and why"), ("release", "why")):
        shop.act(number, action, reason=reason)

    number = shop.place_with_attempt()
    shop.gateway.pay(number, 60)
    shop.act(number, "close", 409)

    number = shop.place_with_attempt()
    shop.gateway.before = lambda path, _: (
        path.endswith("close") and shop.gateway.set_state(number, "processing")
    )
    shop.act(number, "close", 202, reason="why")
    eventually(lambda: shop.events(number, "order.close_deferred"))
    shop.act(number, "close", force=True)
    shop.gateway.before = lambda *_: None


def move_money(shop, unmatched_case):
    for action, body in {
        "accept": {"reason": "why"},
        "settle": {"reference": "bank", "outcome": "returned"},
        "keep": {"reason": "why"},
    }.items():
        number = shop.place()
        shop.act(number, "pay", 202, reference=action, amount=1)
        shop.act(number, action, **body)

    for shop.gateway.refund_outcome, status in {"succeeded": 200, "failed": 409}.items():
        number = shop.place_with_attempt()
        shop.act(number, "close")
        shop.gateway.set_state(number, "paid")
        shop.notify(number)
        shop.act(number, "refund", status, reason="why")

    owner = shop.place_with_attempt()
    shop.gateway.pay(owner)
    shop.act(shop.place(), "pay", reference=shop.gateway.payments[owner].transaction_id)
    shop.notify(owner)
    shop.act(owner, "pay", 202, reference="the shop's id")
    shop.act(owner, "clarify", separate=True)
    shop.act(owner, "settle", reference="twice", outcome="never_came")
    expecting = shop.place()
    shop.act(expecting, "pay", reference="own id")
    for source, target in ((owner, expecting), (expecting, shop.place())):
        shop.act(source, "move", to=target, reason="why")
        if source == owner:
            shop.act(target, "clarify", separate=False)

    reported = shop.place()
    shop.act(reported, "pay", reference="own id")
    for number in (reported, shop.place()):
        shop.ok("POST", f"/cases/{unmatched_case(shop)}/attach", {"number": number, "reason": "why"})
    shop.ok("POST", f"/cases/{unmatched_case(shop)}/settle", {"reference": "bank"})
    unknown = unmatched_case(shop)
    for case in shop.ok("GET", "/cases")["cases"]:
        shop.services.change(TESTER, lambda book, id=case["id"]: casework.assign(book, id, "ada", None))
    shop.ok("POST", f"/cases/{unknown}/dismiss", {"reason": "why"})


def hear_of_a_dispute(shop):
    number = shop.place_with_attempt()
    pay(shop, number)
    shop.act(number, "confirm", force=True)
    transaction_id = shop.gateway.payments[number].transaction_id
    hear(shop, RefundNotice(transaction_id, "du_1", RefundState.PENDING, 100, "fraudulent", Cause.DISPUTE))


def ask_the_shop(shop, receiver):
    ask_before_closing(shop, receiver)
    answers = [{"state": "closed"}, {"state": "paid"}, {"state": "open", "deadline": soon()}]
    answers.append({"state": "paid", "reference": "bank 7", "amount": 100, "separate": True})
    for answer, type in zip(answers, ("closed", "paid", "extended", "paid"), strict=True):
        assert fits("ShopAnswer", answer)
        answer_with(receiver, answer)
        number = shop.place(timeout_seconds=0.001)
        eventually(lambda number=number, type=type: shop.events(number, f"order.{type}"))
        if answer == {"state": "paid"}:
            shop.act(number, "pay", reference="named later")
    assert {fits("CloseProposed", request.json) for request in receiver.requests} == {True}


def test_every_type_is_emitted_as_it_is_declared(open_shop, unmatched_case, receiver):
    shop = open_shop()
    change_and_close_orders(shop)
    move_money(shop, unmatched_case)
    hear_of_a_dispute(shop)
    ask_the_shop(shop, receiver)
    closed = shop.place()
    shop.act(closed, "cancel")
    shop.act(closed, "erase")

    events = shop.ok("GET", "/events", limit=1000)["events"]
    shop.database.write(lambda tx: deletion.delete_orders(tx, TESTER, [listing.get(tx, closed)]))
    events += shop.ok("GET", "/events", limit=1000)["events"]

    assert [event for event in events if not fits("Event", event)] == []
    emitted = {(event["type"], fact) for event in events for fact in event["data"]}
    declared = {(type, fact.removesuffix("?")) for type, facts in DATA.items() for fact in facts}
    assert {event["type"] for event in events} == DATA.keys()
    assert emitted - declared == set()
    assert {fact for _, fact in declared} == {fact for _, fact in emitted}


def test_a_known_type_with_wrong_data_does_not_pass_as_a_later_one():
    event = {"id": 1, "timestamp": "2027-03-01T10:00:00Z", "actor": "key:shop", "data": {}}

    assert fits("Event", event | {"type": "webhook.test"})
    assert not fits("Event", event | {"type": "order.closed"})


def test_the_manual_names_each_types_facts():
    manual = (ASSETS / "docs" / "webhooks.md").read_text()
    groups = dict(re.findall(r"^- \*(\w+)\*: (.*)", manual, re.MULTILINE))

    for type, facts in DATA.items():
        row = re.search(rf"^\| `{type}` \|.*\|(.*)\|$", manual, re.MULTILINE)[1]
        named = set(re.findall(r"`(\w+)`", re.sub(r"\*(\w+)\*", lambda group: groups[group[1]], row)))
        assert {fact.removesuffix("?") for fact in facts} - {"number", "status", "version"} <= named, type
