"""Finding money by what a buyer can tell: how much they paid, and when. The gateway's books are the truth."""

import csv
import io
import re
from urllib.parse import quote

from tests.console.desks import Desk
from tests.statements.helping import noon, pay, sell

PAID = [(9500, "USD"), (9500, "CNY"), (95, "JPY"), (9500, "JPY"), (95, "USD"), (9500, "USD"), (10000, "USD")]


def test_money_is_found_by_the_amount_that_was_paid(shop):
    gateway, desk = shop.gateway, Desk(shop)
    for amount, currency in PAID:
        number = shop.place_with_attempt(amount=10000, currency=currency, confirm_after_seconds=3600)
        gateway.payments[number].amount = amount
        pay(gateway, number, noon(1))
        shop.notify(number)
    gateway.refund_in_dashboard(number, 9500)
    shop.notify(number)

    def in_books(*amounts):
        return sorted(
            it.transaction_id for _, it, _, amount in gateway.movements() if (amount, it.currency) in amounts
        )

    def on_page(path):
        return sorted(re.findall(r'<span class="number">([^<]+)', desk.read(path)))

    def exported(path):
        return list(csv.DictReader(io.StringIO(desk.read(f"/export/{path}"))))

    ninety_five = in_books((9500, "USD"), (9500, "CNY"), (95, "JPY"))
    assert len(ninety_five) == 5
    for typed, right in {
        "95": ninety_five,
        "９５.00元": ninety_five,
        "95 cny": in_books((9500, "CNY")),
        "96": [],
    }.items():
        query = f"amount={quote(typed)}&provider=gw"
        assert on_page(f"/payments?{query}") == right
        assert sorted(it["Transaction id"] for it in exported(f"payments.csv?{query}")) == right
        totals = exported(f"payment-totals.csv?{query}")
        assert sum(int(it["Payments"]) + int(it["Refunds"]) for it in totals) == len(right)
    assert on_page(f"/payments?amount=100&q={number}") == in_books((10000, "USD"))
    assert "mean 9.5 or 950?" in desk.read("/payments?amount=9,50")

    listed, cursor = [], {}
    while cursor is not None:
        page = shop.ok("GET", "/payments", amount=9500, limit=2, **cursor)
        listed += [it["transaction_id"] for it in page["payments"]]
        cursor = page["next_cursor"] and {"cursor": page["next_cursor"]}
    assert sorted(listed) == in_books((9500, "USD"), (9500, "CNY"), (9500, "JPY"))

    no_order = desk.read("/orders?amount=95&currency=cny")
    assert "No order matches" in no_order
    assert on_page(re.search(r'href="([^"]+)">Payments of this amount', no_order)[1]) == in_books(
        (9500, "CNY")
    )


def test_the_order_list_says_when_the_buyer_paid(shop):
    number, unpaid = sell(shop, noon(3)), shop.place()
    shop.act(number, "confirm")
    desk = Desk(shop)

    def paid_at(number):
        return re.findall(r'Paid: <time datetime="(.{16})', desk.read(f"/orders?status=all&q={number}"))

    assert shop.order(number)["status"] == "confirmed"
    assert paid_at(number) == [f"{shop.gateway.payments[number].paid_at:%Y-%m-%dT%H:%M}"]
    assert paid_at(unpaid) == []
