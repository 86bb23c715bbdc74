"""The runway, the money above it and the wall, judged against the orders that each test placed."""

import re
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

import pytest
from alembic import command
from gevent.event import Event
from playwright.sync_api import expect
from sqlalchemy import select, text, update

from tests.console import scenes
from tests.console.desks import Desk
from tests.console.test_cost import meter, place
from tests.support.browser import axe_violations
from tests.support.waiting import eventually
from webapp.clock import DAY, HOUR, MINUTE, from_datetime, host_now, rfc3339
from webapp.console import overview
from webapp.console.runway import Runway
from webapp.orders import tallies
from webapp.queries import ended, falling_due
from webapp.queries.sums import Sums
from webapp.store.database import Database
from webapp.store.migrate import alembic_config, migrate
from webapp.store.tables.sessions import sessions


def tiles(desk, path="/"):
    found = re.findall(r'id="money-(\w+)">\s*<p.*?</p>(.*?)</div>', desk.read(path), re.DOTALL)
    return {name: " ".join(re.sub(r"<[^>]+>", " ", html).split()) for name, html in found}


def add_ended(shop, at, account, **orders):
    counts = Counter()
    for outcome, count in orders.items():
        counts.update({f"ended:{outcome}:{account}:USD:{part}": count for part in ("count", "units")})
    shop.database.write(lambda tx: tallies.append(tx, counts, at))


def test_the_money_is_that_of_the_orders_and_a_bar_opens_its_own(shop, monkeypatch):
    monkeypatch.setattr(overview, "_midnight", lambda now: now - HOUR)
    desk = Desk(shop)
    sale = rfc3339(shop.services.now() + 20 * MINUTE)
    at_gateway = [shop.place_with_attempt(amount=700, deadline=sale) for _ in range(2)]
    elsewhere = shop.place(amount=50, deadline=sale)
    shop.place(amount=300, currency="JPY", timeout_seconds=280)
    shop.place(amount=99_999, timeout_seconds=3600)
    shop.act(shop.place(amount=11), "close")
    lost = [shop.place(amount=amount, timeout_seconds=0.01) for amount in (2_000_000_005, 40)]
    shop.gateway.open("R1", 900, "EUR")
    shop.gateway.pay("R1")
    shop.place(number="R1", amount=900, currency="EUR", timeout_seconds=0.01, payment={"provider": "gw"})
    scenes.paid(shop, 60, timeout_seconds=3600)
    for number, status in (*((each, "closed") for each in lost), ("R1", "paid")):
        shop.until(number, status=status)
    assert tiles(desk)["lost"] == "$20,000,000.45 2 orders"

    shop.act(lost[1], "reopen", timeout_seconds=3600)

    wanted = {
        "soon": "¥300 1 order",
        "ahead": "$14.50 ¥300 4 orders",
        "lost": "$20,000,000.05 1 order",
        "rescued": "€9.00 1 order",
        "person": "$0.60 1 case",
    }
    assert tiles(desk) == tiles(desk, "/wall") == wanted
    links = re.findall(r'<a tabindex="-1" href="([^"]+)"', desk.read("/"))
    assert [desk.every_order(links[0]), desk.every_order(links[-1])] == [at_gateway, [elsewhere]]
    assert all(
        number in desk.read(desk.press(links[0], "Extend these orders")["go"]) for number in at_gateway
    )

    monkeypatch.setattr(falling_due, "SLICE", 1)
    may_count_on = Event()  # or the count might end while the page is still being drawn
    monkeypatch.setattr("webapp.console.due_counts.let_others_run", may_count_on.wait)
    assert "still counting" in tiles(desk)["ahead"]
    may_count_on.set()
    eventually(lambda: tiles(desk) == wanted)


def test_a_page_costs_the_same_with_five_times_the_orders_due(open_shop, monkeypatch):
    monkeypatch.setattr(falling_due, "SLICE", 50)
    monkeypatch.setattr("webapp.console.due_counts.DueCounts._finish", lambda *_: None)
    shop = open_shop()
    cost, sale = meter(shop), rfc3339(shop.services.now() + 20 * MINUTE)
    place(shop, 200, deadline=sale)
    few = cost("/wall")
    place(shop, 800, deadline=sale)

    assert cost("/wall") < few * 1.3 + 5


@pytest.mark.parametrize(
    ("zone", "now", "midnight"),
    [
        ("Asia/Kathmandu", "2027-01-02T20:00", "2027-01-02T18:15"),
        ("America/New_York", "2027-11-08T04:30", "2027-11-07T04:00"),  # a day of 25 hours
    ],
)
def test_today_is_the_viewers_day(open_shop, zone, now, midnight):
    shop = open_shop()
    shop.workers.stop()
    now, midnight = (from_datetime(datetime.fromisoformat(at).replace(tzinfo=UTC)) for at in (now, midnight))
    for at, count in ((midnight - 1, 1), (midnight, 10), (midnight + 50 * MINUTE, 100), (now, 1000)):
        add_ended(shop, at, "gw", lost=count)

    def lost():
        with shop.app.test_request_context(headers={"Cookie": f"zone={zone}"}), shop.database.read() as tx:
            tx.now = now
            return ended.read(tx, overview._midnight(now), now).today["lost"].orders

    assert lost() == 1110
    shop.database.write(tallies.fold)
    assert lost() == 1110


