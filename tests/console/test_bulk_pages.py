import csv
import io
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.bulk.test_jobs import finished, preview, run
from tests.console import scenes
from tests.console.desks import Desk
from tests.support.api import moment
from tests.support.browser import axe_violations, is_live
from tests.support.shops import TESTER
from webapp.bulk import jobs, starting, steps


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def previewing(page):
    expect(page.get_by_role("heading", name="Nothing has changed yet")).to_be_visible()
    is_live(page)
    return {
        label: int(figure)
        for label, figure, *_ in (
            text.replace("\n\n", "\n").split("\n") for text in page.locator(".stat").all_inner_texts()
        )
    }


def finish(page, start):
    button(page, start).dblclick()
    expect(page.locator(".page-header .badge")).to_contain_text("Finished")
    expect(page.locator("[data-outcome=queued], [data-outcome=asked]")).to_have_count(0)
    rows = page.locator("[data-item]")
    return dict(rows.evaluate_all("rows => rows.map(({dataset}) => [dataset.item, dataset.outcome])"))


def download(page):
    with page.expect_download() as started:
        page.get_by_role("link", name="Export CSV").click()
    return list(csv.DictReader(io.StringIO(Path(started.value.path()).read_text("utf-8-sig"))))


def test_a_list_from_finance(open_shop, visit):
    shop = open_shop()
    for number in ("1001", "INV 2027/7", "<b>1003</b>", "1004"):
        shop.place(number=number, amount=1250, items=[{"sku": "tea", "quantity": 2}])
    shop.act("1004", "pay", reference="bank")
    page = visit(shop, "/bulk", role="agent")
    assert axe_violations(page) == {}

    pasted = '订单号\n＃１００１，"INV 2027/7"\u00a0\n<b>1003</b>\t1004\n1001\n9999\n2.02701E+17'
    page.get_by_label("Order numbers").fill(pasted)
    page.get_by_label("Bulk extend").check()
    button(page, "Preview").click()
    page.get_by_label("All columns").check()
    button(page.get_by_role("dialog"), "Preview").click()

    assert previewing(page) == {"Found": 4, "Not found": 2, "Repeated": 1, "Ineligible": 1}
    expect(page.locator("#job")).to_contain_text("A spreadsheet has rounded some numbers")
    expect(page.locator(".facts")).to_have_text("Orders3 Amount$37.50 Units6")
    assert axe_violations(page) == {}
    shop.act("<b>1003</b>", "extend", seconds=1)

    results = finish(page, "Extend 3 orders")

    assert results == {
        "1001": "done",
        "INV 2027/7": "done",
        "<b>1003</b>": "failed",
        "1004": "ineligible",
        "9999": "missing",
        "2.02701E+17": "unreadable",
    }
    assert {row["Order number"].strip(): row["Result"] for row in download(page)} == results
    assert axe_violations(page) == {}
    button(page, "Retry the failures").click()
    assert previewing(page)["Found"] == 1
    assert finish(page, "Extend 1 order") == {"<b>1003</b>": "done"}
    assert len(shop.events("1001", "order.extended")) == 1


@pytest.mark.parametrize(
    ("language", "refusal", "column", "start"),
    [
        ("en", "Line 2 has words", "Column 1", "Close 2 orders"),
        ("zh_Hans", "第 2 行", "第 1 列", "关闭 2 个订单"),
    ],
)
def test_prose_is_refused_and_a_column_is_picked(open_shop, visit, language, refusal, column, start):
    shop = open_shop()
    for number in ("1001", "1002", "2500"):
        shop.place(number=number)
    page = visit(shop, "/bulk", role="agent")
    page.context.add_cookies([{"name": "language", "value": language, "url": shop.url}])
    page.reload()
    is_live(page)
    page.locator("[name=verb][value=close]").check()
    page.locator("textarea").fill("1002\n1001 refund 25 on 3 May")
    page.locator("main [type=submit]").click()
    expect(page.locator("main .form-error")).to_contain_text(refusal)

    page.locator("textarea").fill('1001\tAlice "Al" <b>Wu</b>\t2500\n1002\t李雷\t1990')
    page.locator("main [type=submit]").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text('Alice "Al" <b>Wu</b> · 李雷')
    assert axe_violations(page) == {}
    dialog.get_by_label(column).check()
    dialog.locator("[type=submit]").click()

    expect(button(page, start)).to_be_visible()
    expect(page.locator("[data-item] .subject a")).to_have_text(["1001", "1002"])


