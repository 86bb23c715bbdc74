"""Watching only, judged by what reaches the provider and the shop. And going live."""

from click.testing import CliRunner

from tests.bulk.test_jobs import refusals, run
from tests.console.desks import Desk
from tests.shop.trials import follow, shows, until_exported
from tests.support.asked_shop import AskedShop
from tests.support.shop_tables import CANCELLED, UNPAID, local
from tests.support.shops import TESTER, account_for, new_gateway
from tests.support.waiting import eventually
from webapp.calls import watching
from webapp.cli.main import orderwatch
from webapp.orders import schedule
from webapp.queries import stats
from webapp.shop import progress
from webapp.webhooks import endpoints


def hear_everything(shop, receiver):
    heard = []
    endpoint = shop.database.write(lambda tx: endpoints.add(tx, TESTER, receiver.url, [], ask=True))
    receiver.secret = endpoint.secret

    def answer(request):
        heard.append((request.json["type"], request.json["data"].get("number")))
        return 200, {}, [b'{"state": "closed"}']

    receiver.answer = answer
    return heard


def test_nothing_is_closed_or_refunded_by_any_way_in_until_it_goes_live(open_shop, database_url, receiver):
    shop = open_shop(database_url, watch_only=True)
    heard, desk = hear_everything(shop, receiver), Desk(shop)
    overdue, lost, unheard = (shop.place_with_attempt(timeout_seconds=each) for each in (0.1, 600, 600))
    alone, payable = shop.place(timeout_seconds=0.1), shop.place_with_attempt()
    for number in (lost, unheard):
        shop.gateway.pay(number)
    shop.act(unheard, "requery")
    for number in (lost, payable):
        shop.act(number, "cancel")
    shop.until(lost, stuck=["paid_after_close"])

    refused = [
        shop.act(overdue, "close", 409),
        shop.act(alone, "close", 409, force=True),
        shop.act(lost, "refund", 409),
        shop.act(payable, "reopen", 409),
        shop.ok("PATCH", f"/orders/{overdue}", {"amount": 5, "replace_payments": True}, 409),
    ]
    assert {each["code"] for each in refused} == {"watching_only"}
    assert refusals(shop, run(shop, "close", [overdue, alone]).id) == dict.fromkeys(
        [overdue, alone], "watching_only"
    )
    assert desk.use(("post", f"/order-actions/close?order={overdue}"))["ok"] is False
    assert {"Close", "Refund", "Reopen"}.isdisjoint(map(str.strip, desk.buttons("/orders?status=all")))
    assert all("Watching only." in desk.read(page) for page in ("/", "/stuck", "/stock", f"/orders/{lost}"))
    until_exported(
        desk,
        {
            "Cancelled though paid": {lost: "1.00"},
            "Paid, but unpaid in the shop": {unheard: "1.00"},
            "Cancelled but still payable": {payable: "1.00"},
            "Overdue and still open": {overdue: "1.00", alone: "1.00"},
        },
    )
    last = shop.place()
    eventually(lambda: ("order.created", last) in heard)
    assert all(watching.may_deliver(type) for type, _ in heard)
    assert not {"order.closed", "order.paid", "order.close_proposed"} & {type for type, _ in heard}
    assert set(shop.gateway.calls) == {"/query"}
    with shop.database.read() as tx:
        assert stats.closing_lag(tx) == 0

    shop.stop()
    live = open_shop(database_url, gateway=shop.gateway)
    for number in (overdue, alone):
        live.until(number, within=120, status="closed")
        eventually(lambda number=number: ("order.closed", number) in heard)
    eventually(lambda: shop.gateway.payments[payable].state == "closed")
    assert ("order.closed", lost) not in heard


