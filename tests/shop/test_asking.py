"""The shop has the last word on every close that it did not ask for."""

import gevent
import pytest

from tests.support.api import moment
from tests.support.asked_shop import AskedShop
from tests.support.money import card, pay
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.clock import HOUR, SECOND, host_now, rfc3339
from webapp.webhooks import endpoints

PAID = {"state": "paid"}


def due(shop, asked, answer=None, place=None, **fields):
    """An order that falls due now, once the shop knows what to say of it."""
    number = (place or shop.place)(**fields)
    if answer is not None:
        asked.answers[number] = answer
    shop.ok("PATCH", f"/orders/{number}", {"deadline": rfc3339(host_now())})
    return number


def test_an_order_closes_once_the_shop_has_cancelled_it(shop, asked):
    shop.set_stock("MUG", 1)
    number = shop.place(timeout_seconds=0.05, items=[{"sku": "MUG", "quantity": 1}])

    order = shop.until(number, status="closed")

    (question,) = asked.asked_about(number)
    facts = {"number": number, "amount": 100, "currency": "USD", "deadline": order["deadline"], "version": 2}
    assert question["data"] == facts and question["actor"].startswith("timer:")
    assert moment(question["timestamp"]) >= moment(order["deadline"])
    assert order["timeline"][-1]["data"]["shop_answered"] == "closed"
    assert shop.stock("MUG") == (1, 0)
    asked.receiver.verify_all()


def test_providers_are_asked_first_and_their_money_spares_the_shop_the_question(shop, asked):
    paid = shop.place_with_attempt()
    shop.gateway.pay(paid)
    shop.act(paid, "close", 409)
    asked.may_reply.clear()
    unpaid = due(shop, asked, place=shop.place_with_attempt)

    eventually(lambda: asked.asked_about(unpaid))

    assert not shop.gateway.pay(unpaid) and not asked.asked_about(paid)
    asked.may_reply.set()
    shop.until(unpaid, status="closed")


@pytest.mark.parametrize("report", [{}, {"amount": 100}, {"amount": 100, "separate": True}, {"amount": 60}])
def test_paid_from_the_shop_counts_once_with_the_report_that_follows(shop, asked, report):
    number = due(shop, asked, PAID)
    assert shop.until(number, status="paid")["received"] == 100

    order = shop.act(number, "pay", reference="late", **report)

    assert (order["received"], order["stuck"]) == (100, [])
    assert shop.stats()["rescued"] == 1


def test_paid_from_the_shop_gives_way_to_the_providers_payment_but_not_to_a_second(shop, asked):
    number = due(shop, asked, PAID)
    shop.until(number, status="paid")

    shop.gateway.open(number, 100, "USD")
    pay(shop, number)
    order = shop.act(number, "pay", reference=shop.gateway.payments[number].transaction_id)

    assert [(each["provider"], each["amount"]) for each in order["transactions"]] == [("gw", 100)]
    assert shop.act(number, "pay", 202, reference="transfer", separate=True)["stuck"] == ["overpaid"]


def test_a_paid_answer_may_name_the_payment(shop, asked):
    whole = due(shop, asked, PAID | {"reference": 8341})
    short = due(shop, asked, PAID | {"reference": "T2", "amount": 60})

    shop.until(whole, status="paid")
    assert shop.act(whole, "pay", reference="8341")["received"] == 100
    shop.until(short, status="pending", received=60, stuck=["amount_mismatch"])


def test_a_paid_answer_may_name_the_account_that_took_the_money(shop, asked):
    named, bare = (due(shop, asked, PAID | {"provider": "GW"} | rest) for rest in ({"reference": "own"}, {}))
    misspelt = due(shop, asked, PAID | {"provider": "gx"})

    for number in (named, bare):
        shop.until(number, status="paid")
        card(shop, number, 100)
        assert (shop.order(number)["received"], shop.order(number)["stuck"]) == (100, [])
    eventually(
        lambda: (
            "No account has that name" in shop.call("POST", f"/orders/{misspelt}/requery", {}).data.decode()
        )
    )


