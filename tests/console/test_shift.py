import re

from playwright.sync_api import expect

from tests.console import scenes
from tests.console.desks import Desk
from tests.support.money import paid_after_close, pay
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.access import users
from webapp.queries import outages
from webapp.workers.outages import list_outages


def test_a_row_offers_the_way_that_can_work_and_resolved_says_who_took_it(open_shop):
    shop = open_shop()
    desk = Desk(shop)
    shop.set_stock("MUG", 1)
    number = paid_after_close(shop, items=[{"sku": "MUG", "quantity": 1}])

    def first_offered(path):
        return re.search(r'class="suggested"[^>]*>(\w+)', desk.read(path))[1]

    assert (first_offered("/stuck"), "In stock" in desk.read("/stuck")) == ("Reopen", True)
    shop.set_stock("MUG", 0)
    assert first_offered("/stuck") == first_offered(f"/orders/{number}") == "Refund"
    assert "Out of stock" in desk.read("/stuck")

    assert desk.press("/stuck", "Refund")["ok"]
    assert "Refund requested</strong><small>Ada" in desk.read("/stuck/resolved")


def test_owner_and_notes_stay_with_the_order_until_the_owner_is_removed(open_shop):
    shop = open_shop()
    desk, other = Desk(shop), Desk(shop, "Bo", "agent")
    number = shop.act(scenes.paid(shop), "hold")["number"]
    other.press("/stuck", "Claim")
    other.press("/stuck", "Notes", note="Calling the buyer")
    shop.act(number, "release")
    shop.gateway.open("again", 50, "USD")
    shop.call("POST", f"/orders/{number}/payments", {"provider": "gw", "reference": "again"})
    pay(shop, "again")

    assert shop.order(number)["stuck"] == ["overpaid"]
    assert "Calling the buyer" in desk.read("/stuck?owner=Bo")
    assert "Calling the buyer" in desk.read(desk.buttons("/stuck")["Notes"][1])
    _, dialog = desk.buttons("/stuck")["Hand over"]
    opened = desk.read(dialog)
    shop.database.write(lambda tx: users.remove(tx, TESTER, "Bo"))
    assert desk.every_order("/stuck?unowned=true") == [number]
    assert desk.submit(opened, to="Ada")["ok"]


def test_the_owner_of_either_of_two_cases_gets_the_next(open_shop):
    shop = open_shop()
    number = shop.act(scenes.paid(shop, 150), "hold")["number"]
    first = min(case["id"] for case in shop.ok("GET", "/cases")["cases"])
    desk = Desk(shop)
    desk.use(("post", f"/cases/{first}/claim"))
    for action in ("accept", "release", "hold"):
        shop.act(number, action)

    assert desk.every_order("/stuck?owner=Ada") == [number]


def test_an_outage_is_one_line_and_its_orders_can_be_listed_after_it(shop, monkeypatch):
    monkeypatch.setattr(outages, "COMMITTED_AFTER", 0)
    monkeypatch.setattr("webapp.console.stuck.PAGE_SIZE", 2)
    desk, late = Desk(shop), paid_after_close(shop)
    numbers = scenes.provider_outage(shop, 5)

    assert desk.every_order("/stuck") == [late]
    assert "Cases: 5" in desk.read("/stuck")
    assert sorted(desk.every_order("/stuck?provider=gw")) == sorted(numbers)
    shop.gateway.fault = None
    for number in numbers:
        shop.call("POST", f"/orders/{number}/requery", {})
    eventually(lambda: len(shop.ok("GET", "/cases")["cases"]) == 1)
    list_outages(shop.services)

    resolved = desk.read("/stuck/resolved")
    [link] = re.findall(r'href="(/stuck/outages/\d+)"', resolved)
    assert "Cases: 5" in resolved
    assert sorted(desk.every_order(link)) == sorted(numbers)


def test_ticked_rows_are_handed_over_and_refunded_and_the_counts_follow(visit, open_shop):
    shop = open_shop()
    late = [paid_after_close(shop), paid_after_close(shop)]
    held = shop.act(scenes.paid(shop), "hold")["number"]
    page = visit(shop, "/stuck")
    dialog, bar = page.get_by_role("dialog"), page.locator("#selection")
    expect(page).to_have_title("(3) Stuck · Orderwatch")

    page.locator("[data-select-all]").check()
    scenes.do(page, bar, "Bulk hand over", note="Yours")
    expect(page.locator("#mine-count")).to_have_text("3")
    page.locator("[data-select-all]").check()
    scenes.press(bar, "Bulk refund")
    expect(dialog).to_contain_text("$2.00")
    expect(dialog).to_contain_text(f"nothing to do: {held}")
    dialog.locator("[type=submit]").click()

    expect(page).to_have_title("(1) Stuck · Orderwatch")
    expect(bar).to_be_hidden()
    expect(page.locator("[data-order]")).to_have_count(1)
    assert [shop.gateway.payments[number].refunded for number in late] == [100, 100]


def test_a_bulk_hand_over_takes_no_case_from_a_colleague_unawares(visit, open_shop):
    shop = open_shop()
    taken, known, free = [paid_after_close(shop) for _ in range(3)]
    bo, page = Desk(shop, "Bo", "agent"), visit(shop, "/stuck", name="Ada")
    first, second, _ = sorted(case["id"] for case in shop.ok("GET", "/cases")["cases"])
    dialog = page.get_by_role("dialog")
    bo.use(("post", f"/cases/{second}/claim"))
    page.locator("[data-select-all]").check()
    scenes.press(page, "Bulk hand over")
    dialog.locator("[name=note]").fill("Ring the buyer")
    bo.use(("post", f"/cases/{first}/claim"))

    scenes.press(dialog, "Hand over")

    eventually(lambda: shop.events(free, "case.assigned") or page.locator("dialog .form-error").inner_text())
    assert bo.every_order("/stuck?owner=Bo") == [taken, known]
    assert "Ring the buyer" not in bo.read("/stuck")
    expect(dialog.locator(".form-error")).to_contain_text(f"in the meantime: {taken} (Bo).")

    scenes.press(dialog, "Hand over")

    expect(page.locator("#mine-count")).to_have_text("3")
    assert bo.read("/stuck").count("Ring the buyer") == 3


def test_an_order_offers_reopen_only_while_its_stock_is_there(open_shop):
    shop = open_shop()
    desk, mug = Desk(shop), [{"sku": "MUG", "quantity": 1}]
    shop.set_stock("MUG", 1)
    numbers = paid_after_close(shop, items=mug), shop.act(shop.place(items=mug), "close")["number"]

    for on_hand in (0, 1):
        shop.set_stock("MUG", on_hand)
        for path in (f"/orders/{number}" for number in numbers):
            assert ("Reopen" in desk.buttons(path)) == bool(on_hand)
