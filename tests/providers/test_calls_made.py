"""Which calls a whole instance makes to each provider, and when."""

from datetime import UTC, datetime

from sqlalchemy import select

from tests.providers.instances import calls_about
from tests.support.waiting import eventually
from webapp.clock import SECOND
from webapp.store.tables.orders import refunds

CLOSED_UNASKED = ["gateway", "wechat", "alipay", "checkout"]


def seen_open(market, way):
    fake, reference, number = market.opened(way)
    market.shop.act(number, "requery")
    fake.log.clear()
    return fake, reference, number


def reach_deadline(shop, number):
    shop.ok("PATCH", f"/orders/{number}", {"deadline": datetime.now(UTC).isoformat()})


def test_a_payment_seen_open_takes_one_call_from_deadline_to_close(market):
    for way in CLOSED_UNASKED:
        fake, reference, number = seen_open(market, way)
        reach_deadline(market.shop, number)

        market.shop.until(number, status="closed", still_payable=False)
        assert (calls_about(fake, reference), fake.payments[reference].state) == (["/close"], "closed")


def test_that_call_finds_a_payment_made_just_before_it_and_spares_one_under_way(market):
    for way in CLOSED_UNASKED:
        fake, reference, number = seen_open(market, way)
        fake.before = lambda _, reference, fake=fake: fake.pay(reference)
        reach_deadline(market.shop, number)

        market.shop.until(number, status="paid", received=1000)
        assert calls_about(fake, reference)[0] == "/close"
        fake.before = lambda *_: None

    for way in ("gateway", "wechat", "checkout"):  # Alipay has no such state
        fake, reference, number = seen_open(market, way)
        fake.set_state(reference, "processing")
        reach_deadline(market.shop, number)

        eventually(lambda number=number: market.shop.events(number, "order.close_deferred"))
        assert fake.payments[reference].state == "processing"


def test_a_payment_intent_is_still_asked_first(market):
    stripe, authorised, number = seen_open(market, "stripe")
    stripe.set_state(authorised, "requires_capture")
    reach_deadline(market.shop, number)
    market.shop.until(number, status="paid")
    assert calls_about(stripe, authorised) == ["/query"]

    _, abandoned, number = seen_open(market, "stripe")
    reach_deadline(market.shop, number)
    market.shop.until(number, status="closed")
    assert calls_about(stripe, abandoned) == ["/query", "/query", "/close"]


def test_a_verified_callback_proves_a_new_account(market):
    shop, alipay = market.shop, market.fakes["alipay"]
    unscanned = shop.place(payment={"provider": "alipay", "reference": alipay.new_reference()})
    assert "credentials" in shop.act(unscanned, "close", 202)["payments"][0]["error"]

    market.paid("alipay")

    shop.until(unscanned, status="closed", stuck=[])


def test_a_pending_refund_is_first_asked_about_when_its_provider_advises(market):
    for kind, seconds in [("wechat", 60), ("alipay", 10), ("gateway", 2)]:
        fake, _, number = market.paid(kind)
        market.shop.act(number, "close", force=True)
        fake.refund_outcome = "pending"
        refund_id = market.shop.act(number, "refund", 202)["refunds"][0]["id"]

        with market.shop.database.read() as tx:
            refund = tx.execute(select(refunds).where(refunds.c.id == refund_id)).one()
        assert refund.due_at - refund.tried_at >= seconds * SECOND
        times = [call.at for call in fake.log if call.path.startswith("/refund")]
        assert all(later - times[0] >= seconds for later in times[1:])


def test_a_refusal_straight_after_a_pending_refund_allows_no_second_refund_id(market):
    alipay, reference, number = market.paid("alipay")
    market.shop.act(number, "close", force=True)
    adapter = market.shop.services.accounts["alipay"].provider
    adapter.refund_gap = 3600 * SECOND  # however slow this machine is
    alipay.refund_outcome = "pending"
    market.shop.act(number, "refund", 202)
    alipay._new_refund = lambda *_: None

    for _ in range(2):
        order = market.shop.act(number, "refund", 202)

    assert [refund["state"] for refund in order["refunds"]] == ["pending"]
    assert calls_about(alipay, reference).count("/refund") == 3
