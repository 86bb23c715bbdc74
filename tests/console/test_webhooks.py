import pytest
from playwright.sync_api import expect

from tests.support.browser import axe_violations, is_live, signed_in_client
from tests.support.waiting import eventually


def test_an_admin_adds_an_endpoint_and_an_agent_follows_and_resends_its_deliveries(
    open_shop, visit, receiver
):
    shop = open_shop()
    admin = visit(shop, "/webhooks")
    admin.get_by_role("button", name="Add endpoint").click()
    dialog = admin.get_by_role("dialog")
    dialog.get_by_label("URL").fill(receiver.url)
    dialog.get_by_label("Event types").fill("order.create")
    dialog.get_by_role("button", name="Add endpoint").click()
    expect(dialog).to_contain_text("There is no event type order.create.")
    dialog.get_by_label("Event types").fill("order.*")
    dialog.get_by_role("button", name="Add endpoint").click()
    receiver.secret = dialog.get_by_role("textbox", name="Signing secret").input_value()
    assert axe_violations(admin) == {}
    dialog.get_by_role("button", name="Done").click()
    admin.get_by_role("link", name="127.0.0.1").click()
    is_live(admin)

    receiver.answer = lambda request: 410
    number = shop.place(number="<b>1</b>")
    agent = visit(shop, "/", role="agent")
    expect(agent.locator("main")).to_contain_text("It answered 410 Gone")
    expect(admin.locator("#delivery-1")).to_contain_text(number)
    assert axe_violations(admin) == {}
    receiver.answer = lambda request: 200
    admin.get_by_role("button", name="Enable").click()

    agent.goto(f"{shop.url}/orders/%3Cb%3E1%3C%2Fb%3E")
    is_live(agent)
    expect(agent.locator("#delivery-1")).to_have_attribute("data-state", "delivered")
    agent.get_by_role("button", name="Resend").click()
    expect(agent.locator("#delivery-1")).to_contain_text("try 3")
    assert [event["type"] for event in receiver.until(2)] == ["order.created"] * 2
    assert axe_violations(agent) == {}


@pytest.mark.parametrize(("role", "sees_it"), [("agent", False), ("admin", True)])
def test_only_admins_see_a_whole_url_and_nobody_sees_the_secret_again(open_shop, receiver, role, sees_it):
    shop = open_shop()
    receiver.subscribe(shop, url=receiver.url.replace("//", "//me:hunter2@") + "?token=hunter2")
    receiver.answer = lambda request: 410
    number = shop.place()
    shop.add_user(role, role)
    client = signed_in_client(shop.url, role)
    eventually(lambda: "410 Gone" in client.get(shop.url).text)

    pages = [
        client.get(shop.url + path).text for path in ("/", "/webhooks", "/webhooks/1", f"/orders/{number}")
    ]

    assert all(f"127.0.0.1:{receiver.port}" in page and receiver.secret not in page for page in pages)
    assert ("hunter2" in "".join(pages)) is sees_it
