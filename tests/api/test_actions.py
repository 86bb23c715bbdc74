from datetime import timedelta

from tests.api.calls import refused
from tests.support.api import moment, path_of


def attempt(api, number, action, **body):
    return api.call("POST", f"{path_of(number)}/{action}", body)


def test_amending_changes_the_amount_and_exchanges_the_held_stock(api):
    api.set_stock("red", 2)
    api.set_stock("blue", 2)
    path = path_of(api.place(items=[{"sku": "red", "quantity": 2}]))
    blue = [{"sku": "blue", "quantity": 1}]

    assert api.ok("PATCH", path, {"amount": 80})["items"] == [{"sku": "red", "quantity": 2}]
    order = api.ok("PATCH", path, {"items": blue})
    refused(api.call("PATCH", path, {"items": [{"sku": "red", "quantity": 3}]}), 409, "out_of_stock")

    assert (order["amount"], order["items"], order["version"]) == (80, blue, 3)
    assert (api.stock("red"), api.stock("blue")) == ((2, 0), (2, 1))


def test_only_a_pending_order_with_no_money_and_no_live_attempt_is_amended(api):
    closed, short = api.place(), api.place()
    api.act(closed, "close")
    api.act(short, "pay", 202, reference="part", amount=1)

    for number, code in {closed: "not_pending", short: "has_money"}.items():
        refused(api.call("PATCH", path_of(number), {"amount": 5}), 409, code)
    refused(api.call("PATCH", path_of(api.place_with_attempt()), {"amount": 5}), 409, "live_attempt")
    refused(api.call("PATCH", path_of(short), {}), 422, "invalid", "body")


def test_an_attempt_is_registered_once_and_for_one_order(api):
    number = api.place()

    assert api.act(number, "payments", 201, provider="gw")["payments"][0]["reference"] == number
    assert len(api.act(number, "payments", provider="gw")["payments"]) == 1
    refused(attempt(api, api.place(), "payments", provider="gw", reference=number), 409, "reference_taken")
    refused(attempt(api, number, "payments", provider="nobody"), 422, "unknown_provider", "provider")


def test_an_attempt_that_comes_too_late_is_refused_and_closed_at_its_provider(api):
    number = api.place()
    api.act(number, "close")
    payment = api.gateway.open(number, 100, "USD")

    refused(attempt(api, number, "payments", provider="gw"), 409, "not_pending")

    api.until(number, still_payable=False)
    assert payment.state == "closed"


def test_reported_money_adds_up_and_counts_once(api):
    number = api.place()

    assert api.act(number, "pay", 202, reference="one", amount=60)["stuck"] == ["amount_mismatch"]
    refused(attempt(api, number, "close"), 409, "amount_mismatch")
    paid = api.act(number, "pay", reference="two")

    assert (paid["status"], paid["received"], paid["stuck"]) == ("paid", 100, [])
    assert api.act(number, "pay", reference="two") == paid
    refused(attempt(api, number, "close"), 409, "already_paid")
    refused(attempt(api, number, "extend", seconds=1), 409, "not_pending")


def test_closing_again_changes_nothing(api):
    number = api.place_with_attempt()

    closed = api.act(number, "close", reason="asked to")

    assert (closed["status"], closed["closed_by"]) == ("closed", "api")
    assert api.act(number, "close")["closed_at"] == closed["closed_at"]
    assert [event["data"]["reason"] for event in api.events(number, "order.closed")] == ["asked to"]


def test_while_the_provider_is_down_a_close_waits_and_a_requery_says_so(shop):
    number = shop.place_with_attempt()
    assert shop.act(number, "requery")["payments"][0]["state"] == "open"
    shop.gateway.fault = "down"

    refused(attempt(shop, number, "requery"), 502, "provider_unreachable")
    assert shop.act(number, "close", 202)["status"] == "pending"
    assert shop.act(number, "close", force=True)["still_payable"]


def test_extending_adds_to_the_deadline_or_sets_a_later_one(api):
    number = api.place()
    first = moment(api.order(number)["deadline"])
    later = first + timedelta(days=1)

    assert moment(api.act(number, "extend", seconds=1.5)["deadline"]) == first + timedelta(seconds=1.5)
    assert moment(api.act(number, "extend", deadline=later.isoformat())["deadline"]) == later
    refused(attempt(api, number, "extend", deadline=first.isoformat()), 422, "not_later", "deadline")
    refused(attempt(api, number, "extend"), 422, "invalid", "body")
    refused(attempt(api, number, "extend", seconds=1, deadline=later.isoformat()), 422, "invalid", "body")


