"""Rows as they really come: late, out of order, several to an order, and from a database that fails."""

from datetime import UTC, datetime, timedelta

import pytest
from gevent.event import Event
from sqlalchemy import update

from tests.console.desks import Desk
from tests.shop.trials import exported, follow, shows, until_exported
from tests.support.api import moment
from tests.support.shop_tables import CANCELLED, PAID, UNPAID, local, ready_query
from tests.support.shops import new_gateway
from tests.support.waiting import eventually
from webapp.clock import DAY
from webapp.shop import connections, progress
from webapp.shop.table import ShopTable, TableError
from webapp.store.tables.following import followed_orders
from webapp.workers import follower

BY_TIME = """
-- 50% of it; what's :new?
SELECT create_time AS position, order_no AS number, total AS amount, 'CNY' AS currency, /* :a; ? */
       CASE status WHEN 0 THEN 'unpaid' ELSE 'paid' END AS state, create_time AS created_at,
       '100% :sure; %s ?' AS customer
FROM orders WHERE order_no NOT LIKE 'test%' -- the end
; -- really
"""


@pytest.fixture
def small_pages(monkeypatch):
    for name in ("NEW_ROWS", "UNPAID_ROWS", "STRETCH_ROWS", "GONE_ROWS"):
        monkeypatch.setattr(follower, name, 4)


def numbers(shop):
    return {order["number"] for order in shop.orders()}


def test_rows_that_commit_late_or_share_a_position_are_all_followed(open_shop, shop_table, small_pages):
    same = local(minutes=20)
    for n in range(9):
        shop_table.add(f"old-{n}", at=local(days=5, minutes=n))
        shop_table.add(f"same-{n}", at=same)
    shop_table.add("test-1")
    shop = follow(open_shop, shop_table, query=BY_TIME)
    shop_table.add("first")
    assert shows(shop, "first")["customer"] == "100% :sure; %s ?"

    late = {"equal": same, "seconds": local(seconds=3), "minutes": local(minutes=7), "hours": local(hours=5)}
    for number, at in late.items():
        shop_table.add(number, at=at)
    shop_table.set("same-8", status=PAID)

    eventually(lambda: numbers(shop) == {"first", *late, *(f"same-{n}" for n in range(9))}, every=0.2)
    shop.until("same-8", status="paid")


def test_a_joined_order_gets_each_attempt_even_if_its_id_commits_out_of_order(open_shop, shop_table):
    shop = follow(open_shop, shop_table, query=ready_query("Several attempts to an order"))
    slow = shop_table.connect()
    if shop_table.kind != "sqlite":  # which has one writer at a time
        shop_table.run("BEGIN", on=slow)
        shop_table.add("slow", id=5, on=slow)
    id = shop_table.add("joined")
    assert shows(shop, "joined")["payments"] == []
    shop_table.add("slow", id=5) if shop_table.kind == "sqlite" else shop_table.run("COMMIT", on=slow)
    slow.close()
    for n in (1, 2, 3):
        shop.gateway.open(f"try-{n}", 1999, "CNY")
        shop_table.run("INSERT INTO payments VALUES (?, ?, 'wechat', ?)", n, id, f"try-{n}")
    shop.gateway.pay("try-2")

    eventually(lambda: len(shop.until("joined", status="paid", received=1999)["payments"]) == 3)
    shows(shop, "slow", status="pending")


