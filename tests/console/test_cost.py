"""What a page or an export costs, in the steps that SQLite takes for it: a count that no clock disturbs."""

import csv
import io
import re
from contextlib import closing
from functools import partial

import pytest
from alembic import command
from flask import has_request_context
from sqlalchemy import event, select, text, update

from tests.console.desks import Desk
from tests.support import lopsided
from tests.support.waiting import eventually
from webapp.access import keys, users
from webapp.access.roles import Role
from webapp.clock import DAY
from webapp.console import exports, formats, frozen_list, health
from webapp.orders.book import Book
from webapp.orders.reasons import Reason
from webapp.payments import unmatched
from webapp.queries import listing, payment_listing, pending_work, queue, stats
from webapp.queries.filtering import Facts
from webapp.store.database import Database
from webapp.store.migrate import alembic_config, migrate
from webapp.store.tables.operations import tally_log
from webapp.store.tables.orders import cases, orders, payments


def meter(shop):
    """Return a function that gives the hundreds of steps that one GET takes."""
    desk, steps = Desk(shop), []

    def count_for_requests(connection, *_):
        connection.set_progress_handler(partial(steps.append, 1) if has_request_context() else None, 100)

    event.listen(shop.database._reader, "checkout", count_for_requests)

    def folded():
        with shop.database.read() as tx:
            return not tx.execute(select(tally_log)).first()

    def cost(path):
        eventually(folded)
        steps.clear()
        answer = desk.client.get(shop.url + path, headers={"Authorization": f"Bearer {shop.key}"})
        assert answer.status_code == 200, path
        return len(steps)

    return cost


def place(shop, count, **fields):
    batches = [
        [shop.new_order(**fields) for _ in range(min(count - at, 1000))] for at in range(0, count, 1000)
    ]
    return lopsided.ids_of(shop.database, [number for each in batches for number in shop.place_many(each)])


def test_no_page_costs_more_with_ten_times_the_cases(open_shop, monkeypatch):
    monkeypatch.setattr(health, "MOST_CASES_READ", 20)
    monkeypatch.setattr(listing, "FEW_STUCK", 100)
    monkeypatch.setattr(health, "_judge", lambda name, *_: health.CallHealth(name, 0, 9, True, "refused"))
    shop = open_shop()
    cost, ids = meter(shop), place(shop, 2200, timeout_seconds=7200)
    lopsided.open_cases(shop.database, ids[:3], Reason.OVERPAID)
    shop.database.write(lambda tx: tx.execute(update(cases).values(owner="Ada")))
    paths = [
        *(
            "/",
            "/wall",
            "/stock",
            "/metrics",
            "/api/v1/stats",
            "/api/v1/cases",
            "/stuck",
            "/stuck?currency=usd",
        ),
        *("/stuck?reason=overpaid", "/stuck?owner=Ada", "/stuck?unowned=true", "/stuck?provider=gw"),
        *("/stuck?currency=usd&cursor=1990_100", "/orders?stuck=true"),
    ]

    def costs(more):
        lopsided.open_cases(shop.database, more)
        lopsided.open_cases(shop.database, more, Reason.PROVIDER_UNREACHABLE, "gw: refused")
        lopsided.open_cases(shop.database, more, Reason.SHOP_UNREACHABLE)
        return {path: cost(path) for path in paths}

    few, many = costs(ids[:220]), costs(ids[220:])

    assert {path: (few[path], many[path]) for path in paths if many[path] > few[path] * 1.3 + 10} == {}
    assert Desk(shop, "Bo").read("/stock").count("2,200 orders are kept open") == 2
    assert (shop.stats()["stuck"], shop.stats()["open_cases"]) == (2200, 6603)


