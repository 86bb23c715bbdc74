"""The main job: a person signs in, sees orders come and go, and steps in."""

from playwright.sync_api import expect

from tests.console.scenes import press, row
from tests.support.browser import is_live
from tests.support.shops import PASSWORD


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
