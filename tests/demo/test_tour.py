"""A visitor plays the whole tour in Chromium. Each outcome is checked in the stored data, and the shop's."""

import re

import pytest
from playwright.sync_api import expect

from tests.demo.demos import RunningDemo
from tests.support.browser import axe_violations
from tests.support.waiting import eventually

SCENE_MS = 240_000
# Its countdowns are then shorter than its steps take, as on a very slow machine.
PACE = 20


def wait_for_a_happy_end(page, scene):
    outcome = page.locator(f"#outcome[data-scene='{scene}']")
    outcome.wait_for(timeout=SCENE_MS)
    assert "good" in outcome.get_attribute("class"), outcome.inner_text()


def orders_of(demo, scene, columns):
    return demo.rows(f"SELECT {columns} FROM orders WHERE number LIKE ? ORDER BY id", f"SCENE{scene}-1-%")


def in_the_shop(demo, scene):
    query = "SELECT status, answer FROM orders WHERE number LIKE ? ORDER BY number"
    return demo.shop_rows(query, f"SCENE{scene}-1-%")


def story_of(demo, number):
    query = "SELECT type FROM events JOIN orders ON orders.id = order_id WHERE number = ? ORDER BY events.id"
    return [type.removeprefix("order.") for (type,) in demo.rows(query, number) if type.startswith("order.")]


def stock_of(demo, sku):
    return demo.rows("SELECT on_hand, held FROM stock WHERE sku = ?", sku)[0]


def the_last_unit_returns(demo, page):
    assert orders_of(demo, 1, "customer, status, closed_at >= deadline") == [("Alice Example", "closed", 1)]
    assert in_the_shop(demo, 1) == [("cancelled", "closed")]
    assert stock_of(demo, "LANTERN") == (1, 0)
    expect(page.locator(".narration")).to_contain_text("Bob tries to buy it too, and is refused")


def the_check_rescues_the_order(demo, page):
    assert orders_of(demo, 2, "paid_at >= deadline") == [(1,)]
    assert demo.rows("SELECT source FROM payments WHERE reference = 'SCENE2-1-1'") == [("check",)]
    assert in_the_shop(demo, 2) == [("paid", None)]
    expect(page.get_by_role("link", name="SCENE2-1-1")).to_have_attribute("href", "/orders/SCENE2-1-1")


def the_shop_is_obeyed(demo, page):
    assert in_the_shop(demo, 3) == [("paid", "paid"), ("paid", "open"), ("cancelled", "closed")]
    assert orders_of(demo, 3, "paid_at IS NOT NULL, closed_at IS NOT NULL") == [(1, 0), (1, 0), (0, 1)]
    assert "extended" in story_of(demo, "SCENE3-1-2")
    expect(page.locator("[data-order=SCENE3-1-3]")).to_contain_text("In the shop's table: Cancelled")


def the_orders_wait_and_then_resolve(demo, page):
    assert in_the_shop(demo, 4) == [("paid", None), ("cancelled", "closed")] * 2
    cases = "SELECT number, reason, ended_at > 0 FROM cases JOIN orders ON orders.id = order_id"
    assert demo.rows(f"{cases} WHERE number LIKE 'SCENE4-%' ORDER BY number") == [
        (f"SCENE4-1-{n}", "provider_unreachable", 1) for n in (1, 2, 3, 4)
    ]


def the_statement_finds_the_money(demo, page):
    assert [status for status, _ in in_the_shop(demo, 5)] == ["paid", "cancelled", "paid"]
    lines = "SELECT reference, found, outcome FROM statement_lines WHERE reference LIKE 'SCENE5-%' ORDER BY 1"
    found = [(f"SCENE5-1-{n}", "only_theirs", "booked") for n in (1, 2)]
    eventually(lambda: demo.rows(lines) == [*found, ("SCENE5-1-3", "matched", None)])
    assert {"closed", "stuck", "reopened", "unstuck"} < set(story_of(demo, "SCENE5-1-1"))
    refunds = "SELECT number, state, refunds.amount FROM refunds JOIN orders ON orders.id = order_id"
    assert demo.rows(f"{refunds} WHERE number LIKE 'SCENE%'") == [("SCENE5-1-2", "succeeded", 95_00)]
    on_hand, held = stock_of(demo, "VASE")
    assert on_hand == held


