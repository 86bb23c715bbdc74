"""An admin decided about money that was only reported. Then its provider says otherwise."""

import pytest

from tests.support.money import hear
from webapp.providers.protocol import Answer, Money, State


def provider_says(shop, number, amount, currency="USD", transaction_id="t1"):
    hear(shop, Answer(number, State.PAID, Money(transaction_id, amount, currency)))


def report(shop, number, amount):
    response = shop.call("POST", f"/orders/{number}/pay", {"reference": "t1", "amount": amount})
    assert response.status in (200, 202)


def cases_of(shop, number):
    cases = shop.ok("GET", "/cases")["cases"]
    return [(case["reason"], case["amount"], case["currency"]) for case in cases if case["number"] == number]


@pytest.mark.parametrize(
    ("reported", "came", "cases"),
    [
        (60, 60, []),
        (60, 100, []),
        (60, 80, [("amount_mismatch", 20, "USD")]),
        (150, 120, [("overpaid", 20, "USD")]),
    ],
)
def test_an_acceptance_stands_only_for_the_sum_that_was_accepted(shop, reported, came, cases):
    number = shop.place()
    report(shop, number, reported)
    shop.act(number, "accept")

    provider_says(shop, number, came)

    assert cases_of(shop, number) == cases


def test_an_acceptance_of_another_orders_money_hides_no_later_surplus(shop):
    number = shop.place()
    provider_says(shop, number, 100, transaction_id="t0")
    report(shop, number, 150)
    shop.act(number, "accept")

    provider_says(shop, shop.place(), 100)
    provider_says(shop, number, 100, transaction_id="t2")

    assert cases_of(shop, number) == [("overpaid", 100, "USD")]


def test_a_confirmed_order_is_short_of_a_surplus_that_was_given_back_and_never_came(shop):
    number = shop.place()
    report(shop, number, 150)
    shop.act(number, "settle", reference="50 given back")
    shop.act(number, "confirm")

    provider_says(shop, number, 100)

    assert cases_of(shop, number) == [("amount_mismatch", 50, "USD")]
    assert shop.act(number, "accept")["stuck"] == []


@pytest.mark.parametrize(("way_out", "body"), [("accept", {}), ("settle", {"reference": "written off"})])
@pytest.mark.parametrize(("belongs_elsewhere", "loss"), [(False, 40), (True, 100)])
def test_giving_back_more_than_came_is_put_before_a_person(shop, belongs_elsewhere, loss, way_out, body):
    number = shop.place()
    shop.act(number, "close")
    report(shop, number, 100)
    shop.act(number, "settle", reference="given back")

    provider_says(shop, shop.place() if belongs_elsewhere else number, 60)

    assert cases_of(shop, number) == [("amount_mismatch", loss, "USD")]
    assert shop.act(number, way_out, **body)["stuck"] == []
    assert shop.act(number, "reopen")["status"] == "pending"


def test_money_that_was_given_back_in_one_currency_does_not_cancel_another(shop):
    number = shop.place()
    shop.act(number, "close")
    report(shop, number, 100)
    shop.act(number, "settle", reference="given back")

    provider_says(shop, number, 100, "EUR")

    assert cases_of(shop, number) == [("amount_mismatch", 100, "USD")]
    shop.act(number, "accept")
    assert cases_of(shop, number) == [("paid_after_close", 100, "EUR")]
