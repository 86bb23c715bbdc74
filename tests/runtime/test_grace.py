"""After our own outage, a shop that is not asked gets time for its retried calls."""

import pytest
from sqlalchemy import update

from tests.support.asked_shop import AskedShop
from tests.support.time_limits import shipped_time_limits
from tests.support.waiting import eventually
from webapp.clock import SECOND
from webapp.runtime import presence
from webapp.store.tables.operations import instances, pauses


@pytest.fixture
def before(open_shop, database_url):
    shop = open_shop(database_url)
    shop.workers.stop()
    return shop


@pytest.fixture
def come_back(before, open_shop, database_url):
    def after(seconds):
        before.database.write(lambda tx: presence.beat(tx, "before"))
        before.database.write(
            lambda tx: tx.execute(update(instances).values(seen_at=tx.now - seconds * SECOND))
        )
        before.stop()
        return open_shop(database_url, gateway=before.gateway)

    return after


def end_grace(shop):
    shop.database.write(lambda tx: tx.execute(update(pauses).values(until=tx.now - SECOND)))


@shipped_time_limits
def test_a_gap_of_ten_seconds_holds_the_orders_that_have_nobody_to_ask(before, come_back):
    paid_meanwhile, abandoned = before.place(timeout_seconds=0.001), before.place(timeout_seconds=0.001)
    with_provider = before.place_with_attempt(timeout_seconds=0.001)

    shop = come_back(11)

    due_during_it = shop.place(timeout_seconds=0.001)
    shop.until(with_provider, status="closed")
    shop.until(shop.place_with_attempt(timeout_seconds=0.05), status="closed")
    assert shop.stats()["paused_until"]
    assert [shop.order(number)["status"] for number in (abandoned, due_during_it)] == ["pending"] * 2
    assert shop.act(paid_meanwhile, "pay", reference="retried")["status"] == "paid"
    end_grace(shop)
    shop.until(abandoned, status="closed")
    shop.until(due_during_it, status="closed")


def test_a_gap_of_minutes_holds_overdue_orders_with_a_provider_too(before, come_back):
    overdue = before.place_with_attempt(timeout_seconds=0.001)

    shop = come_back(120)

    eventually(lambda: shop.stats()["paused_until"])
    shop.until(shop.place_with_attempt(timeout_seconds=0.05), status="closed")
    assert shop.order(overdue)["status"] == "pending"
    end_grace(shop)
    shop.until(overdue, status="closed")


def test_a_shop_that_is_asked_needs_no_grace(before, come_back, receiver):
    AskedShop(receiver, before)
    overdue = before.place(timeout_seconds=0.001)

    shop = come_back(120)

    shop.until(overdue, status="closed")
    assert shop.stats()["paused_until"] is None


@pytest.mark.parametrize(("gap", "grace"), [(10 * SECOND, False), (10 * SECOND + 1, True)])
@shipped_time_limits
def test_the_grace_starts_past_ten_seconds(before, gap, grace):
    def beat_after_gap(tx):
        presence.beat(tx, "before")
        tx.now += gap
        presence.beat(tx, "after")

    before.database.write(beat_after_gap)

    assert bool(before.stats()["paused_until"]) is grace
