"""An account's rows and totals, against its provider's own books."""

import csv
import io

from tests.console.desks import Desk
from tests.support.money import card, hear
from webapp.providers.protocol import Cause, RefundNotice, RefundState


def test_an_account_has_only_the_money_that_went_through_it(shop):
    by_hand, by_shop, mistaken, disputed = (shop.place() for _ in range(4))
    card(shop, by_hand, 160)
    shop.act(by_hand, "settle", reference="wire", outcome="returned")
    card(shop, by_shop, 100)
    shop.act(by_shop, "cancel", refunded=True)
    shop.act(mistaken, "pay", reference="once", separate=True)
    shop.act(mistaken, "pay", 202, reference="twice", separate=True)
    shop.act(mistaken, "settle", reference="typo", outcome="never_came")
    card(shop, disputed, 100)
    hear(shop, RefundNotice(f"card {disputed}", "du_1", RefundState.PENDING, 100, cause=Cause.DISPUTE))
    desk, taken = Desk(shop), [len(shop.gateway.payments), len(shop.gateway.refunds)]

    def exported(path):
        return list(csv.DictReader(io.StringIO(desk.client.get(f"{shop.url}/export/{path}").text)))

    def total(account, column):
        return sum(float(it[column]) for it in exported("payment-totals.csv") if it["Provider"] == account)

    assert [total("gw", name) for name in ("Payments", "Refunds")] == taken
    assert [total("", name) for name in ("Payments", "Refunds")] == [1, 2]
    at_gateway = exported("payments.csv?provider=gw")
    assert [(it["Refund id"], it["Details"]) for it in at_gateway if it["Kind"] == "refund"] == [
        ("du_1", "dispute")
    ]
    found = shop.ok("GET", "/payments", q="du_1")["payments"]
    assert [(it["number"], it["cause"]) for it in found] == [(disputed, "dispute"), (disputed, None)]
    page = desk.read("/payments")
    assert "Disputed" in page and "Returned another way" in page and "Refund under way" not in page
