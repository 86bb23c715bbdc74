"""A call that meets a stop, or a fault in our own code, is not left in the dark."""

import gevent
import pytest
from gevent.event import Event
from sqlalchemy import select

from tests.calls.test_flash_sale import fall_due, seen_open
from tests.support.asked_shop import AskedShop
from webapp.actions.orders import OrderActions
from webapp.calls import to_shop
from webapp.calls.queue import CallResult
from webapp.calls.to_providers import ProviderCalls
from webapp.orders.book import Book
from webapp.orders.model import Actor, Call
from webapp.payments.checks import Check
from webapp.providers.protocol import NoAnswer
from webapp.store.database import DatabaseUnavailable
from webapp.store.tables.orders import attempts, orders
from webapp.workers import supervisor
from webapp.workers.calls import CallRecorder
from webapp.workers.pool import CallPool
from webapp.workers.shortcut import Shortcut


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


def test_results_that_were_recorded_before_the_database_failed_count_once(open_shop, monkeypatch):
    shop = open_shop()
    for _ in range(2):
        shop.place_with_attempt()
    shop.workers.stop()
    pool = CallPool(ProviderCalls(shop.services, shop.services.accounts["gw"]))
    with shop.database.read() as tx:
        for its in tx.execute(select(attempts.c.id, attempts.c.order_id, attempts.c.reference)):
            pool.results.append(CallResult(Check(tx.now, *its, Call.QUERY), NoAnswer("No answer.")))
    record, faults = pool.queue.record, [ValueError(), None, DatabaseUnavailable()]

    def record_or_fail(book, results):
        if faults and (fault := faults.pop(0)):
            raise fault
        record(book, results)

    monkeypatch.setattr(pool.queue, "record", record_or_fail)
    recorder = CallRecorder(pool, Shortcut(shop.services))
    with pytest.raises(DatabaseUnavailable):
        recorder.step()
    recorder.step()

    with shop.database.read() as tx:
        assert tx.execute(select(attempts.c.failures)).scalars().all() == [1, 1]
