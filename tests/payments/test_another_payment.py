"""A person's "another payment" rules out one payment, not all those that a provider has yet to name."""

from tests.support.money import card


def test_a_report_of_a_second_card_still_gives_way_to_that_card(open_shop):
    shop = open_shop()
    number = shop.place()
    card(shop, number, 100)
    assert shop.act(number, "pay", 202, reference=f"second {number}")["stuck"] == ["unclear_payment"]
    assert shop.act(number, "clarify", separate=True)["received"] == 200
    card(shop, number, 100, name="second")
    order = shop.order(number)
    assert (order["received"], order["to_refund"], order["stuck"]) == (200, 100, ["overpaid"])
