"""Judged by what the database really holds: pg_dump's output, or the bytes of SQLite's files."""

import subprocess
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from tests.console.desks import Desk
from tests.support.browser import axe_violations
from tests.support.programs import require
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.bulk import starting
from webapp.bulk.jobs import Action
from webapp.bulk.pasted import Reading
from webapp.doctor import invariants

CUSTOMER = "Zebedee Quillfeather 王小明 <zq.plume@example.org> +1 (415) 555-0199"
BUYER = {
    "customer": CUSTOMER,
    "url": "https://shop.example/u/xk-profile",
    "metadata": {"ship": {"address": "9 Wombat Crescent"}, "gift": "For Auntie Ottoline"},
}
# The index holds some words backwards.
DETAILS = [
    "zebedee",
    "quillfeather",
    "小明",
    "zq.plume",
    "555-0199",
    "4155550199",
    "9910555514",
    "xk-profile",
]
DETAILS += ["wombat", "ottoline", "hospital", "divorce"]


def left_in(shop, database_url):
    if file := shop.database.file:
        stored = b"".join(path.read_bytes() for path in file.parent.glob(f"{file.name}*"))
    else:
        pg_dump = Path(require("initdb", "postgresql")).resolve().with_name("pg_dump")
        stored = subprocess.run([pg_dump, database_url], check=True, capture_output=True).stdout
    return [detail for detail in DETAILS if detail.encode() in stored.lower()]


def faults(shop):
    with shop.database.read() as tx:
        return [finding for finding in invariants.check(tx) if finding.remedy]


def test_nothing_of_a_customer_is_left_and_nothing_else_is_lost(shop, database_url, receiver):
    receiver.subscribe(shop)
    desk = Desk(shop)
    shop.place_many([shop.new_order(customer=f"Someone Else {n}") for n in range(100)])
    closed, paid = shop.place(**BUYER), shop.place(**BUYER | {"customer": CUSTOMER.replace("Zeb", "ZEB")})
    other = shop.place(customer="Bo Other")
    shop.place_many([shop.new_order(customer=f"Someone Else {n}") for n in range(100)])
    shop.act(closed, "close", reason="He is in hospital")
    shop.act(paid, "pay", reference="Transfer from Quillfeather")
    for number, note in (
        (paid, "Going through a divorce"),
        (other, "Same flat as 4155550199, 9 wombat crescent"),
    ):
        assert desk.use(("post", f"/order-actions/note?order={number}"), note=note)["ok"]
    job = starting.preview(shop.services, TESTER, Action.CLOSE, Reading([other, "Zebedee"]))
    starting.start(shop.services, "user:Ada", job, reason="Asked for by zq.plume@example.org")
    shop.until(other, status="closed")
    desk.read(f"/export/orders.csv?status=all&q={quote('Quillfeather')}")
    before, stats = [shop.order(number) for number in (closed, paid)], shop.stats()["orders"]
    assert len(left_in(shop, database_url)) >= len(DETAILS) - 1

    assert shop.ok("POST", "/customers/erase", {"customer": CUSTOMER}) == {
        "erased": [closed, paid],
        "skipped": [],
    }

    assert left_in(shop, database_url) == []
    for was in before:
        now = shop.order(was["number"])
        assert (now["customer"], now["url"], now["metadata"]) == (None, None, {})
        assert [now[it] for it in ("status", "amount", "received")] == [
            was[it] for it in ("status", "amount", "received")
        ]
        assert [it["type"] for it in now["timeline"]] == [it["type"] for it in was["timeline"]] + [
            "order.erased"
        ]
        assert [it["number"] for it in shop.orders(q=was["number"])][:1] == [was["number"]]
        assert "erased by" in desk.read(f"/orders/{was['number']}")
    assert shop.orders(q="Quillfeather") == [] and len(shop.orders(q="Bo Other")) == 1
    assert "Same flat as [erased]" in desk.read(f"/orders/{other}")
    assert "Asked for by [erased]" in desk.read("/admin/audit") and desk.read(f"/bulk/{job}")
    assert shop.stats()["orders"] == stats and faults(shop) == []
    assert shop.ok("POST", "/orders", shop.new_order(number=closed, **BUYER))["customer"] is None
    eventually(lambda: sum(event["type"] == "order.erased" for event in receiver.accepted()) == 2)


def test_an_admin_erases_from_the_orders_page_and_is_told_what_had_to_wait(open_shop, visit):
    shop = open_shop()
    free, payable, held = shop.place(**BUYER), shop.place_with_attempt(**BUYER), shop.place(**BUYER)
    shop.act(held, "pay", reference="bank")
    shop.act(held, "hold")
    assert [shop.act(number, "erase", 409)["code"] for number in (payable, held)] == ["in_use"] * 2
    assert shop.as_role("lead").act(free, "erase", 403)
    page = visit(shop, f"/orders/{free}")
    dialog = page.get_by_role("dialog")

    page.get_by_role("button", name="Erase the buyer's details").click()
    dialog.get_by_role("radio", name="Every order of this customer").check()
    assert axe_violations(page) == {}
    dialog.get_by_role("button", name="Erase").click()

    expect(dialog.get_by_role("link")).to_have_text([payable, held])
    expect(page.locator("#order-details")).not_to_contain_text("Zebedee")
    assert [shop.order(number)["customer"] for number in (free, payable, held)] == [None, CUSTOMER, CUSTOMER]