def test_a_preview_as_the_first_release_stored_it_still_shows(open_shop, visit):
    shop = open_shop()
    reading = starting.read_pasted(shop.services, shop.place())
    job_id = starting.preview(shop.services, "user:ada", jobs.Action.CLOSE, reading)
    stored = {"amounts": {}, "units": 0, "repeated": 0, "headings": [], "columns": [1, 3], "elsewhere": 2}
    shop.services.database.write(lambda tx: jobs.change(tx, job_id, preview=stored))

    page = visit(shop, f"/bulk/{job_id}")

    expect(page.locator("#job")).to_contain_text("in column 1, 3.")
    expect(page.locator("#job")).to_contain_text("were left out: 2.")


def test_a_form_that_is_sent_before_the_script_has_come_keeps_what_was_typed(open_shop, visit):
    page = visit(open_shop(), "/bulk")
    page.route("**/main.js*", lambda route: route.fulfill(content_type="text/javascript", body=""))
    page.reload()
    page.get_by_label("Order numbers").fill("1001")
    page.get_by_label("Bulk extend").check()

    button(page, "Preview").click()  # which waits for any navigation that it starts

    assert page.url.endswith("/bulk")
    expect(page.get_by_label("Order numbers")).to_have_value("1001")


def test_select_all_touches_only_the_previewed_orders_and_a_mistake_is_undone(open_shop, visit):
    shop = open_shop()
    shop.set_stock("tea", 100)
    basket = [{"sku": "tea", "quantity": 1}]
    numbers = shop.place_many([shop.new_order(customer="Li Lei", items=basket) for _ in range(60)])
    paid = shop.place_with_attempt(customer="Li Lei")
    shop.gateway.pay(paid)
    other = shop.place(customer="Ada")
    page = visit(shop, "/orders?q=li", role="agent")

    button(page, "Act on the whole list").click()
    page.get_by_role("radio", name="Bulk close").check()
    assert axe_violations(page) == {}
    button(page, "Preview").click()
    assert previewing(page)["Found"] == 61
    later = shop.place(customer="Li Lei")
    assert finish(page, "Close 61 orders")[paid] == "failed"

    expect(page.locator("[data-outcome=failed]")).to_contain_text("has been paid")
    assert {order["number"] for order in shop.orders(status="closed")} == set(numbers)
    assert {order["number"] for order in shop.orders(status="pending")} == {other, later}
    assert shop.stock("tea") == (100, 0)

    button(page, "Reopen these").click()
    assert previewing(page)["Found"] == 60
    finish(page, "Reopen 60 orders")
    assert (shop.orders(status="closed"), shop.stock("tea")) == ([], (100, 60))
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("[data-item]")).to_have_count(10)


def test_ticked_orders_are_closed_and_the_list_is_exported(open_shop, visit):
    shop = open_shop()
    ticked, kept = shop.place(), shop.place(number="0042", customer="李雷")
    page = visit(shop, "/orders", role="agent", timezone_id="Asia/Shanghai")

    page.get_by_label(f"Select {ticked}").check()
    button(page, "Bulk close").click()
    previewing(page)
    assert finish(page, "Close 1 order") == {ticked: "done"}

    page.goto(f"{shop.url}/orders")
    (row,) = download(page)
    assert (row["Order number"], row["Customer"], row["Deadline"][-6:]) == (f"{kept}\t", "李雷", "+08:00")


