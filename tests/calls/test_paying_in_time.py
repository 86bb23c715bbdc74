"""A buyer who pays is never cancelled, whatever the provider and its callbacks do."""

import gevent
import pytest

from tests.support.api import moment
from tests.support.shops import account_for, new_gateway
from tests.support.waiting import eventually

MUG = [{"sku": "mug", "quantity": 2}]


def calls(shop, reference):
    return [call.path for call in shop.gateway.log if call.reference == reference]


def test_an_unpaid_order_is_asked_about_then_closed_there_then_closed_here(shop):
    shop.set_stock("mug", 5)
    number = shop.place_with_attempt(timeout_seconds=0.2, items=MUG)

    order = shop.until(number, status="closed")

    assert calls(shop, number) == ["/query", "/close"]
    assert not shop.gateway.pay(number)
    assert moment(order["closed_at"]) >= moment(order["deadline"])
    assert (order["payments"][0]["state"], order["still_payable"]) == ("closed", False)
    assert shop.stock("mug") == (5, 0)


def test_the_check_before_closing_rescues_an_order_whose_callback_was_lost(shop):
    shop.gateway.before = lambda path, reference: shop.gateway.pay(reference)
    number = shop.place_with_attempt(timeout_seconds=0.1)

    assert shop.until(number, status="paid")["received"] == 100
    assert shop.events(number, "order.paid")[0]["data"]["rescued"] is True
    assert shop.stats()["rescued"] == 1
    assert calls(shop, number) == ["/query"]


def test_a_routine_check_notices_a_lost_callback_long_before_the_deadline(open_shop, database_url):
    gateway = new_gateway()
    shop = open_shop(
        database_url, gateway=gateway, providers={"gw": account_for(gateway, check_after_seconds=[1])}
    )
    number = shop.place_with_attempt()
    gateway.pay(number)

    shop.until(number, status="paid")


@pytest.mark.parametrize("close_reply", ["states it", "is an error"])
def test_a_buyer_who_pays_between_our_question_and_our_close_is_paid(shop, close_reply):
    def buyer(path, reference):
        if path == "/close":
            shop.gateway.pay(reference)
            if close_reply == "is an error":
                raise ConnectionError

    shop.gateway.before = buyer
    number = shop.place_with_attempt(timeout_seconds=0.1)

    shop.until(number, status="paid")
    assert not shop.events(number, "order.closed")


@pytest.mark.parametrize("fault", ["down", "nonsense", "rate_limited"])
def test_no_answer_is_never_taken_for_unpaid_and_its_case_clears_itself(shop, fault):
    shop.gateway.fault = fault
    number = shop.place_with_attempt(timeout_seconds=0.1)

    assert shop.until(number, stuck=["provider_unreachable"])["status"] == "pending"
    assert shop.act(number, "requery", 502)["code"] == "provider_unreachable"
    assert shop.act(number, "close", 202)["status"] == "pending"
    assert [order["number"] for order in shop.orders(stuck="true")] == [number]

    shop.gateway.fault = None
    assert shop.act(number, "requery")["stuck"] == []
    shop.until(number, status="closed")


def test_an_admin_can_force_a_stuck_order_closed_and_its_attempt_is_watched(shop):
    shop.gateway.fault = "down"
    number = shop.place_with_attempt(timeout_seconds=0.1)
    shop.until(number, stuck=["provider_unreachable"])

    assert shop.as_role("agent").act(number, "close", 403, force=True)["code"] == "forbidden"
    order = shop.act(number, "close", force=True)
    assert (order["status"], order["stuck"], order["still_payable"]) == ("closed", [], True)

    shop.gateway.pay(number)
    shop.gateway.fault = None
    shop.until(number, status="closed", stuck=["paid_after_close"], still_payable=False)


def test_a_backlog_shows_as_stuck_behind_the_breaker_and_drains_when_the_provider_returns(shop):
    shop.gateway.fault = "down"
    orders = [shop.new_order(timeout_seconds=0.1, payment={"provider": "gw"}) for _ in range(300)]
    for order in orders:
        shop.gateway.open(order["number"], 100, "USD")
    shop.place_many(orders)

    eventually(lambda: shop.stats()["stuck"] == 300)
    assert shop.gateway.calls["/query"] < 300

    shop.gateway.fault = None
    eventually(lambda: shop.stats()["orders"]["closed"] == 300, within=60)
    assert shop.stats()["stuck"] == 0


def test_callback_timer_sweep_and_requery_at_once_make_one_transition(shop):
    shop.set_stock("mug", 100)
    shop.gateway.before = lambda path, reference: shop.gateway.pay(reference)
    numbers = [
        shop.place_with_attempt(timeout_seconds=0.3, items=MUG, confirm_after_seconds=0) for _ in range(8)
    ]

    def rush(number):
        shop.gateway.pay(number)
        return [
            *(gevent.spawn_later(0.25, shop.notify, number) for _ in range(3)),
            gevent.spawn_later(0.25, shop.act, number, "requery"),
        ]

    gevent.joinall([job for number in numbers for job in rush(number)], raise_error=True)

    for number in numbers:
        assert shop.until(number, status="confirmed")["received"] == 100
        types = [event["type"] for event in shop.events(number)]
        assert [types.count(type) for type in ("payment.received", "order.paid", "order.confirmed")] == [
            1,
            1,
            1,
        ]
    assert shop.stock("mug") == (84, 0)


def test_processing_keeps_the_stock_held_until_a_person_decides(shop):
    shop.set_stock("mug", 5)
    shop.gateway.before = lambda path, reference: shop.gateway.set_state(reference, "processing")
    number = shop.place_with_attempt(deadline="2020-01-01T00:00:00Z", items=MUG)

    assert shop.until(number, stuck=["unsettled"])["status"] == "pending"
    assert shop.stock("mug") == (5, 2)
    assert "/close" not in calls(shop, number)
    assert shop.act(number, "extend", seconds=600)["stuck"] == []