def test_a_checkout_whose_share_paid_collapses_is_not_green(open_shop, monkeypatch):
    scenes.as_if_set_up(monkeypatch)
    shop = open_shop()
    shop.place()
    desk, now = Desk(shop, role="agent"), shop.services.now()
    add_ended(shop, now - 3 * HOUR, "gw", paid=80, lost=20)
    add_ended(shop, now, "gw", paid=2, lost=5, cancelled=3)
    assert "Nobody needs to act" in desk.read("/") and "20% paid" in desk.read("/")

    add_ended(shop, now, "gw", lost=10)

    page = desk.read("/")
    assert "10% of its orders are paid, against 80% before" in page and "Nobody needs to act" not in page


def test_orders_that_the_first_release_ended_today_are_counted(database_url):
    now = host_now()
    stored = f"""
        INSERT INTO orders (id, number, status, amount, currency, version, created_at, deadline, closed_at,
            paid_at, close_source, confirm_after, has_records, fingerprint, items)
        VALUES (1, 'A', 'closed', 5, 'USD', 1, 1, 1, {now}, NULL, 'sweep', 1, false, '', '[]'),
            (2, 'B', 'closed', 6, 'USD', 1, 1, 1, {now}, NULL, 'staff', 1, false, '', '[]'),
            (3, 'C', 'closed', 7, 'USD', 1, 1, 1, {now - 3 * DAY}, NULL, 'sweep', 1, false, '', '[]'),
            (4, 'D', 'paid', 8, 'EUR', 1, 1, 1, NULL, {now}, NULL, 1, false, '', '[]'),
            (5, 'E', 'paid', 9, 'EUR', 1, 1, 1, NULL, {now}, NULL, 1, false, '', '[]')
    """
    paid = """
        INSERT INTO events (order_id, type, at, actor, by_staff, details) VALUES
            (4, 'order.paid', 1, 'x', false, '{"rescued": true}'),
            (5, 'order.paid', 1, 'x', false, '{"rescued": false}')
    """
    with closing(Database(database_url)) as database:
        database.write(lambda tx: command.upgrade(alembic_config(tx), "0001"), seconds=None)
        database.write(lambda tx: [tx.execute(text(each)) for each in (stored, paid)])
        migrate(database)
        with database.read() as tx:
            today = ended.read(tx, now - HOUR, now).today

    assert {outcome: sums.by_currency() for outcome, sums in today.items()} == {
        "lost": [(5, "USD")],
        "cancelled": [(6, "USD")],
        "rescued": [(8, "EUR")],
        "paid": [(9, "EUR")],
    }


def test_a_wall_keeps_only_a_viewer_signed_in(open_shop):
    shop = open_shop()
    desks, soon = [Desk(shop, "Wall", "viewer"), Desk(shop, "Ada", "agent")], shop.services.now() + HOUR
    shop.database.write(lambda tx: tx.execute(update(sessions).values(expires_at=soon)))

    assert ["use a viewer's account" in desk.read("/wall") for desk in desks] == [False, True]

    with shop.database.read() as tx:
        viewers, agents = tx.execute(select(sessions.c.expires_at).order_by(sessions.c.user_id)).scalars()
    assert viewers > soon + 6 * DAY and agents == soon


def test_a_wall_follows_the_orders_names_no_buyer_and_says_when_it_is_stale(visit, open_shop):
    shop = open_shop()
    page = visit(shop, "/wall", "viewer", viewport={"width": 1920, "height": 1080})
    shop.place_with_attempt(number="SECRET-1", customer="Mei Lin", amount=4990, timeout_seconds=900)

    expect(page.locator("#lane-gw .value")).to_have_text("$49.90")
    expect(page.get_by_role("row", name="gw Due from")).to_contain_text("$49.90")
    assert not re.search("SECRET|Mei Lin", page.content())
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
    assert axe_violations(page) == {}
    bar = page.locator("#lane-gw rect.is-due")
    first = bar.bounding_box()["x"]
    eventually(lambda: bar.bounding_box()["x"] < first)
    page.emulate_media(reduced_motion="reduce")
    expect(page.locator("#runway")).to_have_css("--minutes", "0.5")

    visit.tolerated.append("WebSocket")
    shop.stop()

    expect(page.get_by_role("alert")).to_contain_text("This screen is out of date")
    expect(page.locator("#verdict")).to_be_hidden()


# The counts and values that are in sight, each with whether it is whole on its side of the line.
TEXTS_AT_THE_LINE = """() => [...document.querySelectorAll("#lane-gw text")]
  .filter((text) => text.getBoundingClientRect().width)
  .map((text) => {
    const [box, side] = [text, text.closest(".side")].map((each) => each.getBoundingClientRect());
    return [text.textContent, box.left >= side.left && box.right <= side.right - 2];
  })"""


def test_the_line_of_now_cuts_through_no_count(visit, open_shop, monkeypatch):
    def runway(now, due, lately, accounts):
        drawn = Runway(now, due, lately, accounts)
        for kind, orders in (("due", 128), ("closed", 417)):
            (sums := Sums()).add("USD", orders, 100)
            drawn.lanes[0].put(drawn.origin, kind, sums)
        return drawn

    monkeypatch.setattr(overview, "Runway", runway)
    page = visit(open_shop(), "/", reduced_motion="reduce")  # this minute's bars are then astride the line

    for width in (1440, 390):
        page.set_viewport_size({"width": width, "height": 900})
        eventually(
            lambda: {("128", True), ("417", True)} <= set(map(tuple, page.evaluate(TEXTS_AT_THE_LINE)))
        )