def test_stuck_orders_are_listed_alike_wherever_they_lie(shop, monkeypatch):
    monkeypatch.setattr(listing, "FEW_STUCK", 5)
    numbers = [shop.place(timeout_seconds=3600 + n) for n in range(20)]
    stuck = [numbers[n] for n in (0, 1, 3, 4, 12, 13, 17, 19)]
    lopsided.open_cases(shop.database, lopsided.ids_of(shop.database, stuck))

    def listed(cursor=None):
        with shop.database.read() as tx:
            page = listing.page(tx, listing.Filter(["pending", "closing"], stuck=True), 2, cursor)
        return [order.number for order in page.orders] + (
            listed(page.next_cursor) if page.next_cursor else []
        )

    assert listed() == stuck


def test_dismissed_money_costs_nothing_when_unmatched_money_is_looked_for(tmp_path):
    def dismissed(n, now):
        ids = dict.fromkeys(("id", "transaction_id", "reference"), f"old-{n}")
        return ids | {
            "amount": 1,
            "currency": "USD",
            "source": "callback",
            "received_at": now,
            "dismissed_at": now,
        }

    def cost(tx):
        steps = []
        tx.connection.connection.set_progress_handler(partial(steps.append, 1), 100)
        assert not pending_work.look(tx).money_to_match
        assert not unmatched.lock_by_transaction(Book(tx, lopsided.ACTOR), ["new"])
        assert not payment_listing.unmatched(tx, "", Facts(), 10)
        return len(steps)

    with closing(Database(f"sqlite:///{tmp_path}/store.db")) as database:
        migrate(database)
        lopsided.add(database, payments, 2000, dismissed)
        assert database.write(cost) < 10


def test_cases_stored_by_the_first_release_are_counted(database_url):
    order = """
        INSERT INTO orders (id, number, status, amount, currency, version, created_at, deadline,
            confirm_after, has_records, fingerprint, items)
        VALUES (1, 'A', 'pending', 5, 'USD', 1, 1, 1, 1, true, '', '[]')
    """
    stored = """
        INSERT INTO cases (order_id, reason, amount, currency, detail, opened_at, ended_at) VALUES
            (1, 'provider_unreachable', 5, 'USD', 'gw: HTTP 500: no', 1, NULL),
            (1, 'amount_mismatch', 2, 'USD', 'a: b', 1, NULL), (1, 'overpaid', 9, 'USD', NULL, 1, 2),
            (NULL, 'unmatched_payment', 5000000000000000001, 'JPY', NULL, 1, NULL),
            (NULL, 'unmatched_payment', 5000000000000000002, 'JPY', NULL, 1, NULL)
    """
    with closing(Database(database_url)) as database:
        database.write(lambda tx: command.upgrade(alembic_config(tx), "0001"), seconds=None)
        database.write(lambda tx: [tx.execute(text(each)) for each in (order, stored)])
        migrate(database)
        with database.read() as tx:
            assert queue.at_risk(tx) == [
                ("amount_mismatch", "USD", 1, 2),
                ("provider_unreachable", "USD", 1, 5),
                ("unmatched_payment", "JPY", 2, 10**19 + 3),
            ]
            assert (stats.read(tx).stuck, queue.open_count(tx, queue.Filter(providers=["gw"]))) == (1, 1)


def test_ten_times_the_rows_cost_each_export_ten_times_as_much(open_shop, monkeypatch):
    monkeypatch.setattr(frozen_list, "STRIDE", 20)
    shop = open_shop()
    cost = meter(shop)
    shop.set_stock("tea", 2000)
    names = ("orders.csv", "orders.csv?stuck=true&status=open", "orders.csv?sku=tea", "stock.csv")
    names += ("stuck.csv", "stuck.csv?currency=USD", "audit.csv")

    def costs(more):
        lopsided.open_cases(shop.database, place(shop, more, items=[{"sku": "tea", "quantity": 1}]))
        lopsided.add_skus(shop.database, more, prefix=str(more))
        lopsided.add_audit_rows(shop.database, more)
        return {name: cost(f"/export/{name}") for name in names}

    few, many = costs(200), costs(1800)

    assert {name: (few[name], many[name]) for name in names if many[name] > few[name] * 13} == {}
    place(shop, 1)
    desk = Desk(shop, "Bo")
    assert [desk.read(f"/export/{name}").count("\n") - 1 for name in names[:3]] == [2001, 2000, 2000]