def test_what_was_queued_before_or_planned_by_mistake_is_held_at_the_edge(open_shop, receiver, monkeypatch):
    shop = open_shop()
    late = shop.place_with_attempt()
    shop.act(late, "close")
    shop.gateway.set_state(late, "paid")
    shop.notify(late)
    shop.until(late, stuck=["paid_after_close"])
    shop.gateway.refund_outcome = "pending"
    heard = hear_everything(shop, receiver)
    answer, receiver.answer = receiver.answer, lambda request: 500
    shop.act(late, "refund", 202)
    shop.act(queued := shop.place(), "cancel")
    eventually(lambda: receiver.requests)
    shop.stop()
    shop.gateway.calls.clear()
    receiver.answer = answer
    held, may_call = [], watching.may_call
    monkeypatch.setattr(schedule, "_plan_watching", schedule._plan)
    monkeypatch.setattr(watching, "may_call", lambda job: may_call(job) or held.append(type(job).__name__))

    shop = open_shop(gateway=shop.gateway, watch_only=True)
    shop.act(shop.place_with_attempt(), "cancel")

    eventually(lambda: set(held) == {"Check", "RefundCall"})
    eventually(lambda: ("order.created", queued) in heard)
    last = shop.place()
    eventually(lambda: ("order.created", last) in heard)
    assert set(shop.gateway.calls) == {"/query"}
    assert {type for type, _ in heard} <= {"order.created", "attempt.registered", "order.unstuck"}


def test_a_followed_shop_goes_live_by_being_asked_and_a_stale_row_undoes_nothing(
    open_shop, shop_file, receiver
):
    gateway = new_gateway()
    for number in ("overdue", "paid-meanwhile"):
        shop_file.add(number, via="wechat", at=local(hours=1))
        gateway.open(number, 1999, "CNY")
    shop = follow(open_shop, shop_file, gateway)
    shows(shop, "paid-meanwhile")
    shop.stop()
    shop = open_shop(gateway=gateway, providers={"wechat": account_for(gateway)})
    assert shop.act("overdue", "close", 409)["code"] == "watching_only", "though its settings are gone"
    shop.stop()
    shop = follow(open_shop, shop_file, gateway)
    assert "would close at once: 2." in Desk(shop).read("/webhooks/add")

    AskedShop(receiver, shop).answers["paid-meanwhile"] = {"state": "paid"}
    shop.until("overdue", status="closed")
    shop.until("paid-meanwhile", status="paid")

    def read_again(number):
        """Waits until the table has been read since."""
        shop_file.set(number, cancel_time=local(seconds=0))
        for _ in range(2):
            began = shop.services.now()
            eventually(lambda began=began: (unpaid_read_at(shop) or 0) > began)
        return shop.order(number)["status"]

    assert read_again("overdue") == "closed", "the row, still unpaid, is only behind"
    shop_file.set("overdue", status=CANCELLED)
    read_again("overdue")
    shop.act("overdue", "reopen")
    assert read_again("overdue") == "pending", "the row, still cancelled, is only behind"
    shop_file.set("overdue", status=UNPAID)
    read_again("overdue")
    shop_file.set("overdue", status=CANCELLED)
    shop.until("overdue", status="closed")
    assert gateway.payments["overdue"].state == "closed"


def unpaid_read_at(shop):
    with shop.database.read() as tx:
        return progress.current(tx).unpaid_read_at


def test_the_command_that_goes_live_names_what_would_close(open_shop, shop_file, tmp_path, monkeypatch):
    shop_file.add("overdue", at=local(hours=1))
    shop_file.add("in-time")
    shop = follow(open_shop, shop_file)
    shows(shop, "in-time")
    shop.stop()
    monkeypatch.chdir(tmp_path)

    result = CliRunner().invoke(
        orderwatch, ["webhook", "add", "http://127.0.0.1:9/", "--ask"], env={"ORDERWATCH_DATA_DIR": "."}
    )

    assert result.stderr.endswith("would close at once: 1.\n  overdue  19.99 CNY\n")
    assert result.stdout.startswith("whsec_")
