"""What an earlier release stored becomes findable in the background."""

from sqlalchemy import select, text

from tests.console.desks import Desk
from tests.support.money import pay
from tests.support.waiting import eventually
from webapp.orders import search
from webapp.store.tables.search import filter_terms, payment_terms, search_terms

TABLES = (search_terms, filter_terms, payment_terms)


def test_indexing_in_batches_gives_the_terms_that_new_orders_get(open_shop, database_url, monkeypatch):
    def terms(tx):
        return [set(tx.execute(select(table))) for table in TABLES]

    def lose_them(tx):
        for table in TABLES:
            tx.execute(table.delete())
        tx.execute(text("INSERT INTO unindexed SELECT max(id), '' FROM orders"))

    shop = open_shop(database_url)
    numbers = [shop.place_with_attempt(customer=f"王小明 {n}") for n in range(6)]
    pay(shop, numbers[0])
    shop.act(numbers[1], "pay", reference="wire-4217")
    for n in range(7):
        shop.gateway.open(f"stray-{n}", 100, "USD")
        pay(shop, f"stray-{n}")
    wanted = shop.database.write(terms)
    shop.database.write(lose_them)
    assert [order["number"] for order in shop.orders(q=numbers[2])] == [numbers[2]]
    assert shop.ok("GET", "/orders", currency="USD")["truncated"]
    desk = Desk(shop)
    assert "still being indexed" in desk.read("/orders?q=小明")
    assert "Try again later" in desk.read("/export/orders.csv?currency=USD")
    shop.stop()
    monkeypatch.setattr(search, "BATCH", 2)

    shop = open_shop(database_url)

    eventually(lambda: not shop.database.write(search.is_incomplete))
    assert all(wanted)
    assert shop.database.write(terms) == wanted
    assert len(shop.orders(q="小明")) == 6