@pytest.mark.parametrize("name", ["orders.csv", "stuck.csv"])
def test_an_export_gives_each_row_once_while_its_list_is_reordered(shop, monkeypatch, name):
    monkeypatch.setattr(exports, "PAGE", 2)
    monkeypatch.setattr(frozen_list, "STRIDE", 2)
    numbers = [shop.place(timeout_seconds=3600 + n) for n in range(7)]
    ids = lopsided.ids_of(shop.database, numbers)
    lopsided.open_cases(shop.database, ids, currencies=["USD"])
    moves = iter(enumerate([ids[0], ids[6], ids[1], ids[5], ids[2], ids[4]]))

    def move_one(tx):
        """By turns, a row that was passed goes to the end, and one that is to come goes to the start."""
        turn, id = next(moves, (0, 0))
        step = -1 if turn % 2 else 1
        tx.execute(update(orders).where(orders.c.id == id).values(deadline=orders.c.deadline + step * DAY))
        tx.execute(update(cases).where(cases.c.order_id == id).values(amount=cases.c.amount - step))

    for module in ("frozen_list", "csv_file"):
        monkeypatch.setattr(f"webapp.console.{module}.let_others_run", lambda: shop.database.write(move_one))

    exported = Desk(shop).read(f"/export/{name}")

    assert [row[0] for row in csv.reader(io.StringIO(exported))][1:] == numbers
    assert next(moves, None) is None


def test_long_tables_come_a_page_at_a_time(open_shop, monkeypatch):
    monkeypatch.setattr(formats, "SECTION_ROWS", 2)
    shop = open_shop()
    desk = Desk(shop, "row-0")
    shop.place(number="A", amount=100, items=[{"sku": f"row-{n}", "quantity": 1} for n in range(5)])
    shop.place(number="B", amount=100)
    for n in range(5):
        shop.act("B", "pay", 202, reference=f"row-{n}", amount=1 + n)
        shop.database.write(partial(keys.add, actor=lopsided.ACTOR, name=f"row-{n}", role=Role.VIEWER))
    for n in range(1, 5):
        shop.database.write(lambda tx, n=n: users.add(tx, lopsided.ACTOR, f"row-{n}", Role.AGENT, "hash"))

    def pages(path, query=""):
        page = desk.read(path + query)
        following = re.search(r'href="(\?[^"#]+)#[^"]+" rel="next"', page)
        rows = re.findall(r">row-(\d)<", "".join(re.findall(r"<tbody.*?</tbody>", page, re.DOTALL)))
        return [rows, *(pages(path, following[1]) if following else [])]

    for path in ("/orders/A", "/orders/B", "/admin/people", "/admin/keys"):
        found = pages(path)
        assert ("".join(map("".join, found)), max(map(len, found))) == ("01234", 2), path


def test_a_long_order_is_a_small_page_that_leads_to_all_the_rest(shop):
    desk, numbers = Desk(shop), [shop.place(), shop.place()]
    longest, long = lopsided.ids_of(shop.database, numbers)
    lopsided.lengthen(shop.database, long, 70, 2)
    lopsided.add_notes(shop.database, long, 70)
    lopsided.lengthen(shop.database, longest, 500, 20)

    def every(pattern, section, query=""):
        page = desk.read(f"/orders/{numbers[1]}{query}")
        following = re.search(rf'href="(\?[^"#]+)#order-{section}" rel="next"', page)
        return re.findall(pattern, page) + (every(pattern, section, following[1]) if following else [])

    assert len(desk.read(f"/orders/{numbers[0]}")) < 70_000
    for found in every(r'id="((?:event|note)-\d+)', "timeline"), every(r'id="delivery-(\d+)', "details"):
        assert len(found) == len(set(found)) == 140
