import re
from datetime import timedelta

import gevent
import pytest

from tests.api.calls import refused
from tests.support.api import moment, path_of
from tests.support.waiting import eventually
from webapp.actions import intake
from webapp.clock import HOUR
from webapp.orders.timers import Timer
from webapp.verbs import placing


def test_a_new_order_has_every_field_and_half_an_hour_to_be_paid(api):
    order = api.ok("POST", "/orders", {"number": "plain", "amount": 250, "currency": "eur"}, 201)

    expected = {"number": "plain", "status": "pending", "amount": 250, "currency": "EUR", "version": 1}
    expected |= {"received": 0, "refunded": 0, "items": [], "metadata": {}, "payments": [], "stuck": []}
    expected |= dict.fromkeys(("customer", "paid_at", "confirmed_at", "closed_at", "closed_by"))
    assert {name: order[name] for name in expected} == expected
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", order["created_at"])
    assert moment(order["deadline"]) - moment(order["created_at"]) == timedelta(minutes=30)
    (event,) = api.events("plain")
    assert (event["type"], event["actor"]) == ("order.created", "key:admin")
    assert event["data"] == {"number": "plain", "status": "pending", "version": 1}


def test_what_the_shop_says_comes_back_as_given(api):
    metadata = {"big": 2**200, "far": 1e308, "whole": 1.0, "深": [None, {"": True}], "\\u0000": "a\nb"}
    given = {"customer": "张伟 <b>", "url": "https://shop.example/1?a=b", "metadata": metadata}
    given["items"] = [{"sku": "杯/1", "quantity": 2}]

    number = api.place(**given, timeout_seconds=600.25, payment={"provider": "GW"})

    order = api.order(number)
    assert {name: order[name] for name in given} == given
    assert moment(order["deadline"]) - moment(order["created_at"]) == timedelta(seconds=600.25)
    assert [(each["provider"], each["reference"]) for each in order["payments"]] == [("gw", number)]


@pytest.mark.parametrize("deadline", ["2020-01-01T08:00:00+08:00", "1970-01-01T00:00:00Z"])
def test_a_past_deadline_is_due_at_once(api, deadline):
    order = api.until(api.place(deadline=deadline), status="closed")

    assert moment(order["deadline"]) == moment(deadline)


def test_the_same_request_again_changes_nothing_whatever_became_of_the_order(api):
    api.set_stock("again", 1)
    request = api.new_order(items=[{"sku": "again", "quantity": 1}], metadata={"a": 1, "b": 2})
    first = api.ok("POST", "/orders", request, 201)

    assert api.ok("POST", "/orders", request | {"metadata": {"b": 2, "a": 1}}) == first
    assert api.stock("again") == (1, 1)
    api.ok("PATCH", path_of(first["number"]), {"amount": 5})
    closed = api.act(first["number"], "close")
    assert api.ok("POST", "/orders", request) == closed
    assert api.stock("again") == (1, 0)


def test_a_number_cannot_be_used_again_with_any_other_value(api):
    request = api.new_order()
    api.ok("POST", "/orders", request, 201)
    changes = {"amount": 1, "currency": "EUR", "timeout_seconds": 5, "customer": "x", "metadata": {"a": 1}}
    changes |= {"items": [{"sku": "a", "quantity": 1}], "payment": {"provider": "gw"}, "url": "http://a.b"}
    changes |= {"confirm_after_seconds": 1, "deadline": "2020-01-01T00:00:00Z"}

    for name, value in changes.items():
        refused(api.call("POST", "/orders", request | {name: value}), 409, "order_exists")
    assert len(api.events(request["number"])) == 1


def test_of_many_identical_requests_at_once_one_creates_the_order(api):
    request = api.new_order()

    calls = gevent.joinall([gevent.spawn(api.call, "POST", "/orders", request) for _ in range(10)])

    assert sorted(call.get().status for call in calls) == [200] * 9 + [201]


def test_an_order_that_is_short_of_one_item_holds_nothing(api):
    api.set_stock("plenty", 9)
    api.set_stock("scarce", 1)
    items = [{"sku": sku, "quantity": 1} for sku in ("plenty", "scarce", "scarce")]

    problem = refused(api.call("POST", "/orders", api.new_order(items=items)), 409, "out_of_stock")

    assert problem["missing"] == [{"sku": "scarce", "wanted": 2, "available": 1}]
    assert api.stock("plenty") == (9, 0)


def test_a_batch_answers_in_order_and_a_bad_order_fails_alone(api):
    api.set_stock("last", 1)
    last = [{"sku": "last", "quantity": 1}]
    entries = [
        (api.new_order(number="b1"), "b1", 201, None),
        (api.new_order(number="b2", amount=-1), "b2", 422, "invalid"),
        (api.new_order(number="b1"), "b1", 200, None),
        (api.new_order(number="b1", amount=7), "b1", 409, "order_exists"),
        ("text", None, 422, "invalid"),
        (api.new_order(number=5), None, 422, "invalid"),
        (api.new_order(number="b\ud800"), "b?", 422, "invalid"),
        (api.new_order(number="b3", items=last), "b3", 201, None),
        (api.new_order(number="b4", items=last), "b4", 409, "out_of_stock"),
        (api.new_order(number="b5", payment={"provider": "nobody"}), "b5", 422, "unknown_provider"),
        (api.new_order(number="b2"), "b2", 201, None),
    ]

    results = api.ok("POST", "/orders/batch", {"orders": [entry[0] for entry in entries]})["results"]

    assert [(r["number"], r["status_code"], r.get("code")) for r in results] == [e[1:] for e in entries]
    assert results[1]["detail"].startswith("amount: ")
    assert [api.call("GET", f"/orders/b{n}").status for n in range(1, 6)] == [200, 200, 200, 404, 404]


def test_a_batch_takes_from_none_to_a_thousand_orders(api):
    orders = [api.new_order() for _ in range(1001)]

    refused(api.call("POST", "/orders/batch", {"orders": orders}), 422, "invalid", "orders")
    assert api.place_many(orders[:1000]) == [order["number"] for order in orders[:1000]]
    assert api.ok("POST", "/orders/batch", {"orders": []}) == {"results": []}


@pytest.mark.parametrize(("near", "expected"), [(True, [2, 2, 1]), (False, [8, 1])])
def test_orders_with_many_items_share_a_commit_with_few_others(api, monkeypatch, near, expected):
    monkeypatch.setattr(intake.Intake, "_deadline_is_near", lambda _self: near)
    commits, place = [], placing.place
    monkeypatch.setattr(placing, "place", lambda book, new: commits.append(len(new)) or place(book, new))
    items = [{"sku": f"s{n}", "quantity": 1} for n in range(1000)]

    api.place_many([api.new_order(items=items) for _ in range(sum(expected))])

    assert commits == expected


def test_a_large_batch_takes_short_commits_while_a_deadline_is_near(shop, monkeypatch):
    commits, place = [], placing.place
    monkeypatch.setattr(placing, "place", lambda book, new: commits.append(len(new)) or place(book, new))
    monkeypatch.setattr(intake, "NEAR", HOUR)

    for looked_at in (lambda due: due is None, lambda due: due):
        eventually(lambda looked_at=looked_at: looked_at(shop.services.pending_work.next_due[Timer.PAY]))
        shop.place_many([shop.new_order(timeout_seconds=600) for _ in range(600)])

    assert commits == [600, 250, 250, 100]
