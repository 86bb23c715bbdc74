"""Money that went back both by hand and in the provider's dashboard."""

from tests.support.money import paid_after_close


def test_a_person_says_whether_the_buyer_got_it_twice(open_shop):
    shop = open_shop()
    number = paid_after_close(shop)
    shop.act(number, "settle", reference="ticket", outcome="returned")
    shop.gateway.refund_in_dashboard(number, 100)
    shop.notify(number)
    order = shop.order(number)
    assert (order["refunded"], order["stuck"]) == (200, ["amount_mismatch"])
    shop.act(number, "settle", reference="it was the same refund")
    shop.notify(number)
    order = shop.order(number)
    assert (order["received"], order["refunded"], order["stuck"]) == (100, 100, [])
