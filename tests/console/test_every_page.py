"""What holds for all of these pages: they are accessible, they fit a phone, and people's text stays text."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.console import scenes
from tests.console.scenes import button, do, press
from tests.support.browser import axe_violations, is_live
from webapp.access import first_run

PHONE = {"viewport": {"width": 390, "height": 800}, "color_scheme": "dark", "locale": "zh-CN"}
HOSTILE = "\"'><i id=x>%(a)s{{7*7}}<!--part tabs-->$&"


@pytest.mark.parametrize("browser", [{}, PHONE], ids=["desk-light-english", "phone-dark-chinese"])
def test_axe_finds_nothing_and_nothing_is_wider_than_the_screen(visit, open_shop, receiver, browser):
    shop = open_shop()
    faults = {}

    def inspect(page, name):
        too_wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
        if found := axe_violations(page) | ({"too wide": name} if too_wide else {}):
            faults[name] = found

    visit.tolerated.append("404")
    stranger = visit.signed_out(**browser)
    for path in ("/login", "/nowhere", shop.database.write(first_run.invitation_path)):
        stranger.goto(shop.url + path)
        inspect(stranger, path)
    page = visit(shop, "/", **browser)
    inspect(page, "empty")
    number = scenes.busy_day(shop)
    scenes.provider_outage(shop)
    scenes.ask_at(shop, receiver)
    scenes.stuck_on_the_shop(shop)
    stock = ("/stock", "/stock/TEA-JASMINE-250")
    for path in (
        "/",
        "/wall",
        "/health",
        "/stuck",
        "/stuck/resolved",
        "/admin/rules",
        "/payments",
        "/reports",
        "/statements",
        *stock,
        "/webhooks",
        "/webhooks/1",
        f"/orders/{number}",
        "/orders",
    ):
        page.goto(shop.url + path)
        is_live(page)
        inspect(page, path)
    page.locator("[data-dialog*=extend]").last.click()
    expect(page.get_by_role("radio").first).to_be_focused()
    inspect(page, "dialog")

    assert faults == {}


def test_a_phone_scrolls_its_navigation_and_tabs_to_the_current_entry(visit, open_shop):
    shop = open_shop()
    page = visit(shop, "/webhooks", **PHONE)
    expect(page.locator(".sidebar [aria-current]")).to_be_in_viewport(ratio=0.9)

    page.goto(f"{shop.url}/orders?status=all")
    expect(page.locator(".tabs [aria-current]")).to_be_in_viewport(ratio=0.9)


def test_a_phone_folds_the_filters_so_that_the_list_is_in_sight(visit, open_shop):
    shop = open_shop()
    small, _ = shop.place(amount=100), shop.place(amount=200)
    page = visit(shop, "/orders", viewport={"width": 375, "height": 667})
    row = scenes.row(page, small).bounding_box()
    assert row["y"] + row["height"] < 667

    press(page, "Filters")
    page.get_by_label("Amount").fill("1.00")
    page.keyboard.press("Enter")

    expect(button(page, "Filters")).to_have_text("Filters 1")
    expect(page.locator("[data-order]")).to_have_count(1)
    expect(scenes.row(page, small)).to_be_in_viewport()
    page.goto(f"{shop.url}/orders?amount=much")
    expect(page.get_by_label("Amount")).to_be_visible()


def test_language_and_theme_are_chosen_in_the_menu_and_live_updates_follow(visit, open_shop):
    shop = open_shop()
    page = visit(shop, "/orders")

    press(page, "Account")
    press(page, "Dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    is_live(page)
    press(page, "Account")
    press(page, "简体中文")
    expect(page.get_by_role("heading", level=1)).to_have_text("订单")

    expect(scenes.row(page, shop.place())).to_contain_text("待支付")


def test_hostile_text_stays_text_in_pages_frames_dialogs_and_toasts(visit, open_shop):
    shop = open_shop()
    page = visit(shop, "/stuck", name=HOSTILE)
    shop.set_stock(HOSTILE, 5)
    basket = [{"sku": HOSTILE, "quantity": 1}]
    shop.place(number=HOSTILE, customer=HOSTILE, items=basket, metadata={HOSTILE: [HOSTILE]})
    shop.act(HOSTILE, "pay", reference=HOSTILE)
    shop.act(HOSTILE, "hold", reason=HOSTILE)

    def shows_it_as_text(within):
        expect(within).to_contain_text(HOSTILE)
        expect(page.locator("i")).to_have_count(0)

    press(page, "Claim")
    expect(button(page, "Claim")).to_have_count(0)
    do(page, page, "Notes", note=HOSTILE)
    shows_it_as_text(page.locator(".remark"))
    press(page, "Re-query")
    shows_it_as_text(page.get_by_role("status"))
    press(page, "Release")
    shows_it_as_text(page.get_by_role("dialog"))
    name = quote(HOSTILE, safe="")
    for path in ("/", f"/orders?status=all&q={name}", f"/orders/{name}", "/stock", f"/stock/{name}"):
        page.goto(shop.url + path)
        is_live(page)
        shows_it_as_text(page.get_by_role("main"))