def the_sweep_takes_over(demo, page):
    closes = orders_of(demo, 6, "closed_at >= deadline, close_source")
    assert [on_time for on_time, _ in closes] == [1] * 48
    sources = [source for _, source in closes]
    assert "expiry_event" not in sources[32:]
    expect(page.locator(".takeover rect.sweep")).to_have_count(sources.count("sweep"))
    expect(page.locator(".takeover rect.alarm")).to_have_count(48 - sources.count("sweep"))


def the_flash_sale_closes(demo, page):
    # However long placing took, no order was late before it existed.
    figures = "count(*), min(closed_at >= deadline), min(deadline > created_at), max(closed_at - deadline)"
    [(*counts, slowest)] = orders_of(demo, 7, figures)
    assert counts == [1000, 1, 1]
    expect(page.locator("#stage")).to_contain_text(f"the slowest took {round(slowest / 1e6, 1)} s")
    assert in_the_shop(demo, 7) == [("cancelled", "closed")] * 1000
    assert stock_of(demo, "TICKET") == (1000, 0)
    expect(page.locator(".crowd rect.done")).to_have_count(200)


OUTCOMES = (
    (the_last_unit_returns, "CN¥420.00 of stock is back on sale"),
    (the_check_rescues_the_order, "$98.00 rescued"),
    (the_shop_is_obeyed, "CN¥536.00 rescued, CN¥268.00 kept by waiting, and CN¥268.00 of stock"),
    (the_orders_wait_and_then_resolve, "$111.00 rescued and $55.50 of stock"),
    (the_statement_finds_the_money, "found $190.00"),
    (the_sweep_takes_over, "CN¥1,440.00 of tickets"),
    (the_flash_sale_closes, "CN¥30,000.00 of tickets"),
)


def figure(page, label):
    return page.locator("#scoreboard .stat", has_text=label).locator(".figure")


def sums(page, label):
    shown = figure(page, label).locator("span")
    pairs = shown.evaluate_all("all => all.map(each => [each.dataset.currency, each.textContent])")
    return [(currency, int(re.sub(r"\D", "", text))) for currency, text in pairs]


def the_scoreboard_agrees_with_the_records(demo, page):
    """It is read from the shop's table and the providers' books, so here ours are the other witness."""
    total = "SELECT currency, sum(amount) FROM orders WHERE {} GROUP BY 1 ORDER BY 1"
    [(began,)] = demo.rows("SELECT created_at FROM webhook_endpoints")
    found = "SELECT order_id FROM payments WHERE source = 'check' AND paid_at > ?1"
    answered = (
        "SELECT order_id FROM events WHERE json_extract(details, '$.shop_answered') = 'paid' AND at > ?1"
    )
    rescued = total.format(f"paid_at AND id IN ({found} UNION {answered})")

    eventually(lambda: sums(page, "Revenue rescued") == demo.rows(rescued, began), every=0.2)
    freed = total.format("closed_at > ?")
    eventually(lambda: sums(page, "Stock put back on sale") == demo.rows(freed, began), every=0.2)
    for label in ("Money unexplained", "Order mismatches", "Stock mismatches"):
        expect(figure(page, label)).to_have_text("0")


@pytest.mark.timeout(600)
def test_all_seven_scenes_do_what_they_say(visit, tmp_path):
    with RunningDemo(tmp_path, pace=PACE) as demo:
        page = demo.enter(visit, "viewer")
        expect(page.locator("#runway")).to_be_in_viewport()
        page.get_by_role("link", name="Take the tour").click()
        page.get_by_role("button", name="Start the tour").click()

        for scene, (check, words) in enumerate(OUTCOMES, 1):
            wait_for_a_happy_end(page, scene)
            expect(page.locator("#outcome")).to_contain_text(words)
            check(demo, page)
            if scene in (3, 5, 6):
                assert axe_violations(page) == {}
            if scene < len(OUTCOMES):
                page.get_by_role("button", name="Next:").click()

        the_scoreboard_agrees_with_the_records(demo, page)
        page.goto(f"{demo.url}/health")
        expect(page.get_by_text("is off the scale")).to_be_visible()
        assert "Traceback" not in demo.log.read_text()
        page.close()
