"""With Stripe's manual capture, money that we counted can shrink or vanish with no refund to announce it."""

import pytest

from tests.providers.fakes import running


@pytest.fixture
def stripe():
    with running("stripe") as fake:
        yield fake


@pytest.fixture
def shop(open_shop, stripe):
    return open_shop(providers={"gw": stripe.settings(check_after_seconds=[3600])})


def authorised(stripe, prefix):
    reference = stripe.open(stripe.new_reference(prefix), 100, "USD").reference
    stripe.set_state(reference, "requires_capture")
    return reference


def tell(shop, stripe, event, intent):
    headers, body = stripe.event(f"payment_intent.{event}", intent)
    assert shop.app.test_client().post("/callbacks/gw", headers=headers, data=body).status_code == 200


@pytest.mark.parametrize("prefix", ["pi", "cs"])
def test_an_authorisation_that_lapses_leaves_its_order_short(shop, stripe, prefix):
    reference = authorised(stripe, prefix)
    number = shop.place(payment={"provider": "gw", "reference": reference})
    shop.call("POST", f"/orders/{number}/requery", {})
    shop.until(number, status="paid")
    stripe.set_state(reference, "canceled")

    for _ in range(2):
        tell(shop, stripe, "canceled", stripe.intent(reference))

    order = shop.order(number)
    assert (order["received"], order["refunded"], order["stuck"]) == (100, 100, ["money_went_back"])


def test_an_authorisation_that_was_released_before_its_order_arrived_pays_nothing(shop, stripe):
    intent = authorised(stripe, "pi")
    tell(shop, stripe, "amount_capturable_updated", stripe.intent(intent))
    stripe.set_state(intent, "canceled")
    tell(shop, stripe, "canceled", stripe.intent(intent))

    order = shop.order(shop.place(payment={"provider": "gw", "reference": intent}))

    assert (order["status"], order["balance"]) == ("pending", 100)


@pytest.mark.parametrize("first", ["authorisation", "capture"])
def test_a_partial_capture_leaves_its_order_short_whichever_news_comes_first(shop, stripe, first):
    intent = authorised(stripe, "pi")
    number = shop.place(payment={"provider": "gw", "reference": intent})
    news = [("amount_capturable_updated", stripe.intent(intent))]
    stripe.set_state(intent, "paid")
    news.append(("succeeded", stripe.intent(intent) | {"amount_received": 60}))

    for event, content in (news if first == "authorisation" else news[::-1]) * 2:
        tell(shop, stripe, event, content)

    order = shop.order(number)
    assert (order["balance"], order["stuck"]) == (40, ["amount_mismatch"])


def test_an_authorisation_that_is_heard_of_after_its_release_and_before_its_order_is_checked(shop, stripe):
    intent = authorised(stripe, "pi")
    old_news = stripe.intent(intent)
    stripe.set_state(intent, "canceled")
    tell(shop, stripe, "canceled", stripe.intent(intent))
    tell(shop, stripe, "amount_capturable_updated", old_news)

    number = shop.place(payment={"provider": "gw", "reference": intent})

    shop.until(number, balance=100, stuck=["money_went_back"])
