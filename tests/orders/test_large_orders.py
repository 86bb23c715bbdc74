"""Large baskets, long histories and popular SKUs are handled a bounded part at a time."""

from webapp.actions.orders import OrderActions
from webapp.orders import stock
from webapp.orders.model import OPEN, Actor
from webapp.orders.timers import Timer, Trigger
from webapp.queries import history, listing
from webapp.verbs import lifecycle
from webapp.workers.closer import settle_batch
from webapp.workers.shortcut import Shortcut

LONG_AGO = "2020-01-01T00:00:00Z"


def test_large_baskets_close_over_several_transactions_and_small_ones_do_not_wait(
    open_shop, database_url, monkeypatch
):
    shop = open_shop(database_url, triggers=())
    monkeypatch.setattr(stock, "MOST_HOLDS_AT_ONCE", 50)
    large = [{"sku": f"S{n}", "quantity": 1} for n in range(25)]
    for item in large:
        shop.set_stock(item["sku"], 10)
    for _ in range(4):
        shop.place(items=large, deadline=LONG_AGO)
    shop.ok("PATCH", f"/orders/{shop.place(deadline=LONG_AGO)}", {"items": large})
    shop.place(items=large[:1], deadline=LONG_AGO)

    steps = [
        (settle_batch(Shortcut(shop.services), Timer.PAY, Trigger.SWEEP), shop.stats()["orders"]["closed"])
        for _ in range(3)
    ]

    assert steps == [(True, 3), (True, 5), (False, 6)]
    assert shop.stock("S0") == shop.stock("S24") == (10, 0)


def test_a_long_timeline_keeps_its_latest_events(open_shop):
    shop = open_shop()
    number = shop.place()

    def extend_often(book, order):
        for _ in range(history.LONGEST_TIMELINE + 5):
            lifecycle.extend(book, order, 1, None, None)

    OrderActions(shop.services, Actor("system:test"), {number: None}).apply(extend_often)

    order = shop.order(number)
    versions = [event["data"]["version"] for event in order["timeline"]]
    assert versions == list(range(order["version"] - 999, order["version"] + 1))


def test_a_popular_sku_lists_the_same_orders_as_a_rare_one(shop, monkeypatch):
    for sku in ("mug", "cap"):
        shop.set_stock(sku, 100)
    numbers = [shop.place(items=[{"sku": sku, "quantity": 1}]) for sku in ["mug", "cap"] * 6]
    mugs = numbers[::2]
    shop.act(mugs[0], "close")
    shop.act(mugs[1], "pay", reference="all")

    def walk(statuses):
        found, cursor = [], ""
        while cursor is not None:
            with shop.database.read() as tx:
                orders, cursor, _ = listing.page(tx, listing.Filter(statuses, sku="mug"), 3, cursor)
            found += [order.number for order in orders]
        return found

    for few in (listing.FEW_HOLDS, 2):
        monkeypatch.setattr(listing, "FEW_HOLDS", few)
        assert [walk(each) for each in (OPEN, ["paid"], ["closed"])] == [mugs[2:], [mugs[1]], []]