def test_a_provider_outage_is_sat_out_with_a_pause_and_a_bulk_extend(open_shop, visit):
    shop = open_shop()
    shop.gateway.fault = "down"
    numbers = [shop.place_with_attempt(timeout_seconds=0.2) for _ in range(3)]
    far_off = shop.place(timeout_seconds=86_400)
    page = visit(shop, "/orders")
    expect(page.locator("#banners")).to_contain_text("3 orders are kept open")
    button(page, "Bulk extend them").click()
    assert previewing(page)["Found"] == 3

    button(page, "Pause closing").click()
    page.get_by_role("dialog").get_by_label("Reason (optional)").fill("gateway down")
    assert axe_violations(page) == {}
    page.get_by_role("dialog").get_by_role("button", name="Pause closing").click()
    expect(page.locator("#banners")).to_contain_text("gateway down")
    page.locator("#other-notices summary").click()
    numbers.append(shop.place(timeout_seconds=0.01))
    with page.expect_navigation():
        button(page, "Bulk extend those due by then").click()
    previewing(page)
    assert finish(page, "Extend 4 orders") == dict.fromkeys(numbers, "done")

    shop.gateway.fault = None
    button(page, "Resume closing").click()
    button(page, "Resume now").click()
    expect(page.locator("#banners")).not_to_contain_text("paused")
    for order in map(shop.order, numbers):
        assert (order["status"], order["stuck"]) == ("pending", [])
        assert moment(order["deadline"]) > datetime.now(UTC) + timedelta(minutes=20)
    assert shop.events(far_off, "order.extended") == []


def test_a_job_on_the_stuck_queue_is_cancelled_and_its_rest_is_run(open_shop, visit, monkeypatch):
    shop = open_shop()
    number = shop.place()
    shop.act(number, "pay", 202, reference="bank", amount=1)
    shop.place()
    page = visit(shop, "/stuck?reason=amount_mismatch", role="agent")
    button(page, "Act on the whole list").click()
    page.get_by_role("radio", name="Bulk extend").check()
    button(page, "Preview").click()

    with monkeypatch.context() as held_up:
        held_up.setattr(steps, "advance", lambda *_: 0.05)
        button(page, "Extend 1 order").click()
        button(page, "Cancel the rest").click()
        expect(page.locator("[data-outcome=cancelled]")).to_be_visible()
    button(page, "Run the rest").click()

    previewing(page)
    assert finish(page, "Extend 1 order") == {number: "done"}
    assert len(shop.events(number, "order.extended")) == 1


def test_a_finished_job_offers_only_what_has_an_order_to_work_on(shop):
    desk = Desk(shop)
    numbers = found_paid, paid_since, part_paid, changed, _ = [shop.place_with_attempt() for _ in range(5)]
    job_id = preview(shop.services, "close", numbers)
    shop.gateway.pay(found_paid)
    shop.act(paid_since, "pay", reference="bank")
    shop.act(part_paid, "pay", 202, reference="cash", amount=1)
    shop.act(changed, "extend", seconds=1)
    starting.start(shop.services, TESTER, job_id)
    assert finished(shop.services, job_id).counts == {"failed": 4, "done": 1}

    def offered():
        return desk.buttons(f"/bulk/{job_id}").keys() & {"Retry the failures", "Reopen these"}

    assert offered() == {"Retry the failures", "Reopen these"}
    shop.act(changed, "close")
    assert offered() == {"Reopen these"}
    run(shop, "reopen", numbers)
    shop.act(changed, "pay", reference="post")
    assert offered() == set()


def test_only_a_list_with_orders_can_be_acted_on_as_a_whole(open_shop, visit):
    shop = open_shop()
    scenes.unmatched_money(shop, "PAY-1")
    desk, page = Desk(shop), visit(shop, "/stuck")
    lists = ("/stuck", "/orders", "/orders?due_to=2999-01-01", "/orders?status=closed")

    def offered():
        return [len(re.findall("Act on the whole list|Extend these", desk.read(path))) for path in lists]

    assert offered() == [0, 0, 0, 0]
    scenes.provider_outage(shop, 5)  # the queue folds it into a line, with no rows
    assert offered() == [1, 1, 2, 0]
    expect(button(page, "Act on the whole list")).to_be_visible()
