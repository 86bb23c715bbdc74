from datetime import UTC

import pytest
from gevent.event import Event
from sqlalchemy import select

from tests.bulk import test_jobs as bulk
from tests.console.desks import Desk
from tests.erasure.test_erasing import BUYER, CUSTOMER, faults, left_in
from tests.support.waiting import eventually
from webapp.bulk import starting
from webapp.clock import DAY
from webapp.erasure import deletion, retention
from webapp.queries import payment_listing
from webapp.settings import BadSettings, load_settings
from webapp.store.tables.base import metadata
from webapp.store.tables.deleted import deleted_money, deleted_orders

# A table that joins these needs a decision: deletion empties it by `order_id`, but what must a report
# still know afterwards, and does erasure have to take a buyer's details out of it?
DELETED_BY_ORDER_ID = {
    "statement_lines",
    *("acceptances", "attempts", "cases", "events", "filter_terms", "followed_orders", "holds", "notes"),
    *("payments", "questions", "refunds", "webhook_deliveries"),
}
DELETED_OTHERWISE = {"orders", "search_terms", "payment_terms"}
KEPT = {"bulk_items", "deleted_orders", "deleted_money"}  # they hold the number alone


def test_deletion_knows_every_table_that_refers_to_an_order():
    def refers(column):
        names = (
            "order_id",
            "number",
            "order_number",
            "rank",
            "payment_id",
            "refund_id",
            "case_id",
            "event_id",
        )
        targets = {key.column.table.name for key in column.foreign_keys}
        return column.name in names or targets & {"orders", *DELETED_BY_ORDER_ID}

    referring = {name for name, table in metadata.tables.items() if any(map(refers, table.c))}

    assert {table.name for table in deletion.BY_ORDER_ID} == DELETED_BY_ORDER_ID
    assert referring == DELETED_BY_ORDER_ID | DELETED_OTHERWISE | KEPT


def run(shop, days_on, **settings):
    with pytest.MonkeyPatch.context() as patch:
        then = shop.services.now() + days_on * DAY
        patch.setattr(shop.services, "settings", shop.settings.model_copy(update=settings))
        patch.setattr(shop.services, "now", lambda: then)
        patch.setattr(retention, "BATCH", 1)
        retention.remove_what_is_old(shop.services, Event())


def paid_at_the_gateway(shop, **fields):
    number = shop.place_with_attempt(**fields)
    shop.gateway.pay(number)
    shop.notify(number)
    return number


def rows(shop, table):
    with shop.database.read() as tx:
        return tx.execute(select(table)).all()


def day_totals(shop):
    with shop.database.read() as tx:
        return payment_listing.latest_day(tx, payment_listing.Filter(), UTC)[0]


def test_a_bulk_job_goes_on_past_an_order_that_was_deleted_since_its_preview(open_shop):
    shop = open_shop()
    old, recent = shop.place_with_attempt(), shop.place_with_attempt()
    shop.act(old, "close")
    job_id = bulk.preview(shop.services, "requery", [old, recent])
    run(shop, 400, delete_after_days=365)

    starting.start(shop.services, bulk.ADA, job_id, None)

    assert bulk.finished(shop.services, job_id).counts == {"done": 1, "failed": 1}
    assert bulk.refusals(shop, job_id) == {old: "not_found"}


def test_only_settled_orders_go_and_late_news_of_them_does_no_harm(shop, database_url):
    desk, stays = Desk(shop), {"customer": "Still Here"}
    pending, on_delivery, late = (shop.place(**stays) for _ in range(3))
    shop.act(on_delivery, "confirm", unpaid=True)
    shop.act(late, "close")
    shop.act(late, "pay", 202, reference="too late")
    paid = paid_at_the_gateway(shop, **stays)
    sold = paid_at_the_gateway(shop, amount=250, items=[{"sku": "tee", "quantity": 2}], **BUYER)
    shop.act(sold, "confirm")
    closed = shop.place(**BUYER)
    shop.act(closed, "close", reason="He is in hospital")
    desk.use(("post", f"/order-actions/note?order={closed}"), note="Going through a divorce")
    desk.read("/export/orders.csv?status=all&q=Zebedee")
    ages = {"erase_after_days": 30, "delete_after_days": 400}
    totals, read_to = shop.stats()["orders"], shop.ok("GET", "/events", limit=1000)["next"]

    takings = day_totals(shop)

    run(shop, 29, **ages)
    run(shop, 500)
    assert shop.order(sold)["customer"] == CUSTOMER
    run(shop, 31, **ages)
    assert left_in(shop, database_url) == [] and shop.order(sold)["received"] == 250
    run(shop, 401, **ages)

    assert {(it["number"], it["customer"]) for it in shop.orders()} == {
        (number, "Still Here") for number in (pending, on_delivery, late, paid)
    }
    assert shop.stats()["orders"] == totals and faults(shop) == []
    assert dict(rows(shop, deleted_orders)) == {sold: "confirmed", closed: "closed"}
    assert [(row.number, row.amount) for row in rows(shop, deleted_money)] == [(sold, 250)]
    for table in deletion.BY_ORDER_ID:
        assert {row.order_id for row in rows(shop, table)} <= {None, 1, 2, 3, 4}, table.name
    assert {-row.rank for row in rows(shop, metadata.tables["search_terms"])} == {1, 2, 3, 4}

    assert day_totals(shop) == takings != []
    payments = rows(shop, metadata.tables["payments"])
    shop.notify(sold)
    assert rows(shop, metadata.tables["payments"]) == payments
    assert shop.ok("POST", "/orders", shop.new_order(number=closed, **BUYER), 409)["code"] == "order_deleted"
    shop.gateway.open(closed, 100, "USD")
    shop.gateway.pay(closed)
    shop.notify(closed)
    assert [row.reference for row in rows(shop, metadata.tables["payments"]) if not row.order_id] == [closed]
    fresh = shop.place()
    later = shop.ok("GET", "/events", after=read_to)["events"]
    assert [event["type"] for event in later] == ["history.pruned"] * 2 + ["order.created"]
    assert len(shop.order(fresh)["timeline"]) == 1 and desk.read("/")


def test_the_setting_alone_deletes_but_not_before_the_shop_has_had_the_events(open_shop, receiver):
    shop = open_shop(delete_after_days=1e-6)
    receiver.answer = lambda request: 500 if request.json["data"].get("number") == "unheard" else 204
    receiver.subscribe(shop)
    for number in ("unheard", "heard"):
        shop.act(shop.place(number=number), "close")

    eventually(lambda: shop.call("GET", "/orders/heard").status == 404, within=60)

    assert shop.order("unheard")["status"] == "closed"


@pytest.mark.parametrize("days", ["0", "-1", "nan", "soon"])
def test_an_age_must_be_above_zero(days, tmp_path):
    with pytest.raises(BadSettings, match="ORDERWATCH_DELETE_AFTER_DAYS"):
        load_settings({"ORDERWATCH_DELETE_AFTER_DAYS": days}, tmp_path / "none.toml")
