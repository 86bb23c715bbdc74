"""An order gives back exactly what it held, and nobody sells a unit twice."""

from collections import Counter

import gevent
import pytest
from gevent.event import Event
from sqlalchemy import text

from tests.support.waiting import eventually
from webapp.orders.book import Book


def basket(*skus):
    return [{"sku": sku, "quantity": 1} for sku in skus]


def two_instances(open_shop, database_url):
    first = open_shop(database_url)
    return first, first if database_url.startswith("sqlite") else open_shop(database_url)


def test_one_unit_goes_to_one_of_many_buyers(open_shop, database_url):
    shops = two_instances(open_shop, database_url)
    shops[0].set_stock("last", 1)

    buyers = [
        gevent.spawn(shop.call, "POST", "/orders", shop.new_order(items=basket("last")))
        for shop in shops * 20
    ]

    assert Counter(buyer.get().status for buyer in buyers) == {201: 1, 409: 39}
    assert shops[0].stock("last") == (1, 1)


def test_the_same_order_sent_to_two_instances_is_created_once(open_shop, database_url):
    shops = two_instances(open_shop, database_url)
    shops[0].set_stock("mug", 10)
    orders = [shops[0].new_order(items=basket("mug") if n % 2 else []) for n in range(20)]

    posts = [gevent.spawn(shop.call, "POST", "/orders", order) for order in orders for shop in shops]

    assert Counter(post.get().status for post in posts) == {201: 20, 200: 20}
    assert shops[0].stock("mug") == (10, 10)


def test_orders_that_name_the_same_skus_in_opposite_order_all_go_through(open_shop, database_url):
    shops = two_instances(open_shop, database_url)
    for sku in "abc":
        shops[0].set_stock(sku, 1000)

    def buy(shop, skus):
        for n in range(20):
            shop.place(items=basket(*skus), timeout_seconds=0.01 if n % 2 else 600)

    gevent.joinall(
        [gevent.spawn(buy, *pair) for pair in zip(shops * 2, ["abc", "cba", "bca", "acb"], strict=True)],
        raise_error=True,
    )

    eventually(lambda: shops[0].stats()["orders"]["closed"] == 40)
    assert [shops[0].stock(sku) for sku in "abc"] == [(1000, 40)] * 3


def test_a_refused_order_holds_nothing(shop):
    shop.set_stock("a", 5)
    shop.set_stock("b", 1)

    refusal = shop.ok("POST", "/orders", shop.new_order(items=basket("a", "b", "b")), 409)

    assert refusal["missing"] == [{"sku": "b", "wanted": 2, "available": 1}]
    assert (shop.stock("a"), shop.stock("b"), shop.orders()) == ((5, 0), (1, 0), [])


def test_a_sku_registered_while_orders_are_open_gets_back_only_what_was_held(shop):
    before = shop.place(items=basket("new"))
    shop.set_stock("new", 3)
    after = shop.place(items=basket("new"))

    shop.act(before, "close")
    assert shop.stock("new") == (3, 1)
    shop.act(after, "close")
    assert shop.stock("new") == (3, 0)


@pytest.mark.parametrize("first", ["order.created", "stock.counted"])
def test_an_order_placed_while_its_sku_is_first_counted_holds_it(open_shop, postgres, monkeypatch, first):
    shop, write, written, commit = open_shop(postgres.new_database()), Book.write, Event(), Event()
    steps = {
        "order.created": lambda: shop.place(items=basket("new")),
        "stock.counted": lambda: shop.set_stock("new", 3),
    }

    def write_and_wait(book):
        write(book)
        if any(first in event for event in book.events):
            written.set()
            commit.wait()

    def waits_for_a_lock():
        with shop.database.read() as tx:
            return tx.execute(text("SELECT count(*) FROM pg_locks WHERE NOT granted")).scalar()

    monkeypatch.setattr(Book, "write", write_and_wait)
    earlier = gevent.spawn(steps.pop(first))
    assert written.wait(60)
    later = gevent.spawn(*steps.values())
    eventually(lambda: later.ready() or waits_for_a_lock())
    commit.set()
    gevent.joinall([earlier, later], raise_error=True)

    assert shop.stock("new") == (3, 1)


def test_a_recount_below_what_is_held_is_a_shortfall_and_fails_no_confirm(shop):
    shop.set_stock("mug", 3)
    sold, abandoned = shop.place(items=basket("mug", "mug")), shop.place(items=basket("mug"))

    assert shop.set_stock("mug", 2)["available"] == -1
    shop.act(sold, "pay", reference="cash")
    shop.act(sold, "confirm")
    shop.act(abandoned, "close")

    assert shop.stock("mug") == (0, 0)


def test_a_changed_basket_swaps_its_holds_or_keeps_them(shop):
    shop.set_stock("a", 2)
    shop.set_stock("b", 1)
    number = shop.place(items=basket("a", "a"))

    shop.ok("PATCH", f"/orders/{number}", {"items": basket("a", "b", "b")}, 409)
    assert (shop.stock("a"), shop.stock("b")) == ((2, 2), (1, 0))
    shop.ok("PATCH", f"/orders/{number}", {"items": basket("a", "b")})
    assert (shop.stock("a"), shop.stock("b")) == ((2, 1), (1, 1))
    shop.act(number, "close")
    assert (shop.stock("a"), shop.stock("b")) == ((2, 0), (1, 0))
