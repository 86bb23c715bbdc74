"""No money goes unexplained, and none is counted or paid out twice."""

import pytest

from tests.providers.fakes import running
from tests.support.money import hear, open_cases_after_five_minutes, paid_after_close, pay
from tests.support.shops import account_for, new_gateway
from webapp.clock import HOUR
from webapp.orders import schedule
from webapp.orders.cases import FAILURES_UNTIL_STUCK
from webapp.providers.protocol import Answer, Money, State

MUG = [{"sku": "mug", "quantity": 1}]


def another_attempt(shop, number, reference, amount=100):
    shop.gateway.open(reference, amount, "USD")
    shop.act(number, "payments", 201, provider="gw", reference=reference)


def test_repeated_and_reordered_callbacks_change_nothing(shop):
    number = shop.place_with_attempt()
    stale = shop.gateway.callback(number)
    pay(shop, number)
    paid = shop.order(number)

    shop.notify(number)
    assert (
        shop.app.test_client().post("/callbacks/gw", headers=stale[0], data=stale[1]).status_code // 100 == 2
    )
    hear(shop, Answer(number, State.CLOSED))

    assert shop.order(number) == paid
    assert (paid["status"], paid["received"]) == ("paid", 100)


def test_a_forged_callback_is_refused_and_changes_nothing(shop):
    number = shop.place_with_attempt()
    before = shop.order(number)
    forger = new_gateway()
    forger.open(number, 100, "USD")
    forger.pay(number)

    assert forger.notify(number, f"{shop.url}/callbacks/gw") // 100 == 4
    assert shop.gateway.notify(number, f"{shop.url}/callbacks/nobody") == 404
    assert shop.order(number) == before
    forger.stop()


def test_an_abandoned_attempt_changes_only_itself_and_is_closed_once_another_pays(shop):
    number = shop.place_with_attempt()
    another_attempt(shop, number, "card")
    pay(shop, "card")

    order = shop.until(number, status="paid", still_payable=False)
    assert [attempt["state"] for attempt in order["payments"]] == ["closed", "paid"]
    assert not shop.gateway.pay(number)


def test_an_attempt_that_expires_leaves_its_order_pending(shop):
    number = shop.place_with_attempt()
    shop.gateway.set_state(number, "closed")
    shop.notify(number)

    order = shop.order(number)
    assert (order["status"], order["payments"][0]["state"]) == ("pending", "closed")


def test_a_second_attempt_that_also_succeeds_is_refunded_and_the_order_stays_paid(shop):
    number = shop.place_with_attempt()
    another_attempt(shop, number, "card")
    shop.gateway.pay(number)
    pay(shop, "card")
    shop.until(number, status="paid", stuck=["overpaid"], received=200)

    for _ in range(2):
        order = shop.act(number, "refund")

    assert (order["status"], order["refunded"], order["balance"], order["stuck"]) == ("paid", 100, 0, [])
    assert [refund.amount for refund in shop.gateway.refunds.values()] == [100]


def test_an_expiry_notice_after_a_bank_transfer_changes_nothing(shop):
    number = shop.place_with_attempt()
    paid = shop.act(number, "pay", reference="bank transfer 17")
    shop.gateway.set_state(number, "closed")
    shop.notify(number)

    order = shop.order(number)
    assert (order["status"], order["version"]) == ("paid", paid["version"])
    assert [event["data"]["state"] for event in shop.events(number, "attempt.changed")] == ["closed"]


def test_late_money_for_sold_stock_cannot_reopen_and_its_refund_is_followed_to_the_end(shop):
    shop.set_stock("mug", 1)
    number = paid_after_close(shop, items=MUG)
    shop.place(items=MUG)

    refusal = shop.act(number, "reopen", 409)
    assert (refusal["code"], refusal["missing"]) == (
        "out_of_stock",
        [{"sku": "mug", "wanted": 1, "available": 0}],
    )

    shop.gateway.refund_outcome = "pending"
    assert shop.act(number, "refund", 202)["refunded"] == 0
    (refund_id,) = shop.gateway.refunds
    shop.gateway.settle_refund(refund_id, "succeeded")
    shop.until(number, refunded=100, stuck=[])
    assert len(shop.events(number, "payment.refunded")) == 1


