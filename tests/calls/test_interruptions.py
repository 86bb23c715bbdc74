"""A call that meets a stop, or a fault in our own code, is not left in the dark."""

import gevent
import pytest
from gevent.event import Event
from sqlalchemy import select

from tests.calls.test_flash_sale import fall_due, seen_open
from tests.support.asked_shop import AskedShop
from webapp.actions.orders import OrderActions
from webapp.calls import to_shop
from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.store.tables.orders import orders
from webapp.workers import supervisor


def click_close(shop, number):
    OrderActions(shop.services, Actor("user:ada"), {number: None}, patience_seconds=0).close()


@pytest.mark.parametrize("close", [click_close, fall_due])
def test_a_call_that_is_being_leased_as_the_instance_stops_is_made_and_recorded(
    open_shop, monkeypatch, close
):
    monkeypatch.setattr(supervisor, "DRAIN_SECONDS", 30)
    shop = open_shop()
    number, write, is_leasing = seen_open(shop), Book.write, Event()

    def write_after_the_stop(book):
        if any(order.status == "closing" for order in book.orders.values()):
            is_leasing.set()
            shop.workers.stopping.wait()
            gevent.sleep(0.2)  # for the other workers to end, if they would
        write(book)

    monkeypatch.setattr(Book, "write", write_after_the_stop)
    closing = gevent.spawn(close, shop, number)
    assert is_leasing.wait(60)

    shop.workers.stop()

    closing.get()
    with shop.database.read() as tx:
        status = tx.execute(select(orders.c.status)).scalar_one()
    assert (shop.gateway.payments[number].state, status) == ("closed", "closed")


def test_a_fault_of_ours_in_a_call_counts_as_no_answer_and_shows_as_stuck(open_shop, receiver, monkeypatch):
    shop = open_shop()
    asked = AskedShop(receiver, shop)
    with monkeypatch.context() as patch:
        patch.setattr(to_shop, "read_answer", lambda reply: 1 / 0)
        patch.setattr(shop.services.accounts["gw"].provider, "query", lambda reference: 1 / 0)
        at_shop, at_provider = shop.place(timeout_seconds=0.01), shop.place_with_attempt(timeout_seconds=0.01)

        shop.until(at_shop, within=30, status="closing", stuck=["shop_unreachable"])
        shop.until(at_provider, status="pending", stuck=["provider_unreachable"])

    assert asked.cancelled == {at_shop}
    assert all("ZeroDivisionError" in case["detail"] for case in shop.ok("GET", "/cases")["cases"])
    assert [shop.act(number, "requery")["status"] for number in (at_shop, at_provider)] == ["closed"] * 2