def test_each_change_of_a_row_becomes_its_fact(open_shop, shop_file):
    for number in ("cheaper", "reinstated", "mended", "deleted", "paid-first"):
        shop_file.add(number, via="wechat", at=local(hours=number == "deleted"))
    shop_file.set("mended", total="1.999")
    shop_file.set("reinstated", status=CANCELLED)
    shop_file.set("paid-first", status=PAID)
    shop = follow(open_shop, shop_file)
    desk = Desk(shop)
    extended = shows(shop, "cheaper") and shop.act("cheaper", "extend", seconds=600)["deadline"]
    shop.until("reinstated", status="closed")
    wrong = {"mended": "amount '1.999' has too many decimals: CNY has 2."}
    until_exported(desk, {"Overdue and still open": {"deleted": "19.99"}, "Rows that cannot be used": wrong})

    shop_file.set("cheaper", total="15")
    shop_file.set("reinstated", status=PAID)
    shop_file.set("mended", total="1.99")
    shop_file.run("DELETE FROM orders WHERE order_no = 'deleted'")

    shop.until("cheaper", amount=1500, deadline=extended)
    shop.until("reinstated", status="paid", received=1999)
    shows(shop, "mended", amount=199)
    until_exported(desk, {"No longer in the query": {"deleted": "19.99"}})
    shop.gateway.open("paid-first", 1999, "CNY")
    shop.gateway.pay("paid-first")
    eventually(lambda: shop.act("paid-first", "requery")["payments"][0]["state"] == "paid")
    assert shop.until("paid-first", received=1999, stuck=[])["transactions"][0]["provider"] == "wechat"


def test_money_that_came_after_the_table_said_paid_may_be_a_second_payment(open_shop, shop_file):
    gateway = new_gateway()
    for number in ("card", "cash-then-card"):
        gateway.open(number, 1999, "CNY")
        shop_file.add(number, via="wechat", status=PAID)
    gateway.pay("card")
    shop = follow(open_shop, shop_file, gateway)
    until_exported(Desk(shop), {"Paid in the shop only": {"cash-then-card": "19.99"}})

    gateway.pay("cash-then-card")

    assert shop.act("cash-then-card", "requery")["stuck"] == ["unclear_payment"]
    shop.act("cash-then-card", "clarify", separate=True)
    shop.until("cash-then-card", received=3998, stuck=["overpaid"])
    assert shop.until("card", received=1999, stuck=[])["transactions"][0]["provider"] == "wechat"


def test_a_payment_last_seen_open_before_the_table_said_paid_is_the_same_money(open_shop, shop_file):
    gateway, answering = new_gateway(), Event()
    gateway.open("card", 1999, "CNY")
    shop_file.add("card", via="wechat")
    shop = follow(open_shop, shop_file, gateway)
    eventually(lambda: shows(shop, "card")["payments"][0]["state"] == "open")
    gateway.before = lambda path, reference: answering.wait()

    gateway.pay("card")
    shop_file.set("card", status=PAID)
    shop.until("card", status="paid")
    answering.set()

    eventually(lambda: shop.order("card")["payments"][0]["state"] == "paid")
    assert (shop.order("card")["received"], shop.events("card", "order.stuck")) == (1999, [])


def test_an_order_that_has_left_the_query_is_still_followed_beyond_the_look_back(
    open_shop, shop_file, small_pages
):
    gateway, left = new_gateway(), ["card", "unpaid", "cancelled", "away", "transfer"]
    for number in left:
        gateway.open(number, 1999, "CNY")
        shop_file.add(number, via="wechat", at=local(days=2))
    shop_file.add("later", status=PAID, at=local(days=2, minutes=-1))
    query = shop_file.settings()["query"] + " WHERE status <> 7"
    shop = follow(open_shop, shop_file, gateway, query=query)
    desk = Desk(shop)
    shows(shop, "later")
    shop_file.run("UPDATE orders SET status = 7 WHERE status = ?", UNPAID)
    eventually(lambda: len(exported(desk).get("No longer in the query", ())) == len(left), every=0.2)
    four_days_pass = update(followed_orders).values(created_at=followed_orders.c.created_at - 4 * DAY)
    shop.database.write(lambda tx: tx.execute(four_days_pass))
    shop.stop()
    shop = follow(open_shop, shop_file, gateway, query=query)

    assert gateway.pay("card")
    for number, status in {"unpaid": UNPAID, "cancelled": CANCELLED, "transfer": PAID}.items():
        shop_file.set(number, status=status)

    for number, status in {"card": "paid", "cancelled": "closed", "transfer": "paid"}.items():
        shop.until(number, status=status)
    assert [moment(shop.order(n)["deadline"]) < datetime.now(UTC) for n in ("unpaid", "away")] == [
        True,
        False,
    ]