def test_late_money_reopens_its_order_as_paid(shop):
    shop.set_stock("mug", 1)
    number = paid_after_close(shop, items=[*MUG, {"sku": "gift wrap", "quantity": 1}])

    order = shop.act(number, "reopen")

    assert (order["status"], order["stuck"], order["closed_at"], order["closed_by"]) == (
        "paid",
        [],
        None,
        None,
    )
    assert shop.stock("mug") == (1, 1)
    assert shop.events(number, "order.reopened")[0]["data"]["unchecked_skus"] == ["gift wrap"]


def test_part_paid_then_overpaid(shop):
    number = shop.place()

    short = shop.act(number, "pay", 202, reference="first", amount=60)
    over = shop.act(number, "pay", 202, reference="second", amount=70)

    assert (short["status"], short["stuck"], short["balance"]) == ("pending", ["amount_mismatch"], 40)
    assert (over["status"], over["stuck"], over["received"], over["balance"]) == (
        "paid",
        ["overpaid"],
        130,
        -30,
    )
    assert shop.act(number, "refund", 409)["code"] == "no_provider"
    settled = shop.act(number, "settle", reference="cash at the counter")
    assert (settled["stuck"], settled["refunded"], settled["balance"]) == ([], 30, 0)


@pytest.mark.parametrize("money", [(60, "USD"), (100, "EUR")])
@pytest.mark.parametrize(("way_out", "status"), [("accept", "paid"), ("refund", "closed")])
def test_short_or_foreign_money_neither_pays_nor_lets_the_order_close(shop, money, way_out, status):
    shop.gateway.before = lambda path, reference: shop.gateway.pay(reference, *money)
    number = shop.place_with_attempt(timeout_seconds=0.1)

    assert shop.until(number, stuck=["amount_mismatch"])["status"] == "pending"
    assert shop.act(number, "close", 409)["code"] == "amount_mismatch"
    shop.act(number, way_out)
    shop.until(number, status=status, stuck=[])


def test_the_rest_of_the_money_pays_the_order(shop):
    number = shop.place_with_attempt()
    another_attempt(shop, number, "rest", 40)
    pay(shop, number, 60)
    pay(shop, "rest")

    assert shop.until(number, status="paid", stuck=[])["received"] == 100


@pytest.mark.parametrize("reported_as", ["transaction id", "reference", "the shop's own id"])
def test_a_payment_that_the_shop_reports_and_our_check_finds_counts_once(shop, reported_as):
    number = shop.place_with_attempt()
    shop.gateway.pay(number)
    reference = {"transaction id": shop.gateway.payments[number].transaction_id, "reference": number}

    for _ in range(2):
        order = shop.act(number, "pay", reference=reference.get(reported_as, reported_as), provider="gw")
        shop.notify(number)

    assert (order["status"], order["received"], order["stuck"]) == ("paid", 100, [])


def test_a_payment_reported_while_its_provider_is_down_counts_once(shop):
    number = shop.place_with_attempt()
    shop.gateway.pay(number)
    shop.gateway.fault = "down"
    shop.act(number, "pay", reference=shop.gateway.payments[number].transaction_id)

    shop.gateway.fault = None
    order = shop.act(number, "requery")

    assert (order["received"], order["stuck"], order["transactions"][0]["provider"]) == (100, [], "gw")


