import csv
import io
from decimal import Decimal
from zoneinfo import ZoneInfo

from playwright.sync_api import expect
from pytest import approx

from tests.console.desks import Desk
from tests.console.test_every_page import PHONE
from tests.reports import histories
from tests.reports.histories import AUTUMN
from tests.support.browser import axe_violations
from webapp.clock import HOUR
from webapp.console.reports import FILES, HEADINGS
from webapp.reports import adding

AUTUMN_DAYS = "from=2025-09-20&to=2025-12-15"
# For each row of each table: its bar's width, and the figure next to the bar.
BARS_AND_FIGURES = """(tables) => tables.map((table) => [...table.rows].map((row) => [
  parseFloat(row.querySelector("rect").getAttribute("width")),
  Number(row.cells[1].firstChild.data.replace(/\\D/g, "")),
]))"""


def test_files_have_the_viewers_days_and_wait_for_the_count(counted_by_hand, open_shop, monkeypatch):
    shop = open_shop()
    lives, desk = histories.live(shop, 40), Desk(shop, role="viewer")
    desk.client.cookies.set("zone", "America/New_York")

    def rows(part, query):
        return list(csv.reader(io.StringIO(desk.read(f"/export/report-{part}.csv?{query}"))))[1:]

    long_day = histories.expected(
        lives, [], AUTUMN - 2 * HOUR, AUTUMN + 23 * HOUR, ZoneInfo("America/New_York")
    )
    found = rows("days", "from=2025-11-02&to=2025-11-02")
    assert found and [(day.strip(), code, Decimal(amount)) for day, code, _, amount in found] == [
        (
            "2025-11-02",
            it["currency"],
            Decimal(it["timed_out_amount"]) / {"USD": 100, "JPY": 1}[it["currency"]],
        )
        for it in long_day["days"]
    ]
    assert "'=MUG" in {row[0] for row in rows("skus", AUTUMN_DAYS)}
    assert all(HEADINGS.keys() >= row.__annotations__.keys() for row in FILES.values())
    assert "Swap them" in desk.read("/reports?from=2025-11-02&to=2025-10-01")

    monkeypatch.setattr(adding, "MOST_UNCOUNTED", 5)
    assert "still being counted" in desk.read("/reports")
    assert "still being counted" in desk.client.get(f"{shop.url}/export/report-days.csv").text


def test_the_page_is_accessible_and_fits_empty_and_full(counted_by_hand, visit, open_shop):
    shop = open_shop()
    pages = [visit(shop, "/reports"), visit(shop, "/reports", **PHONE)]

    def inspect(page):
        assert axe_violations(page) == {}
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    expect(pages[0].get_by_text("No order was created in this time")).to_be_visible()
    for page in pages:
        inspect(page)
    lives = histories.live(shop, 60)
    shop.act(next(it for it in lives if it.fate == "paid").number, "hold", reason="Checking")
    for page in pages:
        page.goto(f"{shop.url}/reports?from=2025-09-20&currency=JPY")
        page.locator("summary").click()
        inspect(page)
    lost = sum(it.amount for it in lives if (it.fate, it.currency) == ("timed_out", "JPY"))
    expect(pages[0].locator(".figure").first).to_have_text(f"¥{lost:,}")
    rows = pages[0].locator(".report-table tbody:has(.report-bar)").evaluate_all(BARS_AND_FIGURES)
    assert len(rows) >= 4
    for table in rows:
        width, figure = max(table)
        assert [each for each, _ in table] == approx([width * it / figure for _, it in table], abs=0.2)
