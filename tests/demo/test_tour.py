"""A visitor plays the whole tour in Chromium. Each outcome is checked in the stored data."""

import re

import pytest
from playwright.sync_api import expect

from tests.demo.demos import RunningDemo
from tests.support.browser import axe_violations
from tests.support.waiting import eventually

SCENE_MS = 120_000
SHARES = ((1, 3, 6), (2, 7, 4, 5))


def play(page, scene):
    page.get_by_role("button", name=f"Play scene {scene}").click()


def wait_for_a_happy_end(page, scene):
    outcome = page.locator(f"#outcome[data-scene='{scene}']")
    outcome.wait_for(timeout=SCENE_MS)
    assert "good" in outcome.get_attribute("class"), outcome.inner_text()


def orders_of(demo, scene, columns):
    return demo.rows(f"SELECT {columns} FROM orders WHERE number LIKE ? ORDER BY id", f"SCENE{scene}-1-%")


def story_of(demo, number):
    query = "SELECT type FROM events JOIN orders ON orders.id = order_id WHERE number = ? ORDER BY events.id"
    return [type.removeprefix("order.") for (type,) in demo.rows(query, number) if type.startswith("order.")]


def stock_of(demo, sku):
    return demo.rows("SELECT on_hand, held FROM stock WHERE sku = ?", sku)[0]


def the_last_unit_returns(demo, page):
    assert orders_of(demo, 1, "customer, status, closed_at >= deadline") == [("Alice Example", "closed", 1)]
    assert stock_of(demo, "LANTERN") == (1, 0)
    expect(page.locator(".narration")).to_contain_text("Bob tries to buy it too, and is refused")


def the_check_rescues_the_order(demo, page):
    assert orders_of(demo, 2, "status, paid_at >= deadline") == [("paid", 1)]
    assert demo.rows("SELECT source FROM payments WHERE reference = 'SCENE2-1-1'") == [("check",)]
    expect(page.get_by_role("link", name="SCENE2-1-1")).to_have_attribute("href", "/orders/SCENE2-1-1")


def the_order_outlives_its_old_deadline(demo, page):
    assert story_of(demo, "SCENE3-1-1") == ["created", "extended", "paid"]
    assert orders_of(demo, 3, "paid_at > deadline - 60000000") == [(1,)]


def the_orders_wait_and_then_resolve(demo, page):
    assert orders_of(demo, 4, "status") == [("paid",), ("closed",)] * 2
    cases = "SELECT number, reason, ended_at > 0 FROM cases JOIN orders ON orders.id = order_id"
    assert demo.rows(f"{cases} WHERE number LIKE 'SCENE4-%' ORDER BY number") == [
        (f"SCENE4-1-{n}", "provider_unreachable", 1) for n in (1, 2, 3, 4)
    ]


def late_money_is_reopened_or_refunded(demo, page):
    assert orders_of(demo, 5, "status") == [("paid",), ("closed",), ("paid",)]
    assert {"closed", "stuck", "reopened", "unstuck"} < set(story_of(demo, "SCENE5-1-1"))
    refunds = "SELECT number, state, refunds.amount FROM refunds JOIN orders ON orders.id = order_id"
    assert demo.rows(f"{refunds} WHERE number LIKE 'SCENE%'") == [("SCENE5-1-2", "succeeded", 95_00)]
    assert stock_of(demo, "VASE") == (2, 2)


def the_sweep_takes_over(demo, page):
    closes = orders_of(demo, 6, "closed_at >= deadline, close_source")
    assert [on_time for on_time, _ in closes] == [1] * 110
    assert {source for _, source in closes[:45]} & {"expiry_event", "delay_queue"}
    # For longer than the workers leave a dead Redis alone.
    # An order that a slow machine places overdue wakes the closer itself, as the delay queue.
    assert {source for _, source in closes[60:80]} - {"delay_queue"} == {"sweep"}
    expect(page.locator(".takeover rect.sweep").first).to_be_visible()
    expect(page.locator(".takeover rect.redis").first).to_be_visible()


def ten_thousand_close(demo, page):
    figures = "count(*), count(DISTINCT deadline), sum(status = 'closed'), min(closed_at >= deadline)"
    assert orders_of(demo, 7, figures) == [(10_000, 1, 10_000, 1)]
    assert stock_of(demo, "TICKET") == (10_000, 0)
    expect(page.locator(".crowd rect.done")).to_have_count(200)


OUTCOMES = (
    the_last_unit_returns,
    the_check_rescues_the_order,
    the_order_outlives_its_old_deadline,
    the_orders_wait_and_then_resolve,
    late_money_is_reopened_or_refunded,
    the_sweep_takes_over,
    ten_thousand_close,
)


def figure(page, label):
    text = page.locator("#scoreboard .stat", has_text=label).locator(".figure").inner_text()
    return int(re.sub(r",| ms", "", text))


def the_scoreboard_agrees_with_the_records(demo, page):
    live = "FROM orders WHERE number NOT LIKE 'SIM-%'"
    rescues = "SELECT order_id FROM events WHERE json_extract(details, '$.rescued')"
    rescued = f"SELECT count(*) {live} AND id IN ({rescues})"
    released = f"SELECT sum(json_extract(items, '$[0].quantity')) {live} AND status = 'closed'"
    # The order that scene 5 reopened gave its unit back first.
    reopened = "SELECT count(*) FROM events WHERE type = 'order.reopened'"

    eventually(lambda: [(figure(page, "Payments rescued"),)] == demo.rows(rescued))
    eventually(
        lambda: [(figure(page, "Units released"),)] == demo.rows(f"SELECT ({released}) + ({reopened})")
    )
    assert (figure(page, "Money unexplained"), figure(page, "Stock mismatches")) == (0, 0)
    expect(page.locator("#scoreboard")).to_contain_text(re.compile(r"\d ms"))


@pytest.mark.timeout(600)
def test_all_seven_scenes_do_what_they_say(demo, visit, tmp_path):
    """Scenes mostly wait for deadlines, so two demos share them."""
    with RunningDemo(tmp_path) as second:
        seats = [(each, each.enter(visit, "viewer")) for each in (demo, second)]
        expect(seats[0][1].get_by_role("button", name="Start the tour")).to_be_in_viewport()

        for (_, page), scenes in zip(seats, SHARES, strict=True):
            play(page, scenes[0])
        for scene in (1, 2, 7, 3, 4, 6, 5):  # as they end
            (running, page), scenes = next(
                pair for pair in zip(seats, SHARES, strict=True) if scene in pair[1]
            )
            wait_for_a_happy_end(page, scene)
            OUTCOMES[scene - 1](running, page)
            if scene == scenes[-1]:
                assert axe_violations(page) == {}
            else:
                play(page, scenes[scenes.index(scene) + 1])

        for running, page in seats:
            the_scoreboard_agrees_with_the_records(running, page)
            assert "Traceback" not in running.log.read_text()
            page.close()
