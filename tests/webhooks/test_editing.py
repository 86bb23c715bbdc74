from playwright.sync_api import expect
from sqlalchemy import update

from tests.console.desks import Desk
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.clock import HOUR
from webapp.store.tables.webhooks import webhook_deliveries
from webapp.webhooks import endpoints


def stored(shop, id=1):
    with shop.database.read() as tx:
        return endpoints.get(tx, id)


def test_correcting_a_url_delivers_the_backlog_in_order_under_the_same_secret(shop, receiver):
    receiver.answer = lambda request: 204 if request.target == "/hook" else (404, {"Retry-After": "3600"})
    receiver.subscribe(shop, url=receiver.url + "o")
    numbers = [shop.place() for _ in range(3)]
    shop.ok("POST", f"/orders/{numbers[0]}/close", {})
    eventually(lambda: stored(shop).quiet_until)
    backing_off = update(webhook_deliveries).where(webhook_deliveries.c.tries > 0)
    shop.database.write(lambda tx: tx.execute(backing_off.values(due_at=tx.now + HOUR)))

    assert Desk(shop).press("/webhooks/1", "Edit endpoint", url=receiver.url)["ok"]

    got = [(event["data"]["number"], event["type"]) for event in receiver.until(4)]
    assert set(got) == {(number, "order.created") for number in numbers} | {(numbers[0], "order.closed")}
    assert got.index((numbers[0], "order.created")) < got.index((numbers[0], "order.closed"))


def test_two_endpoints_on_one_host_are_told_apart(open_shop, receiver):
    shop = open_shop()
    desk = Desk(shop)
    for path in ("/a", "/b"):
        receiver.subscribe(shop, url=receiver.url + path)
    origin = stored(shop).origin

    def edit(id, **typed):
        return desk.press(f"/webhooks/{id}", "Edit endpoint", **{"url": stored(shop, id).url, **typed})

    assert edit(1, name=" Warehouse ")["ok"]
    assert "#1 has that name" in edit(2, name="warehouse")["message"]
    assert not edit(2, url="ftp://shop.example")["ok"]
    receiver.answer = lambda request: 410
    shop.place()
    eventually(lambda: stored(shop, 1).disabled_at and stored(shop, 2).disabled_at)

    labels = [f"Warehouse ({origin})", f"{origin} (#2)"]
    for page in ("/", "/webhooks", "/admin/audit"):
        assert all(label in desk.read(page) for label in labels), page
    for id, label in enumerate(labels, 1):
        assert all(label in desk.read(f"/webhooks/{id}/{it}") for it in ("remove", "rotate", "start-asking"))
    assert f"which was {origin} (#1): Name." in desk.read("/admin/audit")


def test_enter_closes_a_dialog_that_only_informs_and_holding_it_down_repeats_nothing(open_shop, visit):
    shop = open_shop()
    first = shop.database.write(lambda tx: endpoints.add(tx, TESTER, "http://127.0.0.1:9/hook")).secret
    page, posts = visit(shop, "/webhooks/1"), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    dialog = page.get_by_role("dialog")
    shown = dialog.get_by_role("textbox", name="Signing secret")

    page.get_by_role("button", name="Rotate secret").click()
    dialog.get_by_role("button", name="Rotate secret").focus()
    page.keyboard.down("Enter")
    expect(shown).to_be_focused()
    page.keyboard.down("Enter")  # the key repeats
    page.keyboard.up("Enter")
    second = shown.input_value()
    page.keyboard.press("Enter")

    expect(dialog).to_be_hidden()
    assert len(posts) == 1 and stored(shop).secrets_at(shop.services.now()) == [second, first]
