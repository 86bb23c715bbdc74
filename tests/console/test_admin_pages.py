from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.support.api import Api
from tests.support.browser import axe_violations, is_live, signed_in_client
from tests.support.shops import PASSWORD
from webapp.clock import from_datetime
from webapp.orders import pauses


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def submit(page):
    page.locator("dialog [type=submit]").click()


def go(page, name):
    with page.expect_navigation():
        page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()
    is_live(page)


def test_an_admin_manages_people_and_keys_and_the_log_says_so(open_shop, visit):
    shop = open_shop()
    page = visit(shop, "/admin/people", name="Ada")
    press(page, "Add a person")
    page.get_by_role("textbox", name="Name").fill("<i>Bo</i>")
    page.locator("dialog [type=password]").fill(PASSWORD)
    submit(page)
    press(page, "Change role <i>Bo</i>")
    page.get_by_role("radio", name="Viewer").check()
    assert axe_violations(page) == {}
    submit(page)
    expect(page.get_by_role("row", name="<i>Bo</i>")).to_contain_text("Viewer")
    assert axe_violations(page) == {}

    signed_in = signed_in_client(shop.url, "<i>Bo</i>")
    press(page, "Reset password <i>Bo</i>")
    page.locator("dialog [type=password]").fill("plum tiger ladder")
    submit(page)
    expect(page.locator("#toasts")).to_contain_text("Set a new password")
    assert signed_in.get(f"{shop.url}/orders").status_code == 401
    signed_in = signed_in_client(shop.url, "<i>Bo</i>", "plum tiger ladder")
    press(page, "Remove <i>Bo</i>")
    submit(page)
    expect(page.locator("#toasts")).to_contain_text("Removed <i>Bo</i>")
    assert signed_in.get(f"{shop.url}/orders").status_code == 401
    press(page, "Remove Ada")
    submit(page)
    expect(page.locator("dialog .form-error")).to_contain_text("last admin")
    press(page, "Cancel")

    go(page, "API keys")
    press(page, "Add a key")
    page.get_by_role("textbox", name="Name").fill("store")
    submit(page)
    store = Api(shop.url, page.locator("dialog code").inner_text())
    store.place()
    press(page, "Done")
    press(page, "Revoke store")
    submit(page)
    expect(page.get_by_role("row", name="store")).to_contain_text("Revoked")
    assert store.call("GET", "/stats").status == 401
    assert store.key not in page.content()
    assert axe_violations(page) == {}

    go(page, "Audit log")
    assert axe_violations(page) == {}
    page.get_by_label("Person, order number or reason").fill("BO")
    page.keyboard.press("Enter")
    expect(page.locator("tbody td:last-child")).to_have_text(
        [
            "Removed <i>Bo</i>.",
            "Signed in from 127.0.0.1: password.",
            "Set a new password for <i>Bo</i>.",
            "Signed in from 127.0.0.1: password.",
            "Changed the role of <i>Bo</i> from Agent to Viewer.",
            "Added <i>Bo</i> as Agent.",
        ]
    )


def test_a_pause_ends_at_the_time_typed_in_the_admins_own_zone(open_shop, visit):
    shop = open_shop()
    page = visit(shop, "/admin/pause", timezone_id="Asia/Shanghai")
    end = datetime.now(ZoneInfo("Asia/Shanghai")).replace(second=0, microsecond=0) + timedelta(hours=2)
    press(page, "Pause closing")
    page.get_by_label("Or until").fill(f"{end + timedelta(days=7):%Y-%m-%dT%H:%M}")
    submit(page)
    expect(page.locator("dialog .form-error")).to_contain_text("within 7 days")
    page.get_by_label("Or until").fill(f"{end:%Y-%m-%dT%H:%M}")
    submit(page)

    expect(page.locator("#switch")).to_contain_text("Paused")
    assert axe_violations(page) == {}
    with shop.database.read() as tx:
        assert pauses.current(tx).until == from_datetime(end)
