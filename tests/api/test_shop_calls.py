"""Cancelling, changing a deadline and confirming unpaid: their input, their roles and their errors."""

from datetime import timedelta

import pytest

from tests.api.calls import answer_with, ask_before_closing, refused
from tests.support.api import moment, path_of

WRONG = [
    ("POST", "/cancel", "refunded", [-1, 1.5, "true", "100", 2**63, float("nan"), [], {}]),
    ("POST", "/cancel", "reason", ["\x00", "x" * 2001, 5]),
    ("POST", "/cancel", "force", [True]),
    ("POST", "/confirm", "unpaid", ["true", 1, []]),
    ("PATCH", "", "replace_payments", ["true", 1]),
    ("PATCH", "", "deadline", ["2030-01-01T00:00", 1900000000, "\ud800"]),
]


@pytest.mark.parametrize(("method", "action", "field", "values"), WRONG, ids=[each[2] for each in WRONG])
def test_a_wrong_value_is_refused_by_name_and_changes_nothing(api, method, action, field, values):
    number = api.place()
    rest = {"amount": 5} if method == "PATCH" else {}

    for value in values:
        answer = api.call(method, path_of(number) + action, rest | {field: value})
        assert refused(answer, 422, "invalid")["detail"].startswith(field)
    assert api.order(number)["version"] == 1


def test_a_shop_key_cancels_with_no_body_and_may_repeat_it(api):
    number = api.place(number="INV/9/cancel")
    path, shop = f"{path_of(number)}/cancel", api.as_role("shop")

    refused(api.as_role("viewer").call("POST", path), 403, "forbidden")
    refused(shop.call("POST", path, {"version": 7}), 409, "stale")
    refused(shop.call("POST", "/orders/nobody/cancel"), 404, "not_found")
    closed = shop.ok("POST", path)

    assert (closed["number"], closed["status"]) == (number, "closed")
    assert shop.ok("POST", path, {"reason": None, "refunded": None}) == closed


@pytest.mark.parametrize(
    ("refunded", "back"), [(True, 100), (100.0, 100), (1, 1), (0, 0), (False, 0)], ids=str
)
def test_refunded_is_a_flag_or_an_amount(api, refunded, back):
    number = api.place()
    api.act(number, "pay", reference=f"txn-{number}")

    answer = api.call("POST", f"{path_of(number)}/cancel", {"refunded": refunded})

    order = answer.json()
    assert (answer.status // 100, order["status"], order["refunded"]) == (2, "closed", back)
    assert [refund["kind"] for refund in order["refunds"]] == (["shop"] if back else [])
    assert order["stuck"] == ([] if back == 100 else ["paid_after_close"])


def test_a_deadline_alone_is_a_change_and_a_false_flag_is_not(api):
    order = api.order(api.place())
    path, earlier = path_of(order["number"]), moment(order["deadline"]) - timedelta(minutes=5)

    assert moment(api.ok("PATCH", path, {"deadline": earlier.isoformat()})["deadline"]) == earlier
    refused(api.call("PATCH", path, {"deadline": "2999-01-01T00:00Z"}), 422, "too_long", "deadline")
    refused(api.call("PATCH", path, {"replace_payments": False}), 422, "invalid", "body")


def test_replacing_payments_says_why_it_cannot(shop):
    replaced, paid, unanswered = (shop.place_with_attempt() for _ in range(3))
    shop.gateway.pay(paid)
    shop.gateway.unanswered.add(unanswered)
    change = {"amount": 5, "replace_payments": True}

    assert shop.ok("PATCH", path_of(replaced), change)["amount"] == 5
    refused(shop.call("POST", f"{path_of(replaced)}/payments", {"provider": "gw"}), 409, "attempt_closed")
    refused(shop.call("PATCH", path_of(paid), change), 409, "already_paid")
    refused(shop.call("PATCH", path_of(unanswered), change), 502, "provider_unreachable")
    assert [shop.order(number)["amount"] for number in (paid, unanswered)] == [100, 100]


def test_only_the_flag_confirms_an_unpaid_order(api):
    number, closed = api.place(), api.place()
    api.act(closed, "close")

    refused(api.call("POST", f"{path_of(number)}/confirm", {"unpaid": None}), 409, "not_paid")
    refused(api.call("POST", f"{path_of(closed)}/confirm", {"unpaid": True}), 409, "not_pending")
    order = api.act(number, "confirm", unpaid=True)

    assert (order["status"], order["paid_at"], order["balance"]) == ("confirmed", None, 100)


def test_a_close_passes_on_what_the_shop_said(shop, receiver):
    ask_before_closing(shop, receiver)
    kept, unknown = shop.place(), shop.place()
    until = moment(shop.order(kept)["deadline"]) + timedelta(hours=1)
    answer_with(receiver, {"state": "open", "deadline": until.isoformat()})

    assert moment(refused(shop.call("POST", f"{path_of(kept)}/close"), 409, "kept_open")["deadline"]) == until

    receiver.answer = lambda _: 204
    assert shop.act(unknown, "close", 202)["status"] != "closed"
    refused(shop.call("POST", f"{path_of(unknown)}/requery"), 409, "shop_unreachable")
