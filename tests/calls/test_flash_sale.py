"""One call a close, and what goes on while thousands wait for theirs."""

import pytest
from gevent.event import Event
from sqlalchemy import select

from tests.support.shops import account_for, new_gateway
from tests.support.waiting import eventually
from webapp.clock import HOUR, host_now, rfc3339
from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.orders.review import review
from webapp.store.database import DatabaseUnavailable
from webapp.store.tables.orders import attempts, orders
from webapp.workers import closer


def seen_open(shop):
    number = shop.place_with_attempt()
    shop.act(number, "requery")
    shop.gateway.calls.clear()
    return number


def fall_due(shop, number):
    shop.ok("PATCH", f"/orders/{number}", {"deadline": rfc3339(host_now())})


def test_a_payment_seen_open_closes_in_one_call_and_one_never_seen_is_asked_about_first(shop):
    fall_due(shop, number := seen_open(shop))
    shop.until(number, status="closed")
    assert shop.gateway.calls == {"/close": 1}

    shop.until(shop.place_with_attempt(timeout_seconds=0.01), status="closed")
    assert shop.gateway.calls == {"/close": 2, "/query": 1}


@pytest.mark.parametrize(("state", "status"), [("paid", "paid"), ("processing", "pending")])
def test_the_one_call_finds_what_has_happened_since(shop, state, status):
    number = seen_open(shop)
    shop.gateway.set_state(number, state)

    fall_due(shop, number)

    eventually(lambda: shop.order(number)["payments"][0]["state"] == state)
    assert shop.order(number)["status"] == status


def test_an_order_is_closing_while_its_call_is_under_way(shop):
    number, may_answer = seen_open(shop), Event()
    shop.gateway.before = lambda *_: may_answer.wait()

    fall_due(shop, number)

    shop.until(number, status="closing")
    assert shop.act(number, "extend", 409, seconds=60)["code"] == "not_pending"
    may_answer.set()
    shop.until(number, status="closed")


def test_a_close_that_meets_an_outage_leaves_the_order_open_to_extend(shop):
    number = seen_open(shop)
    shop.gateway.fault = "down"

    fall_due(shop, number)

    shop.until(number, status="pending", stuck=["provider_unreachable"])
    assert shop.act(number, "extend", seconds=60)["stuck"] == []


@pytest.fixture
def backlog(open_shop):
    """Orders for ten minutes of calls, all due. The last is returned."""
    gateway = new_gateway()
    account = account_for(gateway, rate=10, check_after_seconds=[0.5, 3600])
    shop = open_shop(gateway=gateway, providers={"gw": account})
    for _ in range(3):
        due = [shop.new_order(timeout_seconds=0.001, payment={"provider": "gw"}) for _ in range(1000)]
        for order in due:
            gateway.open(order["number"], 100, "USD")
        numbers = shop.place_many(due)
    waits = select(orders.c.close_wanted_at).where(orders.c.number == numbers[-1])
    eventually(lambda: shop.database.write(lambda tx: tx.execute(waits).scalar()))
    return shop, numbers[-1]


def test_clicks_and_some_routine_checks_go_ahead_of_a_backlog_and_queueing_opens_no_case(backlog):
    shop, last = backlog
    paid_quietly = shop.place_with_attempt()
    shop.gateway.pay(paid_quietly)

    order = shop.act(last, "requery")

    assert (order["status"], order["payments"][0]["state"]) == ("pending", "open")
    shop.until(paid_quietly, status="paid")
    assert shop.stats()["orders"]["pending"] > 1000

    def an_hour_later(book):
        book.tx.now += HOUR
        review(book, book.lock_numbers([last])[last])

    shop.services.change(Actor("timer:sweep"), an_hour_later)
    assert shop.order(last)["stuck"] == []
    assert shop.act(last, "extend", seconds=60)["status"] == "pending"


@pytest.fixture
def crowd(open_shop, database_url, monkeypatch):
    """Ten batches of payments seen open, at a gateway whose rate is no limit."""
    monkeypatch.setattr(closer, "calls_a_commit", lambda _services: 10)
    monkeypatch.setattr(closer, "BATCH", 10)
    gateway = new_gateway()
    account = account_for(gateway, rate=100_000, pool=50, check_after_seconds=[0.01, 3600])
    shop = open_shop(database_url, gateway=gateway, providers={"gw": account})
    numbers = [shop.place_with_attempt() for _ in range(100)]
    unseen = select(attempts.c.id).where(attempts.c.state != "open")
    eventually(lambda: not shop.database.write(lambda tx: tx.execute(unseen).first()))
    gateway.calls.clear()
    return shop, numbers


def fall_due_together(shop, numbers):
    def bring_forward(book):
        for order in book.lock_numbers(numbers).values():
            order.deadline = book.now
            review(book, order)

    shop.services.change(Actor("system:test"), bring_forward)


def test_a_crowd_at_a_hanging_provider_keeps_within_its_pool_and_holds_up_no_other_order(crowd):
    shop, numbers = crowd
    may_answer, waiting = Event(), []
    shop.gateway.before = lambda *call: (waiting.append(call), may_answer.wait())

    fall_due_together(shop, numbers)

    shop.until(shop.place(timeout_seconds=0.01), status="closed")
    eventually(lambda: len(waiting) >= 50)
    assert (len(waiting), shop.stats()["orders"]["closing"]) == (50, 50)
    may_answer.set()
    eventually(lambda: shop.stats()["orders"]["closed"] == 101)
    assert shop.gateway.calls == {"/close": 100}


def test_calls_leased_in_a_transaction_that_fails_are_not_made_and_give_their_room_back(crowd, monkeypatch):
    shop, numbers = crowd
    write, failures = Book.write, iter(range(6))

    def write_or_fail(book):
        if book.actor.kind == "timer" and book.events and next(failures, None) is not None:
            raise DatabaseUnavailable("the disk is full")
        write(book)

    monkeypatch.setattr(Book, "write", write_or_fail)
    may_answer, waiting = Event(), []
    shop.gateway.before = lambda *call: (waiting.append(call), may_answer.wait())

    fall_due_together(shop, numbers)

    eventually(lambda: len(waiting) == 50)
    may_answer.set()
    eventually(lambda: shop.stats()["orders"]["closed"] == 100)
    assert shop.gateway.calls == {"/close": 100}
