"""A bare "paid", or a report with no amount, is never taken in silence for what it may not have meant."""

from itertools import permutations

from tests.console.desks import Desk
from tests.support.money import card
from tests.support.shops import TESTER
from webapp.orders.review import review
from webapp.payments import reports
from webapp.payments.reports import Report

UNCLEAR = ["unclear_payment"]


def standing(shop, number):
    order = shop.order(number)
    return order["received"], order["stuck"]


def paid_on_the_shops_word(shop, **says):
    number = shop.place()

    def answer(book):
        order = book.lock_numbers([number])[number]
        reports.count(book, order, Report("", **says))
        review(book, order)

    shop.services.change(TESTER, answer)
    return number


def report(shop, number, reference="r", **body):
    assert shop.call("POST", f"/orders/{number}/pay", {"reference": reference, **body}).status in (200, 202)


def test_a_providers_payment_after_a_bare_paid_is_put_before_a_person(shop):
    for amount, separate, end in (
        (100, False, (100, [])),
        (100, True, (200, ["overpaid"])),
        (60, False, (100, [])),
        (60, True, (160, ["overpaid"])),
    ):
        number = paid_on_the_shops_word(shop)
        card(shop, number, amount)
        assert standing(shop, number) == (100, UNCLEAR)
        assert [it["amount"] for it in shop.ok("GET", "/cases")["cases"] if it["number"] == number] == [
            amount
        ]

        shop.act(number, "clarify", 422, separate=True, amount=5)
        shop.act(number, "clarify", separate=separate)
        card(shop, number, amount)
        assert standing(shop, number) == end
        assert all(each["amount"] for each in shop.order(number)["transactions"])


def test_the_shop_ends_the_doubt_with_its_report_whenever_that_comes(shop):
    for by_card, said, end in (
        (100, [{"provider": "gw"}], (100, [])),
        (100, [{"separate": True, "amount": 100}], (200, ["overpaid"])),
        (60, [{"separate": True, "amount": 100}], (160, ["overpaid"])),
        (60, [{"separate": True, "amount": 40}, {"provider": "gw", "amount": 60}], (100, [])),
    ):
        for steps in permutations([None, *said]):
            number = paid_on_the_shops_word(shop)
            for n, body in enumerate(steps):
                report(shop, number, f"r{n}", **body) if body else card(shop, number, by_card)
            assert standing(shop, number) == end, steps


def test_a_paid_that_says_where_the_money_is_gives_way_to_no_other_money(shop):
    by_card, by_transfer = (
        paid_on_the_shops_word(shop, **it) for it in ({"provider": "gw"}, {"separate": True})
    )
    report(shop, by_card, separate=True, amount=100)
    report(shop, by_transfer, provider="gw", amount=100)

    assert [standing(shop, number) for number in (by_card, by_transfer)] == [(200, ["overpaid"])] * 2


def test_no_amount_after_a_short_payment_is_the_rest_until_somebody_says_what_it_was(shop):
    for who, says, end in (
        ("clarify", {"separate": False}, (60, ["amount_mismatch"])),
        ("clarify", {"separate": True}, (100, [])),
        ("clarify", {"separate": True, "amount": 100}, (160, ["overpaid"])),
        ("pay", {"provider": "gw"}, (60, ["amount_mismatch"])),
        ("pay", {"amount": 40}, (100, [])),
        ("pay", {"amount": 100}, (160, ["overpaid"])),
        ("pay", {"amount": 60}, (60, ["amount_mismatch", "unclear_payment"])),
    ):
        number = shop.place()
        card(shop, number, 60)
        for _ in range(2):
            order = shop.act(number, "pay", 202, reference="r")
            assert (order["status"], order["received"], order["stuck"]) == ("paid", 100, UNCLEAR)

        if who == "pay":
            report(shop, number, **says)
        else:
            shop.act(number, "clarify", **says)
        shop.call("POST", f"/orders/{number}/pay", {"reference": "r"})

        received, stuck = standing(shop, number)
        assert (received, sorted(stuck)) == end, says


def test_no_amount_is_plainly_the_rest_of_what_the_shop_has_reported(shop):
    number = shop.place()
    card(shop, number, 60)
    report(shop, number, "deposit", provider="gw")

    assert shop.act(number, "pay", reference="the rest")["received"] == 100


def test_a_lead_decides_both_kinds_from_the_orders_page(shop):
    desk, bare, short = Desk(shop), paid_on_the_shops_word(shop), shop.place()
    card(shop, bare, 100)
    card(shop, short, 60)
    report(shop, short)

    assert desk.press(f"/orders/{bare}", "Another payment")["ok"]
    assert desk.press(f"/orders/{short}", "Another payment", amount="1.00")["ok"]

    assert [shop.order(number)["received"] for number in (bare, short)] == [200, 160]
    assert f"said that the shop meant another payment than card {bare}" in desk.read(f"/orders/{bare}")
