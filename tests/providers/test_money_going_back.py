"""Money that goes back without us, through a whole instance. The fakes' books are the truth."""

from tests.providers.fake_wechat import FakeWeChat
from tests.providers.instances import calls_about
from tests.support.browser import signed_in_client

WENT_BACK = ["money_went_back"]
CASE_AFTER_A_REFUND = {
    "gateway": ["amount_mismatch"],
    "wechat": WENT_BACK,  # it does not say how much
    "alipay": ["amount_mismatch"],
    "stripe": ["amount_mismatch"],
    "checkout": ["amount_mismatch"],
}


def changes(shop, number):
    return [event["data"]["change"] for event in shop.events(number, "payment.changed")]


def test_neither_the_timer_nor_confirm_sells_what_was_refunded_in_a_dashboard(market):
    shop = market.shop
    for way, case in CASE_AFTER_A_REFUND.items():
        fake, reference, by_timer = market.opened(way, confirm_after_seconds=0)
        fake.pay(reference)
        old_news = fake.callback(reference)
        fake.refund_in_dashboard(reference, 1000)
        market.tell(fake, old_news)
        fake, reference, by_hand = market.paid(way)
        fake.refund_in_dashboard(reference, 1000)

        assert shop.act(by_hand, "confirm", 409)["code"] == "open_case"
        for number in (by_timer, by_hand):
            assert shop.until(number, stuck=case)["status"] == "paid"
            assert shop.order(number)["refunded"] == (0 if way == "wechat" else 1000)


def test_money_that_is_still_there_is_confirmed_after_one_question(market):
    shop = market.shop
    for way in CASE_AFTER_A_REFUND:
        fake, reference, number = market.paid(way, confirm_after_seconds=0)
        shop.until(number, status="confirmed")
        assert calls_about(fake, reference) == ["/query"]
        assert shop.events(number, "order.confirmed")[0]["actor"].startswith("timer:")

        fake, reference, number = market.paid(way)
        assert shop.act(number, "confirm")["status"] == "confirmed"
        assert calls_about(fake, reference) == ["/query"]

    # With no attempt, the callback names the order.
    gateway, number = market.fakes["gateway"], shop.place()
    gateway.open(number, 100, "USD")
    gateway.pay(number)
    market.tell(gateway, gateway.callback(number))
    gateway.refund_in_dashboard(number, 30)
    shop.act(number, "confirm", 409)
    assert market.figures(number) == ("paid", 100, 30, ["amount_mismatch"])


def test_silence_confirms_nothing_until_the_provider_answers_or_a_lead_vouches(market):
    shop, gateway = market.shop, market.fakes["gateway"]
    orders = [market.opened("gateway", confirm_after_seconds=0)[1:] for _ in range(2)]
    for reference, _ in orders:
        gateway.pay(reference)
    news = [gateway.callback(reference) for reference, _ in orders]
    (silent, waits), (contradicted, forced) = orders
    gateway.unanswered.add(silent)
    gateway.set_state(contradicted, "closed")
    for callback in news:
        market.tell(gateway, callback)

    for number in (waits, forced):
        assert shop.until(number, stuck=["provider_unreachable"])["status"] == "paid"
        assert shop.act(number, "confirm", 502)["code"] == "provider_unreachable"
    shop.as_role("agent").act(forced, "confirm", 403, force=True)
    shop.as_role("lead").act(forced, "confirm", force=True)
    assert market.figures(forced) == ("confirmed", 1000, 0, [])
    gateway.unanswered.clear()
    shop.act(waits, "requery")
    shop.until(waits, status="confirmed", stuck=[])


def test_an_answer_from_before_a_hold_is_too_old(market):
    shop = market.shop
    gateway, reference, number = market.opened("gateway", confirm_after_seconds=0)
    gateway.before = lambda *_: shop.act(number, "hold")
    gateway.pay(reference)
    market.tell(gateway, gateway.callback(reference))
    shop.until(number, stuck=["on_hold"])
    gateway.before = lambda *_: None
    shop.act(number, "requery")
    gateway.refund_in_dashboard(reference, 400)

    shop.act(number, "release")

    shop.until(number, status="paid", refunded=400, stuck=["amount_mismatch"])


def test_a_refund_of_a_confirmed_order_is_only_recorded(market):
    for way in CASE_AFTER_A_REFUND:
        fake, reference, number = market.paid(way)
        market.shop.act(number, "confirm")
        fake.refund_in_dashboard(reference, 1000)
        for _ in range(2):
            market.shop.act(number, "requery")

        assert market.figures(number) == ("confirmed", 1000, 0 if way == "wechat" else 1000, [])
        assert changes(market.shop, number) == (["refunded"] if way == "wechat" else [])


def refund_notice(fake, reference, refund_id):
    news = {
        "mchid": FakeWeChat.merchant_id,
        "transaction_id": fake.payments[reference].transaction_id,
        "out_refund_no": refund_id,
        "refund_status": "SUCCESS",
        "amount": {"refund": fake.refunds[refund_id].amount},
    }
    return fake.event("REFUND.SUCCESS", news)


