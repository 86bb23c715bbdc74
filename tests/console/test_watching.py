"""The main job: a person signs in, sees orders come and go, and steps in."""

import re

from playwright.sync_api import expect

from tests.console.scenes import paid, press, row
from tests.support.browser import is_live
from tests.support.shops import PASSWORD, TESTER
from tests.support.waiting import eventually
from webapp.actions import pausing
from webapp.clock import HOUR
from webapp.console.live.wire import Wire


def test_a_person_signs_in_sees_an_order_appear_and_close_and_uses_the_three_buttons(visit, shop):
    shop.add_user("Ada", "agent")
    page = visit.signed_out()
    page.goto(f"{shop.url}/orders")
    page.get_by_label("Username").fill(" ada ")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    is_live(page)
    page.evaluate("window.neverReloaded = true")

    waiting, paying = shop.place_with_attempt(), shop.place_with_attempt()
    expect(row(page, waiting)).to_have_attribute("data-status", "pending")
    expiring = shop.place(timeout_seconds=0.5)
    expect(row(page, expiring)).to_have_attribute("data-status", "closed")

    press(row(page, waiting), "Extend")
    press(page.get_by_role("dialog"), "Extend")
    expect(page.get_by_role("status")).to_contain_text("is now due")
    assert [event["actor"] for event in shop.events(waiting, "order.extended")] == ["user:Ada"]

    shop.gateway.pay(paying)
    press(row(page, paying), "Re-query")
    expect(row(page, paying)).to_have_attribute("data-status", "paid")

    press(row(page, waiting), "Close")
    press(page.get_by_role("dialog"), "Close")
    expect(row(page, waiting)).to_have_attribute("data-status", "closed")
    assert shop.order(waiting)["closed_by"] == "staff"
    assert page.evaluate("window.neverReloaded")


def numbers_shown(page):
    return page.locator("[data-order]").evaluate_all("rows => rows.map(row => row.dataset.order)")


def test_rows_stay_put_under_the_pointer_and_a_selection_and_move_once_let_go(visit, open_shop):
    shop = open_shop()
    first, second = shop.place(timeout_seconds=600), shop.place(timeout_seconds=700)
    page = visit(shop, "/orders")
    row(page, second).hover()
    place = row(page, second).bounding_box()

    sooner = shop.place(timeout_seconds=500)
    shop.act(first, "extend", seconds=1000)
    last = shop.place(timeout_seconds=400)
    expect(row(page, last)).to_be_visible()
    assert numbers_shown(page)[:2] == [first, second]
    assert row(page, second).bounding_box() == place

    row(page, second).get_by_role("checkbox").check()
    page.mouse.move(0, 0)
    page.get_by_role("searchbox").fill("half a thou")
    shop.act(second, "pay", reference="BANK-7")
    expect(row(page, second)).to_have_attribute("data-status", "paid")
    assert row(page, second).bounding_box() == place
    expect(row(page, second).get_by_role("checkbox")).to_be_checked()
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("half a thou")

    press(page, "Clear the selection")
    eventually(lambda: [n for n in numbers_shown(page) if n != second] == [last, sooner, first])


def test_a_held_row_that_has_left_the_list_says_so(visit, open_shop):
    shop = open_shop()
    number = shop.act(paid(shop), "hold")["number"]
    page = visit(shop, "/stuck")
    row(page, number).hover()

    shop.act(number, "release")

    expect(page.get_by_role("row").filter(has_text=number)).to_contain_text("Left this list")
    expect(row(page, number)).to_have_count(0)
    page.mouse.move(0, 0)
    expect(page.get_by_text("Nothing is stuck")).to_be_visible()


def test_a_pageful_of_orders_closing_under_a_resting_pointer_all_say_closed(visit, open_shop):
    shop = open_shop()
    pausing.pause(shop.services, TESTER, shop.services.now() + HOUR)
    numbers = shop.place_many([shop.new_order(timeout_seconds=0.001) for _ in range(50)])
    page = visit(shop, "/orders")
    row(page, numbers[3]).hover()

    pausing.resume(shop.services, TESTER)

    expect(page.locator("[data-order][data-status=closed]")).to_have_count(50)
    assert numbers_shown(page) == numbers


def test_a_note_being_typed_survives_updates_to_its_order(visit, open_shop):
    shop = open_shop()
    number = shop.place()
    page = visit(shop, f"/orders/{number}")
    page.get_by_label("New note").fill("The buyer says")

    shop.act(number, "close")
    expect(row(page, number)).to_have_attribute("data-status", "closed")
    page.keyboard.type(" hello")
    press(page, "Add note")

    expect(page.locator("#order-timeline")).to_contain_text("The buyer says hello")
    expect(page.get_by_label("New note")).to_have_value("")


def test_a_connection_that_goes_silent_is_shown_and_repairs_itself(visit, open_shop, monkeypatch):
    shop = open_shop()
    page = visit(shop, "/orders")

    with monkeypatch.context() as silence:
        silence.setattr(Wire, "keeps_up", lambda *_: False)  # so nothing at all is sent
        missed = shop.place()
        expect(page.get_by_role("alert")).to_contain_text("Connection lost")

    is_live(page)
    expect(row(page, missed)).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_countdowns_follow_the_servers_clock_and_signing_out_ends_the_other_tab(visit, open_shop):
    shop = open_shop()
    number = shop.place(timeout_seconds=600)
    page = visit(shop, "/orders")
    other = page.context.new_page()
    other.add_init_script("Date.now = (now => () => now() + 7200e3)(Date.now)")
    other.goto(f"{shop.url}/orders")
    expect(row(other, number).locator("[data-countdown]")).to_have_text(re.compile(r"^(10|[789])m\s\d+s$"))

    press(page, "Account")
    press(page, "Sign out")

    expect(other.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_burst_of_ten_thousand_closes_ends_up_correct_on_screen(visit, open_shop):
    shop = open_shop()
    survivor = shop.place(timeout_seconds=3600)
    pausing.pause(shop.services, TESTER, shop.services.now() + HOUR)
    for _ in range(10):
        shop.place_many([shop.new_order(timeout_seconds=0.001) for _ in range(1000)])
    page = visit(shop, "/orders")
    expect(page.get_by_role("link", name="Pending")).to_contain_text("10,001")

    pausing.resume(shop.services, TESTER)
    page.get_by_role("searchbox").press_sequentially("typed meanwhile")

    expect(page.get_by_role("link", name="Show Closed")).to_contain_text("10,000")
    expect(page.locator("[data-status=pending]")).to_have_count(1)
    expect(page.locator("[data-status=pending]")).to_have_attribute("data-order", survivor)
    expect(page.get_by_role("searchbox")).to_have_value("typed meanwhile")