def test_the_answer_that_a_report_waits_for_does_not_close_the_order(shop, monkeypatch):
    # No retry comes once it is stuck, so the next answer is the one that the report asks for.
    monkeypatch.setattr(schedule, "back_off", lambda _, failures, __: failures // FAILURES_UNTIL_STUCK * HOUR)
    shop.gateway.fault = "down"
    number = shop.place_with_attempt(timeout_seconds=0.1)
    shop.until(number, stuck=["provider_unreachable"])
    shop.gateway.before = lambda path, reference: shop.gateway.set_state(reference, "closed")
    shop.gateway.fault = None

    assert shop.act(number, "pay", reference="bank transfer")["status"] == "paid"


@pytest.mark.parametrize("matched_by", ["attempt", "number"])
def test_a_callback_ahead_of_its_order_is_kept_and_applied(shop, matched_by):
    shop.gateway.open("early", 100, "USD")
    pay(shop, "early")

    if matched_by == "number":
        order = shop.ok("POST", "/orders", shop.new_order(number="early"), 201)
    else:
        order = shop.act(shop.place(), "payments", 201, provider="gw", reference="early")

    assert (order["status"], order["received"]) == ("paid", 100)
    assert open_cases_after_five_minutes(shop) == []


@pytest.mark.parametrize("way_out", ["attach", "dismiss", "settle", "its order arrives"])
def test_money_for_no_order_comes_before_a_person(shop, way_out):
    shop.gateway.open("stray", 100, "USD")
    pay(shop, "stray")
    assert shop.ok("GET", "/cases")["cases"] == []
    (case,) = open_cases_after_five_minutes(shop)
    assert (case["reason"], case["number"], case["amount"]) == ("unmatched_payment", None, 100)

    number = shop.place(number="stray" if way_out == "its order arrives" else "other")
    body = {"attach": {"number": number}, "dismiss": {}, "settle": {"reference": "ticket 9"}}.get(way_out)
    if body is not None:
        assert shop.ok("POST", f"/cases/{case['id']}/{way_out}", body)["ended_at"]

    assert shop.ok("POST", f"/cases/{case['id']}/dismiss", {}, 409)["code"] == "case_ended"
    assert open_cases_after_five_minutes(shop) == []
    assert shop.order(number)["status"] == ("pending" if way_out in ("dismiss", "settle") else "paid")


def test_a_shared_account_opens_no_case_for_other_systems_money(open_shop, database_url):
    gateway = new_gateway()
    shop = open_shop(database_url, gateway=gateway, providers={"gw": account_for(gateway, shared=True)})
    gateway.open("theirs", 100, "USD")
    pay(shop, "theirs")

    assert open_cases_after_five_minutes(shop) == []


def test_a_buyer_never_gets_both_the_goods_and_the_money(shop):
    number = paid_after_close(shop, confirm_after_seconds=0)
    shop.gateway.refund_outcome = "pending"
    shop.act(number, "refund", 202)

    assert shop.act(number, "reopen")["status"] == "pending"
    assert shop.act(number, "confirm", 409)["code"] == "not_paid"


def test_the_confirm_timer_waits_while_a_case_is_open(shop):
    shop.set_stock("mug", 3)
    number = shop.place(confirm_after_seconds=0, items=MUG)
    shop.act(number, "pay", 202, reference="too much", amount=150)
    shop.act(number, "hold", reason="disputed")
    shop.act(number, "accept")
    shop.until(
        shop.act(shop.place(confirm_after_seconds=0), "pay", reference="x")["number"], status="confirmed"
    )

    assert shop.until(number, stuck=["on_hold"])["status"] == "paid"
    assert shop.act(number, "confirm", 409)["code"] == "open_case"
    shop.act(number, "release")
    shop.until(number, status="confirmed")
    assert shop.stock("mug") == (2, 0)


def test_a_callback_for_a_transaction_that_the_shop_reported_counts_once(shop):
    number = shop.place()
    shop.act(number, "pay", reference="t1")

    hear(shop, Answer("never registered", State.PAID, Money("t1", 100, "USD")))

    assert [(t["provider"], t["amount"]) for t in shop.order(number)["transactions"]] == [("gw", 100)]
    assert open_cases_after_five_minutes(shop) == []


def test_a_transaction_that_another_order_has_closes_nothing(shop):
    first, second = shop.place_with_attempt(), shop.place_with_attempt()
    pay(shop, first)
    shop.gateway.payments[second].transaction_id = shop.gateway.payments[first].transaction_id
    pay(shop, second)

    assert shop.act(second, "close", 202)["received"] == 0


@pytest.mark.parametrize("kind", ["wechat", "alipay", "stripe"])
def test_each_provider_takes_an_order_through_closing_and_another_through_a_refund(open_shop, kind):
    with running(kind) as fake:
        shop = open_shop(providers={"acct": fake.settings()})
        unpaid, paid = fake.new_reference(), fake.new_reference()
        for reference in (unpaid, paid):
            fake.open(reference, 1234, "CNY")
            shop.place(number=reference, amount=1234, currency="CNY", payment={"provider": "acct"})
        fake.pay(paid)
        headers, body = fake.callback(paid)

        assert (
            shop.app.test_client().post("/callbacks/acct", headers=headers, data=body).status_code // 100 == 2
        )
        assert shop.act(paid, "requery")["received"] == 1234
        assert shop.act(unpaid, "close")["payments"][0]["state"] == "closed"
        assert not fake.pay(unpaid)

        shop.act(paid, "close", force=True)
        assert shop.act(paid, "refund")["refunded"] == 1234
        assert shop.act(paid, "requery")["refunded"] == 1234