def test_extending_an_overdue_order_counts_from_now(api):
    now = moment(api.order(api.place())["created_at"])
    api.ok("PUT", "/pause", {"until": (now + timedelta(hours=1)).isoformat()})
    number = api.place(deadline="2020-01-01T00:00:00Z")

    assert moment(api.act(number, "extend", seconds=600)["deadline"]) > now + timedelta(seconds=600)
    assert moment(api.stats()["paused_until"]) == now + timedelta(hours=1)
    assert api.ok("DELETE", "/pause") == {"paused_until": None}
    refused(api.call("PUT", "/pause", {"until": now.isoformat()}), 422, "bad_end", "until")


def test_an_order_lives_ninety_days_at_most(api):
    number = api.place()
    last = moment(api.order(number)["created_at"]) + timedelta(days=90)
    too_late = (last + timedelta(days=1)).isoformat()

    api.act(number, "extend", deadline=last.isoformat())
    api.place(timeout_seconds=90 * 86400)

    refused(attempt(api, number, "extend", seconds=0.000001), 422, "too_long", "deadline")
    refused(api.call("POST", "/orders", api.new_order(deadline=too_late)), 422, "too_long", "deadline")


def test_every_action_refuses_an_old_version_and_an_unknown_order(api):
    number = api.place()
    current = api.act(number, "extend", seconds=1, version=1)
    bodies = {"payments": {"provider": "gw"}, "extend": {"seconds": 1}}
    bodies |= {action: {"reference": "r"} for action in ("pay", "settle")}
    bodies |= {
        a: {} for a in ("close", "requery", "confirm", "hold", "release", "reopen", "refund", "accept")
    }

    for action, body in bodies.items():
        assert refused(attempt(api, number, action, version=1, **body), 409, "stale")["version"] == 2
        refused(attempt(api, "nobody", action, **body), 404, "not_found")
    refused(api.call("PATCH", path_of(number), {"amount": 1, "version": 1}), 409, "stale")
    assert api.ok("GET", "/orders", q=number)["orders"] == [current]


def test_an_action_that_does_not_apply_says_why(api):
    number = api.place()
    codes = {"confirm": "not_paid", "hold": "not_paid", "reopen": "not_closed"}
    codes |= {"refund": "nothing_to_refund", "accept": "nothing_to_accept"}

    for action, code in codes.items():
        refused(attempt(api, number, action), 409, code)
    refused(attempt(api, number, "settle", reference="r"), 409, "nothing_to_settle")


def test_a_held_order_is_confirmed_after_its_release_and_that_sells_its_stock(api):
    api.set_stock("sold", 5)
    number = api.place(items=[{"sku": "sold", "quantity": 2}])
    api.act(number, "pay", reference="r")

    assert api.act(number, "hold")["stuck"] == ["on_hold"]
    refused(attempt(api, number, "confirm"), 409, "open_case")
    api.act(number, "release")

    assert api.act(number, "confirm")["status"] == "confirmed"
    assert api.stock("sold") == (3, 0)


def test_reopening_gives_a_new_deadline(api):
    number = api.place()
    for timeout, expected in ((None, 1800), (600, 600)):
        api.act(number, "close")

        order = api.act(number, "reopen", timeout_seconds=timeout)

        reopened = moment(api.events(number, "order.reopened")[-1]["timestamp"])
        assert (order["status"], order["closed_at"]) == ("pending", None)
        assert moment(order["deadline"]) == reopened + timedelta(seconds=expected)


def test_a_refund_answers_by_what_the_provider_says(api, monkeypatch):
    for outcome, status in {"succeeded": 200, "pending": 202, "failed": 409}.items():
        monkeypatch.setattr(api.gateway, "refund_outcome", outcome)
        number = api.place_with_attempt()
        api.act(number, "close")
        api.gateway.set_state(number, "paid")
        api.notify(number)

        api.act(number, "refund", status)

        assert api.order(number)["refunded"] == (100 if status == 200 else 0)


def test_unmatched_money_is_attached_dismissed_or_settled_once(api, unmatched_case):
    number = api.place()

    for action, body in {"attach": {"number": number}, "dismiss": {}, "settle": {"reference": "r"}}.items():
        path = f"/cases/{unmatched_case(api)}/{action}"
        assert api.ok("POST", path, body)["ended_at"]
        refused(api.call("POST", path, body), 409, "case_ended")

    assert api.order(number)["status"] == "paid"
    refused(api.call("POST", f"/cases/{10**30}/dismiss"), 404, "not_found", "case_id")


def test_a_recount_can_be_guarded_and_can_fall_below_what_is_held(api):
    refused(api.call("GET", "/stock/pen"), 404, "not_found")
    api.set_stock("pen", 5)
    api.place(items=[{"sku": "pen", "quantity": 3}])

    assert refused(api.call("PUT", "/stock/pen", {"on_hand": 1, "expected": 4}), 409, "stale")["on_hand"] == 5
    level = api.ok("PUT", "/stock/pen", {"on_hand": 1, "expected": 5})

    assert level == api.ok("GET", "/stock/pen") == {"sku": "pen", "on_hand": 1, "held": 3, "available": -2}
