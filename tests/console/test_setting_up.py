"""From a new installation to one whose shop is asked, and back."""

from playwright.sync_api import expect

from tests.console import scenes
from tests.console.desks import Desk
from tests.console.scenes import do, press
from tests.support.browser import axe_violations, is_live
from tests.support.shops import TESTER
from webapp.access import keys
from webapp.clock import DAY
from webapp.store.tables.orders import orders

LEFT_OUT = "Orders close without asking the shop."
GREEN = "Everything is running"


def test_the_checklist_is_ticked_by_doing_each_step(open_shop, visit, receiver):
    shop = open_shop()
    shop.database.write(lambda tx: keys.revoke(tx, TESTER, 1))
    shop.add_key("viewer")
    page = visit(shop, "/")
    verdict, to_do = page.locator("#verdict"), page.locator(".checklist [data-done=false] strong")
    expect(to_do).to_contain_text(["API key", "endpoint", "first order"])
    expect(page.locator("#step-providers")).to_contain_text("gw")
    expect(verdict).not_to_contain_text(GREEN)
    assert axe_violations(page) == {}
    agent = Desk(shop, role="agent")
    assert "No order has come yet" in agent.read("/")

    shop.as_role("shop").place()
    expect(to_do).to_have_text(["Add the endpoint at which your shop is asked"])
    expect(verdict).to_contain_text(LEFT_OUT)
    expect(page.locator(".checklist li")).to_have_count(1)
    assert "Setting up is not finished" in agent.read("/")

    do(page, verdict, "Add endpoint", url=receiver.url)
    expect(page.get_by_role("dialog")).to_contain_text("orderwatch shop check")
    press(page, "Done")
    expect(verdict).to_contain_text(GREEN)
    expect(to_do).to_have_count(0)


def test_an_older_installation_that_asks_nobody_is_green_for_nobody(open_shop, receiver):
    shop = open_shop()
    shop.place()
    shop.database.write(lambda tx: tx.execute(orders.update().values(created_at=tx.now - 2 * DAY)))
    admin, agent = Desk(shop), Desk(shop, "Bo", "agent")
    pages = ("/", "/webhooks", "/admin/pause")
    receiver.subscribe(shop)

    assert [admin.read(path).count(LEFT_OUT) for path in pages] == [1, 1, 1]
    assert GREEN not in admin.read("/") and "Set up Orderwatch" not in admin.read("/")
    for seen in map(agent.read, ("/", "/wall")):
        assert LEFT_OUT in seen and GREEN not in seen and "Set up asking" not in seen

    assert admin.press("/webhooks/1", "Start asking")["ok"]

    assert [admin.read(path).count(LEFT_OUT) for path in pages] == [0, 0, 0]
    assert GREEN in admin.read("/") and GREEN in agent.read("/")


def test_asking_moves_from_one_endpoint_to_another_with_a_warning(open_shop, visit, new_receiver):
    shop, old, new = open_shop(), new_receiver(), new_receiver()
    scenes.ask_at(shop, old)
    new.subscribe(shop)
    desk = Desk(shop)
    assert "Start asking" not in desk.buttons("/webhooks/2")
    assert 'name="ask"' not in desk.read("/webhooks/add")
    assert "#1 is asked already" in desk.use(("post", "/webhooks/2/start-asking"))["message"]
    warning = "one that was paid there may be closed"
    assert warning in desk.read("/webhooks/1/remove") and warning not in desk.read("/webhooks/2/remove")

    page = visit(shop, "/webhooks/1")
    press(page, "Stop asking")
    expect(page.get_by_role("dialog")).to_contain_text(warning)
    press(page.get_by_role("dialog"), "Stop asking")
    expect(page.locator("#asking")).to_contain_text("It is not asked")
    page.goto(f"{shop.url}/webhooks/2")
    is_live(page)
    do(page, page, "Start asking")
    expect(page.locator("#asking")).to_contain_text("Asked before each close")

    page.goto(f"{shop.url}/webhooks")
    expect(page.locator("tbody tr", has_text="Asked before each close")).to_have_id("endpoint-2")
    log = desk.read("/admin/audit")
    assert f"Stopped asking http://127.0.0.1:{old.port}" in log
    assert f"Made http://127.0.0.1:{new.port} (#2) the endpoint that is asked" in log
