"""The simulated history, the scoreboard's audit, and the resets that bound a demo left running."""

import gc
import time
import weakref
from collections import Counter

import pytest
from gevent.pool import Pool
from sqlalchemy import func, insert, select, update

from tests.console.sockets import Socket
from tests.support.browser import signed_in_client
from tests.support.programs import free_port
from tests.support.shops import PASSWORD, TESTER
from tests.support.waiting import eventually
from webapp.access import users
from webapp.access.roles import Role
from webapp.clock import DAY, HOUR, MINUTE, SECOND, to_datetime
from webapp.demo import world as worlds
from webapp.demo.gateway import PromptServer
from webapp.demo.host import Host, Options
from webapp.demo.scratch import scratch_folder
from webapp.demo.shop import PROVIDER
from webapp.doctor import invariants
from webapp.orders import tallies
from webapp.store.tables.orders import events, orders, payments, stock


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Made, but not trading."""
    made = worlds.World(tmp_path_factory.mktemp("world"), "", "owk_unused", history_days=7)
    yield made
    made.close()


def audit(world):
    with world.services.database.read() as tx:
        return world.scoreboard.audit(tx)


def test_the_history_has_a_rhythm_and_breaks_no_rule(world):
    with world.services.database.read() as tx:
        created = select(orders.c.created_at).where(
            orders.c.created_at.between(tx.now - 7 * DAY, tx.now - 2 * HOUR)
        )
        times = [time.localtime(at // SECOND) for at in tx.execute(created).scalars()]
        by_hour, by_day = Counter(at.tm_hour for at in times), Counter(at.tm_wday for at in times)

        assert sum(by_hour[hour] for hour in range(18, 23)) > 3 * sum(by_hour[hour] for hour in range(1, 6))
        assert by_day[5] + by_day[6] > by_day[0] + by_day[1]
        assert tx.execute(select(func.max(events.c.at))).scalar() <= tx.now
        for rule, offenders, _ in invariants.INVARIANTS:
            assert tx.execute(offenders).all() == [], rule


def test_the_history_counts_towards_no_measurement(world):
    with world.services.database.read() as tx:
        score, totals = world.scoreboard.read(tx), tallies.totals(tx)

    assert totals["rescued"] and totals["units_released"]
    assert (score.rescued.orders, score.freed.orders, score.payments, score.orders) == (0, 0, 0, 0)
    assert tallies.lateness_quantile_ms(totals, 0.5) is None


def test_the_audit_finds_money_that_only_one_side_knows(world):
    gateway = world.gateways[PROVIDER]
    payment = gateway.open("LOST", 7_00, "USD")
    gateway.pay("LOST")
    payment.paid_at = to_datetime(world.began_at)
    names = dict.fromkeys(("id", "transaction_id", "reference"), "INVENTED")
    invented = insert(payments).values(
        **names, account=PROVIDER, amount=3_00, currency="CNY", source="callback", received_at=world.began_at
    )
    world.services.database.write(lambda tx: tx.execute(invented))

    with world.services.database.read() as tx:
        tx.now += MINUTE  # no callback can still be on its way
        assert world.scoreboard.audit(tx).unexplained == {"USD": 7_00, "CNY": 3_00}


def test_the_audit_finds_a_paid_order_that_the_shop_has_cancelled(world):
    assert world.shop.table.move(number := first_paid(world), "paid", "cancelled")

    assert audit(world).differing == [number]


def first_paid(world):
    with world.services.database.read() as tx:
        return tx.execute(select(func.min(orders.c.number)).where(orders.c.paid_at > 0)).scalar()


def test_the_audit_finds_stock_that_no_order_holds(world):
    def miscount(by):
        held = update(stock).where(stock.c.sku == "MUG").values(held=stock.c.held + by)
        world.services.database.write(lambda tx: tx.execute(held))

    miscount(1)
    assert audit(world).mismatches == ["MUG"]
    miscount(-1)
    assert audit(world).mismatches == []


def test_too_much_data_wears_a_world_out(world, monkeypatch):
    assert not world.is_worn_out()

    monkeypatch.setattr(worlds, "MOST_BYTES", 100_000)

    assert world.is_worn_out()


def open_page(database, url):
    password_hash = users.hash_password(PASSWORD)
    database.write(lambda tx: users.add(tx, TESTER, "Ada", Role.VIEWER, password_hash))
    page = Socket(url, signed_in_client(url, "Ada"), "/orders")
    page.next_frame()
    return page


def test_after_a_day_the_world_is_replaced_and_the_old_one_freed_though_a_page_was_open(tmp_path):
    port = free_port()
    host = Host(tmp_path, f"http://127.0.0.1:{port}", Options(history_days=1, pace=1))
    server = PromptServer(("127.0.0.1", port), host, spawn=Pool(), log=None)
    server.start()
    try:
        old = weakref.ref(host.site.world.services)
        host.reset_if_worn_out()
        assert host.site.world.services is old()
        host.site.app.extensions["socketio"].server.eio.ping_interval = 3600  # so waiting frees nothing
        page = open_page(old().database, f"http://127.0.0.1:{port}")

        host.site.world.began_at -= DAY
        host.reset_if_worn_out()
        page.until_ended()
        page.raw.shutdown()

        eventually(lambda: len(list(tmp_path.iterdir())) == 1)
        eventually(lambda: gc.collect() >= 0 and old() is None, every=0.5)
    finally:
        host.close()
        server.stop(timeout=0)


def test_a_second_demo_leaves_the_first_ones_folder_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    with scratch_folder() as first, scratch_folder() as second:
        assert set(tmp_path.iterdir()) == {first, second}