def test_no_deadline_is_early_when_the_clocks_change(open_shop, shop_file):
    wall_clocks = {
        "before": ("2026-10-25 01:50:00", "2026-10-24 23:50"),
        "repeated": ("2026-10-25 02:50:00", "2026-10-25 01:50"),
        "after": ("2026-10-25 03:10:00", "2026-10-25 02:10"),
        "spring": ("2026-03-29 01:50:00", "2026-03-29 00:50"),
    }
    for number, (wall, _) in wall_clocks.items():
        shop_file.add(number, at=wall)
    query = BY_TIME.replace("test%", "none")
    shop = follow(open_shop, shop_file, query=query, timezone="Europe/Berlin", look_back_days=3650)
    shows(shop, "after")
    shop_file.add("second-pass", at="2026-10-25 02:05:00")  # its position is behind those already read

    for number, (_, utc) in (wall_clocks | {"second-pass": (None, "2026-10-25 01:05")}).items():
        due = datetime.fromisoformat(utc).replace(tzinfo=UTC) + timedelta(minutes=30)
        assert moment(shows(shop, number)["deadline"]) == due, number


def test_one_instance_follows_and_another_goes_on_after_it(open_shop, postgres, shop_file):
    ours, gateway = postgres.new_database(), new_gateway()
    first = follow(open_shop, shop_file, gateway, ours)
    shop_file.add("one")
    shows(first, "one")
    second = follow(open_shop, shop_file, gateway, ours)
    shop_file.add("two")
    shows(second, "two")
    with second.database.read() as tx:
        assert progress.current(tx).runner == first.services.instance_id

    first.stop()
    shop_file.set("one", status=PAID)
    shop_file.add("three")

    shows(second, "three")
    second.until("one", status="paid")
    assert [len(second.events(number, "order.created")) for number in ("one", "two", "three")] == [1, 1, 1]


def test_a_locked_file_stops_nothing_else_and_the_console_says_how_stale_it_is(
    open_shop, shop_file, monkeypatch
):
    monkeypatch.setattr(progress, "STALE_AFTER", 1_000_000)
    monkeypatch.setattr(connections, "TIMEOUT_SECONDS", 120)  # a blocked loop would outlast the test
    shop_file.add("one")
    shop = follow(open_shop, shop_file)
    desk = Desk(shop)
    shows(shop, "one")
    shop_file.run("BEGIN EXCLUSIVE")

    eventually(lambda: "Last read:" in desk.read("/orders"), every=0.2)
    shop_file.run("COMMIT")
    shop_file.run("ALTER TABLE orders RENAME TO away")
    eventually(lambda: "no such table: orders" in desk.read("/stuck"), every=0.2)
    assert "Everything is running" not in desk.read("/")
    shop_file.run("ALTER TABLE away RENAME TO orders")
    shop_file.add("two")

    shows(shop, "two")
    eventually(lambda: "is not being read" not in desk.read("/"), every=0.2)


def test_a_query_can_neither_write_nor_run_on(shop_table, monkeypatch):
    monkeypatch.setattr(connections, "TIMEOUT_SECONDS", 1)
    shop_table.add("one")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999)"
    table = ShopTable(
        shop_table.url, f"{endless} SELECT sum(a.i + b.i + c.i + d.i) AS position FROM n a, n b, n c, n d"
    )
    with pytest.raises(TableError, match=r"too long|statement timeout|max_statement_time|no answer"):
        table.after(None, 1)

    connection = connections.CONNECTIONS[shop_table.kind](table.url)
    with pytest.raises(connections.DRIVER_ERRORS, match=r"(?i)read.?only"):
        connection.run("DELETE FROM orders", ())
    connection.close()
    assert shop_table.status("one") == UNPAID