def test_open_moves_the_deadline_and_the_shop_is_asked_again_then(shop, asked):
    asked.may_reply.clear()
    later = rfc3339(host_now() + HOUR)
    number = due(shop, asked, {"state": "open", "deadline": later})
    shop.until(number, status="closing")
    assert shop.act(number, "extend", 409, seconds=60)["code"] == "not_pending"
    asked.may_reply.set()

    shop.until(number, status="pending", deadline=later)
    assert shop.act(number, "close", 409)["code"] == "kept_open"
    del asked.answers[number]
    shop.ok("PATCH", f"/orders/{number}", {"deadline": rfc3339(host_now())})
    shop.until(number, status="closed")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (204, "HTTP 204"),
        (500, "HTTP 500"),
        ((302, {"Location": "/"}), "HTTP 302"),
        ((200, {}, [b"<html>secret</html>"]), "not a JSON object"),
        ((200, {}, [b"[" * 60_000]), "not a JSON object"),
        ((200, {}, [b" " * 70_000]), "too large"),
        ({"state": "secret"}, '"state" must be'),
        ({"state": "open"}, '"deadline" must be'),
        ({"state": "open", "deadline": "2030-01-01T00:00"}, '"deadline" must be'),
        ({"state": "open", "deadline": "2020-01-01T00:00Z"}, "not in the future"),
        ({"state": "open", "deadline": "2099-01-01T00:00Z"}, "90 days"),
        (PAID | {"amount": 19.99}, '"amount" must be'),
        (PAID | {"amount": 0}, "is of nothing"),
    ],
)
def test_any_other_answer_is_unknown_and_closes_nothing(open_shop, receiver, answer, cause):
    shop = open_shop()
    asked = AskedShop(receiver, shop)
    number = due(shop, asked, answer)

    for _ in range(3):
        eventually(lambda: asked.asked_about(number))
        refusal = shop.act(number, "requery", 409)

    assert refusal["code"] == "shop_unreachable" and cause in refusal["detail"]
    assert "secret" not in refusal["detail"]
    has_not_cancelled = cause == "is of nothing"  # it did say "paid"
    shop.until(number, status="pending" if has_not_cancelled else "closing", stuck=["shop_unreachable"])
    del asked.answers[number]
    assert shop.act(number, "requery")["status"] == "closed"
    assert shop.order(number)["stuck"] == []


def test_while_the_shop_cannot_be_reached_its_orders_stay_pending(shop, asked):
    shop.until(due(shop, asked), status="closed")  # which leaves a connection that will go stale
    asked.receiver.stop()
    numbers = [due(shop, asked) for _ in range(12)]
    with_attempt = due(shop, asked, place=shop.place_with_attempt)

    for number in [*numbers, with_attempt]:
        shop.until(number, status="pending", stuck=["shop_unreachable"])
    assert shop.services.shop.breaker.open
    assert not any(shop.events(number, "order.closing") for number in numbers)
    assert shop.act(with_attempt, "extend", seconds=600)["stuck"] == []
    asked.receiver.start()
    for number in numbers:
        shop.until(number, status="closed", stuck=[])
    assert shop.order(with_attempt)["status"] == "pending"


def test_the_shops_own_close_or_cancel_and_a_forced_close_ask_nothing(shop, asked):
    own = shop.as_role("shop")
    closed, with_attempt, cancelled, forced = (
        shop.place(),
        shop.place_with_attempt(),
        shop.place(),
        shop.place(),
    )

    own.act(closed, "close")
    own.act(with_attempt, "close")
    own.act(cancelled, "cancel")
    shop.act(forced, "close", force=True)

    assert shop.stats()["orders"]["closed"] == 4 and not asked.questions


