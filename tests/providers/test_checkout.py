"""Stripe Checkout as shops use it, through a whole instance."""

import pytest

from tests.providers.instances import calls_about, open_market
from tests.support.browser import signed_in_client


def checked_out(market, subtotal, total):
    stripe, session, number = market.opened("checkout")
    stripe.extras[session] = {"amount_subtotal": subtotal}
    if not total:
        stripe.extras[session] |= {"payment_status": "no_payment_required", "payment_intent": None}
    stripe.pay(session, total)
    return session, number


def test_tax_shipping_and_promotion_codes_pay_the_order_and_show_as_its_adjustment(market):
    shop, stripe = market.shop, market.stripe
    shop.add_user("val", "viewer")
    viewer = signed_in_client(shop.url, "val")
    for total, shown in [(1180, "1.80"), (750, "2.50"), (0, "10.00")]:
        for heard in ("session", "intent first", "query"):
            session, number = checked_out(market, 1000, total)
            if heard == "intent first" and total:
                market.tell(stripe, stripe.event("payment_intent.succeeded", stripe.intent(session)))
            if heard == "query":
                shop.act(number, "requery")
            else:
                market.tell(stripe, stripe.callback(session))

            order = shop.act(number, "confirm")
            assert (order["amount"], order["adjustment"], order["balance"]) == (1000, total - 1000, 0)
            assert market.figures(number) == ("confirmed", total, 0, [])
        page = viewer.get(f"{shop.url}/orders/{number}").text
        assert (
            shown in page.partition("Added at checkout" if total > 1000 else "Discount at checkout")[2][:300]
        )

    # The shop's amount may include its shipping already. Any other subtotal is simply the wrong sum.
    for subtotal, total, status, case in [
        (900, 1000, "paid", []),
        (500, 540, "pending", ["amount_mismatch"]),
    ]:
        session, number = checked_out(market, subtotal, total)
        market.tell(stripe, stripe.callback(session))
        assert market.figures(number) == (status, total, 0, case)


def test_a_failed_debit_lets_its_order_close_and_a_voucher_is_waited_for(market):
    shop, stripe = market.shop, market.stripe
    for heard in (True, False):
        _, session, number = market.opened("checkout")
        stripe.set_state(session, "processing")
        assert shop.act(number, "close", 202)["payments"][0]["state"] == "processing"
        stripe.set_state(session, "requires_payment_method")
        if heard:
            market.tell(
                stripe, stripe.event("checkout.session.async_payment_failed", stripe._session(session))
            )
            assert shop.order(number)["status"] == "closed"
        shop.until(number, status="closed", still_payable=False)

    _, intent, number = market.opened("stripe")
    stripe.set_state(intent, "requires_action")
    stripe.extras[intent] = {"next_action": {"type": "oxxo_display_details"}}
    order = shop.act(number, "close", 202)
    assert (order["status"], order["payments"][0]["state"]) == ("pending", "processing")
    assert "/close" not in calls_about(stripe, intent)
    stripe.set_state(intent, "open")  # the voucher has expired
    shop.call("POST", f"/orders/{number}/requery", {})
    shop.until(number, status="closed")


@pytest.mark.parametrize("shared", [False, True])
def test_a_paid_recovery_link_is_late_money_for_the_expired_sessions_order(open_shop, database_url, shared):
    with open_market(open_shop, database_url, shared=shared) as market:
        stripe, expired, number = market.opened("checkout")
        market.shop.act(number, "close")
        recovered = stripe.open(stripe.new_reference("cs"), 1080, "CNY").reference
        stripe.extras[recovered] = {"recovered_from": expired, "amount_subtotal": 1000}
        stripe.pay(recovered)
        market.tell(stripe, stripe.event("payment_intent.succeeded", stripe.intent(recovered)))
        market.tell(stripe, stripe.callback(recovered))
        assert market.figures(number) == ("closed", 1080, 0, ["paid_after_close"])

        market.shop.act(number, "reopen")
        market.shop.act(number, "confirm")
        assert market.figures(number) == ("confirmed", 1080, 0, [])
        assert calls_about(stripe, recovered) == ["/query"]
