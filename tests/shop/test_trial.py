"""A shop with its own timer and lost callbacks runs beside us. The report is judged by what was planted."""

from gevent.event import Event
from playwright.sync_api import expect

from tests.console.desks import Desk
from tests.shop.trials import follow, shows, until_exported
from tests.support.browser import axe_violations
from tests.support.shop_tables import CANCELLED, PAID, SHIPPED, UNPAID, local
from tests.support.shops import new_gateway


class CarelessShop:
    def __init__(self, table):
        self.table, self.gateway = table, new_gateway()

    def sell(self, number, cents=1999, **age):
        self.gateway.open(number, cents, "CNY")
        self.table.add(number, total=f"{cents / 100:.2f}", via="wechat", at=local(**age))

    def buyer_pays(self, number, callback_arrives=True, **money):
        assert self.gateway.pay(number, **money)
        if callback_arrives:
            self.table.set(number, status=PAID)

    def run_timer(self, forgets=(), leaves_payable=()):
        """It cancels what is unpaid in its own table, ten minutes late, and asks no provider."""
        due = "SELECT order_no FROM orders WHERE status = ? AND create_time < ?"
        for (number,) in self.table.run(due, UNPAID, local(minutes=30)):
            if number not in forgets:
                if number not in leaves_payable and self.gateway.payments[number].state == "open":
                    self.gateway.set_state(number, "closed")
                self.table.set(number, cancel_time=local(minutes=20), status=CANCELLED)

    def a_past_with_faults(self):
        self.sell("too-old", days=4)
        self.buyer_pays("too-old", callback_arrives=False)
        for number in ("fine", "shipped", "abandoned", "payable", "forgotten", "no-money", "short"):
            self.sell(number, hours=1)
        self.sell("lost", 12_850, hours=1)
        for number in ("fine", "shipped"):
            self.buyer_pays(number)
        self.buyer_pays("short", amount=1000)
        self.buyer_pays("lost", callback_arrives=False)
        self.table.set("shipped", status=SHIPPED)
        self.table.set("no-money", status=PAID)
        self.table.add("odd", status=9)
        self.run_timer(forgets=["forgotten"], leaves_payable=["payable"])


def test_the_report_finds_exactly_the_planted_faults_and_providers_are_only_asked(
    request, open_shop, shop_table
):
    careless = CarelessShop(shop_table)
    careless.a_past_with_faults()
    on_postgres = shop_table.kind == "postgresql"  # then ours is too, so that the report's SQL runs on both
    ours = request.getfixturevalue("postgres").new_database() if on_postgres else None
    shop = follow(open_shop, shop_table, careless.gateway, ours)
    for number in ("waiting", "paid-now", "unnoticed"):
        careless.sell(number, seconds=0)
    careless.sell("lost-now", 500, hours=1)
    shows(shop, "lost-now", status="pending")
    careless.buyer_pays("paid-now")
    careless.buyer_pays("unnoticed", callback_arrives=False)
    careless.buyer_pays("lost-now", callback_arrives=False)
    careless.run_timer(forgets=["forgotten"])
    before, desk = shop_table.run("SELECT * FROM orders ORDER BY id"), Desk(shop)

    until_exported(
        desk,
        {
            "Cancelled though paid": {"lost": "128.50", "lost-now": "5.00"},
            "Paid, but unpaid in the shop": {"unnoticed": "19.99"},
            "Paid in the shop only": {"no-money": "19.99", "short": "9.99"},
            "Cancelled but still payable": {"payable": "19.99"},
            "Overdue and still open": {"forgotten": "19.99"},
            "Rows that cannot be used": {"odd": "state is NULL."},
        },
    )
    page = desk.read("/trial")
    assert "CN¥133.50" in page
    assert "10 minutes" in page
    assert "would close at once: 1." in page
    assert set(careless.gateway.calls) == {"/query"}
    assert shop_table.run("SELECT * FROM orders ORDER BY id") == before
    assert [shop.order(number)["received"] for number in ("fine", "paid-now", "short")] == [1999] * 3
    assert shop.call("GET", "/orders/too-old").status == 404


def test_the_page_shows_the_look_back_and_then_the_report(visit, open_shop, shop_file, monkeypatch):
    monkeypatch.setattr("webapp.console.trial.QUICK_UP_TO_ORDERS", 0)  # as for a large shop
    careless = CarelessShop(shop_file)
    answering = Event()
    careless.gateway.before = lambda path, reference: answering.wait()
    shop = follow(open_shop, shop_file, careless.gateway, pool=1)  # so that the rest wait, however long
    page = visit(shop, "/trial")
    careless.a_past_with_faults()
    expect(page.locator("#look-back")).to_contain_text("of 8")
    answering.set()

    expect(page.locator("#cancelled_though_paid")).to_contain_text("CN¥128.50")
    expect(page.locator("#going_live [data-order]")).to_contain_text(["forgotten"])
    expect(page.locator("#look-back")).to_have_count(0)
    assert axe_violations(page) == {}