def test_a_reopened_order_is_asked_about_again_whoever_closed_it(shop, asked):
    number = shop.place()
    shop.as_role("shop").act(number, "close")
    asked.answers[number] = PAID

    shop.act(number, "reopen", timeout_seconds=0.05)

    shop.until(number, status="paid")


def test_money_that_comes_while_the_shop_cancels_is_late(shop, asked):
    asked.may_reply.clear()
    number = due(shop, asked)
    eventually(lambda: number in asked.cancelled)

    assert shop.act(number, "pay", reference="cash")["stuck"] == ["shop_unreachable"]
    refusal = shop.act(number, "close", 409)
    assert (refusal["code"], set(refusal)) == ("already_paid", {"title", "status", "code", "detail"})
    asked.may_reply.set()

    shop.until(number, status="closed", stuck=["paid_after_close"])


def test_money_from_elsewhere_after_a_lost_reply_waits_for_a_person_and_is_not_asked_about(shop, asked):
    by_staff, by_shop = (due(shop, asked, 502) for _ in range(2))
    for number in (by_staff, by_shop):
        shop.until(number, status="closing")

    assert shop.as_role("shop").act(by_shop, "pay", reference="own")["stuck"] == []
    assert shop.act(by_staff, "pay", reference="cash")["stuck"] == ["shop_unreachable"]
    assert shop.act(by_staff, "confirm", 409)["code"] == "open_case"
    assert shop.act(by_staff, "release")["stuck"] == []


def test_staff_cannot_extend_or_confirm_on_a_deposit_what_the_shop_may_have_cancelled(open_shop, receiver):
    shop = open_shop()
    asked = AskedShop(receiver, shop)
    number = due(shop, asked, 502)
    shop.until(number, status="closing")
    assert shop.act(number, "pay", 202, reference="deposit", amount=30)["status"] == "pending"

    assert shop.act(number, "extend", 409, seconds=60)["code"] == "shop_unreachable"
    assert shop.act(number, "confirm", 409, unpaid=True)["code"] == "shop_unreachable"
    assert shop.as_role("shop").act(number, "confirm", unpaid=True)["status"] == "confirmed"


def test_paid_after_a_forced_close_is_not_lost(shop, asked):
    asked.may_reply.clear()
    number = due(shop, asked, PAID)
    eventually(lambda: asked.asked_about(number))
    shop.act(number, "close", force=True)

    asked.may_reply.set()

    shop.until(number, status="closed", received=100, stuck=["paid_after_close"])


def test_removing_the_endpoint_is_no_answer_for_orders_that_wait(shop, asked):
    waiting = due(shop, asked, 500)
    eventually(lambda: asked.asked_about(waiting))

    shop.database.write(lambda tx: endpoints.remove(tx, TESTER, asked.receiver.id))

    shop.until(due(shop, asked), status="closed")
    shop.until(waiting, status="closing", stuck=["shop_unreachable"])
    assert "removed" in shop.act(waiting, "requery", 409)["detail"]


def test_a_hanging_shop_holds_up_no_other_work(shop, asked):
    asked.may_reply.clear()
    hanging = [due(shop, asked) for _ in range(20)]
    eventually(lambda: len(asked.questions) >= 16)

    confirmed = shop.place_with_attempt(confirm_after_seconds=0)
    shop.gateway.pay(confirmed)
    shop.act(confirmed, "requery")
    shop.until(confirmed, status="confirmed")

    assert shop.stats()["orders"]["closed"] == 0
    asked.may_reply.set()
    gevent.joinall([gevent.spawn(shop.until, each, status="closed") for each in hanging], raise_error=True)


def test_a_pause_keeps_the_question_back(shop, asked):
    shop.ok("PUT", "/pause", {"until": rfc3339(host_now() + 600 * SECOND)})
    number = due(shop, asked)
    assert shop.act(shop.place(), "close")["status"] == "closed"
    assert not asked.asked_about(number)

    shop.ok("DELETE", "/pause")

    shop.until(number, status="closed")