def test_a_refund_of_unknown_size_is_sized_by_a_person_or_by_its_notice_and_counts_once(market):
    shop = market.shop
    shop.add_user("lee", "lead")
    lead = signed_in_client(shop.url, "lee")
    for by_person in (True, False):
        wechat, reference, number = market.paid("wechat")
        notice = refund_notice(wechat, reference, wechat.refund_in_dashboard(reference, 300))
        shop.act(number, "requery")
        assert market.figures(number) == ("paid", 1000, 0, WENT_BACK)
        if by_person:
            for wrong in ({}, {"refunded": 1001}):
                assert shop.act(number, "acknowledge", 422, **wrong)["code"] == "bad_refunded"
            page = lead.get(f"{shop.url}/orders/{number}", headers={"Accept-Language": "zh-CN"}).text
            assert "渠道未说明金额。" in page
            dialog = f"{shop.url}/order-actions/acknowledge?order={number}"
            assert 'name="refunded"' in lead.get(dialog).text
            assert "still has an open case" in lead.post(dialog, {"refunded": "3.00"}).text
            shop.act(number, "requery")
            assert market.figures(number) == ("paid", 1000, 300, ["amount_mismatch"])
        market.tell(wechat, notice)
        assert market.figures(number) == ("paid", 1000, 300, ["amount_mismatch"])
        assert shop.act(number, "acknowledge", 409)["code"] == "nothing_went_back"
        shop.act(number, "accept")
        assert shop.act(number, "confirm")["status"] == "confirmed"


def test_our_own_refund_is_not_taken_for_another(market):
    for way in CASE_AFTER_A_REFUND:
        fake, reference, number = market.opened(way)
        fake.pay(reference, 1200)
        market.tell(fake, fake.callback(reference))
        market.shop.act(number, "refund")
        market.shop.act(number, "confirm")

        assert fake.payments[reference].refunded == 200
        assert market.figures(number) == ("confirmed", 1200, 200, [])


def test_a_dispute_opens_a_case_even_after_confirmation_and_ends_as_it_is_decided(market):
    shop, stripe = market.shop, market.stripe
    for way, result in [("stripe", "won"), ("checkout", "lost")]:
        _, reference, number = market.paid(way)
        shop.act(number, "confirm")
        opened = stripe.dispute(reference, "needs_response")
        market.tell(stripe, opened)
        assert market.figures(number) == ("confirmed", 1000, 0, WENT_BACK)
        assert shop.order(number)["balance"] == 1000  # nobody has written it off
        if result == "lost":
            assert shop.act(number, "acknowledge", reason="evidence sent")["stuck"] == []

        for news in (stripe.dispute(reference, result), opened):
            market.tell(stripe, news)
        shop.act(number, "requery")

        assert changes(shop, number) == ["disputed", f"dispute_{result}"]
        if result == "lost":
            assert market.figures(number) == ("confirmed", 1000, 1000, WENT_BACK)
            shop.act(number, "acknowledge")
        assert market.figures(number) == ("confirmed", 1000, 1000 if result == "lost" else 0, [])


def test_a_dispute_is_found_without_its_event_or_before_its_payment_and_is_not_refunded_too(market):
    shop, stripe = market.shop, market.stripe
    _, reference, number = market.paid("stripe")
    stripe.dispute(reference, "under_review")
    shop.act(number, "confirm", 409)
    assert market.figures(number) == ("paid", 1000, 0, WENT_BACK)
    shop.act(number, "close", force=True)
    shop.call("POST", f"/orders/{number}/refund", {})
    assert stripe.refunds == {}

    _, reference, number = market.opened("stripe")
    stripe.pay(reference)
    for news in (stripe.dispute(reference, "needs_response"), stripe.callback(reference)):
        market.tell(stripe, news)
    assert market.figures(number) == ("pending", 1000, 0, WENT_BACK)
    market.tell(stripe, stripe.dispute(reference, "won"))
    assert market.figures(number) == ("paid", 1000, 0, [])


def test_an_authorisation_that_lapses_after_confirmation_opens_a_case(market):
    shop, stripe = market.shop, market.stripe
    for way in ("stripe", "checkout"):
        for heard in (True, False):
            _, reference, number = market.opened(way)
            stripe.set_state(reference, "requires_capture")
            shop.act(number, "requery")
            shop.act(number, "confirm")
            stripe.set_state(reference, "canceled")
            if heard:
                market.tell(stripe, stripe.event("payment_intent.canceled", stripe.intent(reference)))
            else:
                shop.act(number, "requery")

            assert market.figures(number) == ("confirmed", 1000, 1000, WENT_BACK)
            shop.act(number, "acknowledge")
            assert shop.act(number, "requery")["stuck"] == []


def test_a_changed_total_counts_whichever_news_comes_last(market):
    shop = market.shop
    gateway, reference, number = market.opened("gateway", amount=3000)
    gateway.pay(reference, 500)
    smaller = gateway.callback(reference)
    market.tell(gateway, smaller)
    gateway.payments[reference].amount = 3000
    larger = gateway.callback(reference)
    for news in (larger, smaller, larger):
        market.tell(gateway, news)
    shop.act(number, "confirm")
    assert market.figures(number) == ("confirmed", 3000, 0, [])
    assert changes(shop, number) == ["raised"]

    gateway.payments[reference].amount = 2000
    market.tell(gateway, gateway.callback(reference))
    shop.until(number, refunded=1000, stuck=WENT_BACK)
    market.tell(gateway, larger)
    shop.act(number, "requery")
    assert market.figures(number) == ("confirmed", 3000, 1000, WENT_BACK)
