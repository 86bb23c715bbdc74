"""What is said above a list: when, and without moving the list."""

from playwright.sync_api import expect

from tests.console import scenes
from tests.console.scenes import row
from tests.support.browser import axe_violations, signed_in_client
from tests.support.shops import TESTER
from webapp.actions import pausing, webhooks
from webapp.clock import HOUR
from webapp.verbs import processing_errors


def test_a_banner_comes_and_goes_without_moving_the_row_under_the_pointer(visit, open_shop):
    shop = open_shop()
    number = shop.place()
    page = visit(shop, "/orders")
    page.evaluate("performance.now = () => 0")  # so the pointer never counts as left lying there
    banner = page.locator("#banners .banner")

    def point():
        row(page, number).hover()
        return row(page, number).bounding_box()

    def let_go():
        page.mouse.move(0, 0)
        expect(page.locator("[data-steadied]")).to_have_count(0)

    first_place = point()
    pausing.pause(shop.services, TESTER, shop.services.now() + HOUR, None)
    banner.get_by_role("button", name="Resume closing").wait_for()
    assert row(page, number).bounding_box() == first_place
    let_go()

    second_place = point()
    assert second_place["y"] > first_place["y"]
    shop.ok("DELETE", "/pause")
    expect(banner).to_have_count(0)
    assert row(page, number).bounding_box() == second_place
    let_go()
    assert row(page, number).bounding_box() == first_place


def test_many_troubles_make_one_banner_with_the_gravest_first(visit, open_shop, receiver):
    shop = open_shop()
    scenes.ask_at(shop, receiver)
    receiver.answer = lambda request: 500
    scenes.stuck_on_the_shop(shop)
    scenes.provider_outage(shop)
    pausing.pause(shop.services, TESTER, shop.services.now() + HOUR, None)
    webhooks.add_endpoint(shop.services, TESTER, f"{receiver.url}/other", [])
    receiver.answer = lambda request: 410 if request.target.endswith("/other") else 500
    shop.place()
    page = visit(shop, "/")
    banner = page.locator("main .banner")

    expect(page.locator("#verdict")).to_contain_text("It answered 410 Gone")
    expect(banner).to_have_count(1)
    expect(banner.locator("> p")).to_contain_text("No answer from gw.")
    expect(banner.locator("summary")).to_contain_text("No answer from the shop. Automatic closing is paused")
    expect(page.locator("#verdict")).not_to_contain_text("stay open past their deadlines")
    expect(scenes.button(banner, "Resume closing")).to_be_hidden()

    banner.locator("summary").click()
    scenes.provider_outage(shop, 1)

    expect(banner.locator("> p")).to_contain_text("5 orders are kept open")
    expect(scenes.button(banner, "Resume closing")).to_be_visible()
    assert axe_violations(page) == {}


def test_a_processing_error_is_for_engineering_until_someone_claims_it(open_shop):
    shop = open_shop()
    number = shop.place()
    shop.services.change(
        TESTER, lambda book: processing_errors.set_aside(book, book.lock_numbers([number])[number].id, "Oops")
    )
    shop.add_user("Ada", "agent")
    ada = signed_in_client(shop.url, "Ada")
    assert "Tell engineering" in ada.get(shop.url).text

    assert ada.post(f"{shop.url}/cases/1/claim").json()["ok"]

    overview = ada.get(shop.url).text
    assert "Tell engineering" not in overview
    assert "1 case is waiting for a person" in overview