def test_nobody_extends_an_order_whose_payment_is_being_cancelled(shop):
    shop.gateway.refuse_close = True
    number = shop.place_with_attempt(timeout_seconds=0.1)
    shop.until(number, status="closing")

    assert shop.act(number, "extend", 409, seconds=60)["code"] == "not_pending"

    shop.gateway.set_state(number, "processing")
    assert shop.act(number, "requery")["status"] == "pending"


def test_extend_withdraws_a_close_that_is_waiting(shop):
    shop.gateway.fault = "down"
    number = shop.place_with_attempt()
    shop.act(number, "close", 202)
    shop.act(number, "extend", seconds=60)

    shop.gateway.fault = None
    assert shop.act(number, "requery")["status"] == "pending"
    assert "/close" not in calls(shop, number)


def test_close_is_refused_when_the_order_turns_out_paid(shop):
    number = shop.place_with_attempt()
    shop.gateway.pay(number)

    assert shop.act(number, "close", 409)["code"] == "already_paid"
    assert shop.order(number)["status"] == "paid"


def test_an_attempt_that_the_provider_has_not_heard_of_is_watched_after_the_close(shop):
    shop.act(shop.place_with_attempt(), "requery")  # the account has found something
    number = shop.place(payment={"provider": "gw"})

    assert shop.act(number, "requery")["status"] == "pending"
    order = shop.act(number, "close")
    assert order["still_payable"]
    assert order["payments"][0]["next_check_at"]

    shop.gateway.open(number, 100, "USD")  # the buyer scans the code after all
    shop.until(number, still_payable=False)
    assert not shop.gateway.pay(number)


def test_a_watch_ends_with_an_answer_after_the_attempt_has_expired(shop):
    shop.act(shop.place_with_attempt(), "requery")
    number = shop.place(payment={"provider": "gw", "expires_at": "2020-01-01T00:00:00Z"})

    order = shop.act(number, "close")

    assert (order["still_payable"], order["payments"][0]["next_check_at"]) == (False, None)


def test_credentials_that_find_nothing_close_nothing(open_shop, database_url):
    right = open_shop(database_url)
    known = right.place_with_attempt()
    right.act(known, "requery")
    unseen = right.place_with_attempt()
    right.stop()

    wrong = open_shop(database_url)  # the same account name, at another merchant
    for number in (known, unseen):
        wrong.act(number, "close", 202)
    for number in (known, unseen):
        assert wrong.until(number, stuck=["provider_unreachable"])["status"] == "pending"


def test_an_attempt_that_was_found_before_is_not_believed_missing(shop):
    number = shop.place_with_attempt()
    shop.act(number, "requery")
    del shop.gateway.payments[number]

    assert shop.act(number, "close", 202)["status"] == "pending"


def test_an_order_whose_account_left_the_settings_shows_as_stuck(open_shop, database_url):
    before = open_shop(database_url)
    number = before.place_with_attempt()
    before.stop()

    after = open_shop(database_url, providers={"other": account_for(before.gateway)})
    after.act(number, "close", 202)

    assert (
        "no longer in the settings"
        in after.until(number, stuck=["provider_unreachable"])["payments"][0]["error"]
    )


def test_open_attempts_are_checked_on_return_from_an_outage(open_shop, database_url):
    gateway = new_gateway()
    options = {"gateway": gateway, "providers": {"gw": account_for(gateway, check_after_seconds=[1])}}
    before = open_shop(database_url, **options)
    number = before.place_with_attempt(timeout_seconds=86_400)
    before.stop()
    gateway.pay(number)

    open_shop(database_url, **options).until(number, status="paid")


def test_an_attempt_registered_while_closing_is_asked_about_and_closed_too(shop):
    shop.gateway.refuse_close = True
    number = shop.place_with_attempt(timeout_seconds=0.1)
    shop.until(number, status="closing")
    shop.gateway.open("second", 100, "USD")

    for _ in range(2):
        assert shop.act(number, "payments", 409, provider="gw", reference="second")["code"] == "not_pending"
    shop.gateway.refuse_close = False

    order = shop.until(number, status="closed")
    assert [attempt["state"] for attempt in order["payments"]] == ["closed", "closed"]
    assert not shop.gateway.pay("second")


def test_a_hanging_account_delays_only_its_own_orders(open_shop, database_url):
    hanging, working = new_gateway(), new_gateway()
    hanging.fault = "hanging"
    accounts = {"gw": account_for(working), "slow": account_for(hanging, pool=2, timeout_seconds=10)}
    shop = open_shop(database_url, gateway=working, providers=accounts)
    held_up = shop.place_many(
        [shop.new_order(timeout_seconds=0.01, payment={"provider": "slow"}) for _ in range(50)]
    )
    eventually(lambda: hanging.calls["/query"] == 2)

    shop.until(shop.place_with_attempt(timeout_seconds=0.1), status="closed")
    shop.until(shop.place(timeout_seconds=0.1), status="closed")

    assert {shop.order(number)["status"] for number in held_up} == {"pending"}
    hanging.stop()


def test_a_click_goes_ahead_of_a_backlog_at_the_rate_limit(open_shop, database_url):
    gateway = new_gateway()
    shop = open_shop(database_url, gateway=gateway, providers={"gw": account_for(gateway, rate=5)})
    shop.place_many([shop.new_order(timeout_seconds=0.01, payment={"provider": "gw"}) for _ in range(500)])
    eventually(lambda: gateway.calls["/query"])

    assert shop.act(shop.place_with_attempt(), "close")["status"] == "closed"
    assert gateway.calls["/query"] < 250
