"""Support and finance look for orders, money, SKUs and audit entries."""

import csv
import re
from datetime import datetime

from playwright.sync_api import expect

from tests.console import scenes
from tests.console.desks import Desk
from tests.support.money import paid_after_close, pay
from webapp.clock import from_datetime
from webapp.console import payments as payments_page
from webapp.store.tables.orders import payments, refunds


def exported(desk, path):
    _, *rows = csv.reader(desk.read(path).splitlines())
    return [[cell.strip() for cell in row] for row in rows]


def test_filters_hold_for_the_list_its_export_and_its_bulk_action(shop):
    desk = Desk(shop)
    yuan, yen = shop.place_with_attempt(amount=8800, currency="CNY"), shop.place(amount=88, currency="JPY")
    shop.place(amount=88, currency="CNY")
    pay(shop, yuan)
    day = shop.order(yuan)["created_at"][:10]

    for query, numbers in {
        "amount=88元": [yen, yuan],
        "amount=88+jpy": [yen],
        "amount=88&status=open": [yen],
        f"provider=gw&from={day}&to={day}": [yuan],
        f"amount=88&to={day}T00:00": [],
    }.items():
        page = desk.read(f"/orders?{query}")
        assert desk.every_order(f"/orders?{query}") == numbers, query
        assert [row[0] for row in exported(desk, re.search(r'href="(/export/[^"]+)"', page)[1])] == numbers
    dialog = re.search(
        r'data-dialog="(/bulk/[^"]+currency=JPY[^"]*)"', desk.read("/orders?amount=88&currency=JPY")
    )
    job = desk.read(desk.use(("dialog", dialog[1]), verb="close")["go"])
    assert set(re.findall(r'href="/orders/(\w+)"', job)) == {yen}
    assert "mean 1.5 or 15?" in desk.read("/orders?amount=1,5")
    assert "mean 1.5 or 15?" in desk.read("/export/orders.csv?amount=1,5")
    assert "<small>gw</small>" in desk.read("/orders?status=paid")
    for query, answer in (
        ("from=soon", "Enter a time"),
        ("currency=yen", "currency's code"),
        ("amount=x", "an amount"),
    ):
        assert answer in desk.read(f"/orders?{query}")

    scenes.unmatched_money(shop, "stray-771")
    stray = shop.gateway.payments["stray-771"].transaction_id
    for query in (f"q={stray}", f"q={stray[-8:]}", "q=stray-771", "amount=1.00&provider=gw"):
        page = desk.read(f"/orders?{query}")
        assert 'data-state="unmatched"' in page, query
        assert "No order matches" not in page
    assert 'data-state="unmatched"' not in desk.read("/orders?amount=2")

    for sku in ("Tee-Blue", "Écharpe", "MUG_1"):
        shop.set_stock(sku, 1)
    for q, skus in (("tee", ["Tee-Blue"]), ("BLUE", ["Tee-Blue"]), ("écha", ["Écharpe"]), ("_", ["MUG_1"])):
        assert re.findall(r'data-sku="([^"]+)"', desk.read(f"/stock?q={q}")) == skus


def test_the_audit_log_is_searched_by_what_its_rows_read(open_shop):
    shop = open_shop()
    desk, number = Desk(shop), paid_after_close(shop)
    shop.call("POST", f"/orders/{number}/refund")

    assert "Added the API key" in desk.read("/admin/audit?q=API+key")
    assert "Added Ada" not in desk.read("/admin/audit?q=API+key")
    desk.client.cookies.set("language", "zh_Hans")
    assert desk.read("/admin/audit?q=退款").count(f'href="/orders/{number}"') == 1


def test_totals_keep_days_accounts_and_currencies_apart(shop, monkeypatch):
    desk = Desk(shop)
    desk.client.cookies.set("zone", "Asia/Shanghai")
    late = paid_after_close(shop, amount=700, currency="CNY")
    shop.call("POST", f"/orders/{late}/refund")
    shop.until(late, refunded=700)
    moments = {late: "2026-03-01T23:59:59.999999"}
    for amount, currency in ((8800, "CNY"), (1200, "CNY"), (500, "JPY")):
        pay(shop, number := shop.place_with_attempt(amount=amount, currency=currency))
        moments[number] = "2026-03-02T00:00"
    shop.act(shop.place(amount=300, currency="CNY"), "pay", reference="wire")
    moments["wire"] = "2026-03-02T23:59"

    def backdate(tx):
        for reference, moment in moments.items():
            at = from_datetime(datetime.fromisoformat(f"{moment}+08:00"))
            tx.execute(payments.update().where(payments.c.reference == reference).values(paid_at=at))
        tx.execute(refunds.update().values(settled_at=at))

    shop.database.write(backdate)

    first_day = ["2026-03-01", "gw", "CNY", "1", "0", "7.00", "0.00", "7.00"]
    assert exported(desk, "/export/payment-totals.csv") == [
        ["2026-03-02", "", "CNY", "1", "0", "3.00", "0.00", "3.00"],
        ["2026-03-02", "gw", "CNY", "2", "1", "100.00", "7.00", "93.00"],
        ["2026-03-02", "gw", "JPY", "1", "0", "500", "0", "500"],
        first_day,
    ]
    assert exported(desk, f"/export/payment-totals.csv?q={late}&to=2026-03-01") == [first_day]
    amounts = [row[4] for row in exported(desk, "/export/payments.csv?provider=gw&from=2026-03-02")]
    assert sorted(amounts) == ["-7.00", "12.00", "500", "88.00"]
    monkeypatch.setattr(payments_page, "MOST_DAYS", 1)
    page = desk.read("/payments")
    assert "CN¥93.00" in page
    earlier = desk.read(re.search(r'href="([^"]+)">Earlier days', page)[1])
    assert re.findall(r"<strong>(2026[^<]+)", earlier) == ["2026-03-01"]
    assert "Earlier days" not in earlier


def test_an_agent_filters_by_amount_and_sees_long_numbers_whole(visit, open_shop):
    shop = open_shop()
    number = shop.place(number="20270102142800004217" * 2, amount=8800, currency="CNY")
    shop.place(amount=100)
    page = visit(shop, "/orders", viewport={"width": 1280, "height": 800})

    page.get_by_label("Amount").fill("88")
    page.get_by_label("Amount").press("Enter")

    expect(page.locator("[data-order]")).to_have_count(1)
    assert scenes.row(page, number).locator(".subject").evaluate("it => it.scrollWidth <= it.clientWidth")
