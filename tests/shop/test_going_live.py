"""From a trial to live, judged by the shop's own table and the provider's books."""

import json

from sqlalchemy import func, select

from tests.console.desks import Desk
from tests.shop.trials import follow, shows, until_exported
from tests.support.shop_tables import CANCELLED, PAID, UNPAID, local
from tests.support.shops import TESTER, new_gateway
from tests.support.waiting import eventually
from webapp.clock import DAY
from webapp.queries.trial import Trial
from webapp.shop.missed_payments import tell_the_shop
from webapp.store.tables.following import followed_orders
from webapp.webhooks import endpoints

MOVES = {
    "order.close_proposed": (UNPAID, CANCELLED),
    "order.closed": (UNPAID, CANCELLED),
    "order.reopened": (CANCELLED, UNPAID),
    "order.paid": (UNPAID, PAID),
}


def add_handler(shop, table, receiver):
    """The manual's: it goes by the status alone."""

    def answer(request):
        number = request.json["data"].get("number")
        if request.json["type"] not in MOVES:
            return 204
        old, new = MOVES[request.json["type"]]
        if table.status(number) == old:
            table.set(number, status=new)
        state = "closed" if table.status(number) == CANCELLED else "paid"
        return 200, {}, [json.dumps({"state": state}).encode()]

    receiver.answer = answer
    receiver.secret = shop.database.write(
        lambda tx: endpoints.add(tx, TESTER, receiver.url, [], ask=True)
    ).secret


def test_the_shop_hears_of_missed_payments_and_keeps_what_its_query_leaves_out(
    open_shop, database_url, shop_file, receiver
):
    gateway = new_gateway()
    shop_file.add("old", at=local(days=2))
    for number in ("missed", "noticed", "cash-all-along", "cash-now", "abandoned"):
        shop_file.add(number, via="wechat", at=local(hours=1))
        gateway.open(number, 1999, "CNY")
    for number in ("missed", "noticed"):
        gateway.pay(number)
    shop_file.set("noticed", status=PAID)
    shop = follow(open_shop, shop_file, gateway, database_url)
    shows(shop, "missed", status="paid")
    shop.stop()

    shop_file.set("cash-all-along", pay_type="cash")
    query = shop_file.settings()["query"] + " WHERE pay_type IS NULL OR pay_type <> 'cash'"
    shop = follow(open_shop, shop_file, gateway, database_url, query=query, look_back_days=1)
    desk = Desk(shop)
    shop_file.set("cash-now", pay_type="cash")
    until_exported(
        desk,
        {
            "Paid, but unpaid in the shop": {"missed": "19.99"},
            "Overdue and still open": {"old": "19.99", "abandoned": "19.99"},
            "No longer in the query": {"cash-all-along": "19.99", "cash-now": "19.99"},
        },
    )
    assert "would close at once: 2." in desk.read("/trial")
    assert "unpaid in the shop: 1. Its handler is told" in desk.read("/trial")

    add_handler(shop, shop_file, receiver)
    shop.database.write(tell_the_shop)  # as each further instance does

    wanted = {"missed": PAID, "abandoned": CANCELLED, "old": CANCELLED}
    eventually(lambda: {number: shop_file.status(number) for number in wanted} == wanted)
    assert [shop_file.status("cash-all-along"), shop_file.status("cash-now")] == [UNPAID, UNPAID]
    shop_file.set("cash-now", pay_type="wechat")
    eventually(lambda: shop_file.status("cash-now") == CANCELLED)
    assert (gateway.payments["cash-now"].state, shop_file.status("cash-all-along")) == ("closed", UNPAID)
    assert [it["data"]["number"] for it in receiver.accepted() if it["type"] == "order.paid"] == ["missed"]


def test_late_money_reopens_a_row_that_timed_out_but_not_one_cancelled_before(open_shop, shop_file, receiver):
    gateway = new_gateway()
    for number in ("timed-out", "unwanted"):
        shop_file.add(number, via="wechat", at=local(days=4))
        gateway.open(number, 1999, "CNY")
    shop = follow(open_shop, shop_file, gateway, timeout_seconds=4 * 86_400 + 600)
    shop.ok("PUT", "/rules", {"reopen_late_payments": True})
    add_handler(shop, shop_file, receiver)
    handle = receiver.answer

    def answer_after_the_row_is_read(request):
        reply = handle(request)
        if request.json["type"] == "order.close_proposed":
            eventually(lambda: shop.events(request.json["data"]["number"], "order.closed"))
        return reply

    receiver.answer = answer_after_the_row_is_read
    for number in gateway.payments:
        shows(shop, number)
        shop.ok("PATCH", f"/orders/{number}", {"deadline": local(minutes=1) + "+08:00"})
        assert shop.until(number, status="closed")["closed_by"] != "api"

    shop_file.set("timed-out", cancel_time=local(seconds=0))
    shop_file.set("unwanted", cancel_time=local(minutes=5))  # as a replica that was behind now shows
    eventually(lambda: shop.events("unwanted", "order.cancelled"))
    for number in ("unwanted", "timed-out"):
        gateway.set_state(number, "paid")
        shop.act(number, "requery")

    eventually(lambda: shop_file.status("timed-out") == PAID)
    assert (shop_file.status("unwanted"), shop.order("unwanted")["stuck"]) == (
        CANCELLED,
        ["paid_after_close"],
    )


def lateness(shop):
    with shop.database.read() as tx:
        return Trial(tx, DAY).lateness()


def test_our_own_closes_do_not_count_for_how_late_the_shops_timer_is(open_shop, shop_file, receiver):
    shop_file.add("theirs", CANCELLED, at=local(hours=1), cancelled=local(minutes=20))
    shop_file.add("ours", at=local(hours=5))
    shop = follow(open_shop, shop_file)
    shows(shop, "ours")
    before = lateness(shop)

    add_handler(shop, shop_file, receiver)
    shop.until("ours", status="closed")
    shop_file.set("ours", cancel_time=local(seconds=0))
    with_time = select(func.count(followed_orders.c.cancelled_at))
    eventually(lambda: shop.database.write(lambda tx: tx.execute(with_time).scalar()) == 2)

    assert (lateness(shop), before.count_of_orders) == (before, 1)


def test_nor_do_they_for_a_shop_that_reports_its_cancellations(open_shop):
    shop = open_shop(watch_only=True)
    theirs, ours = (shop.place(deadline=local(minutes=n) + "+08:00") for n in (1, 50))
    shop.act(theirs, "cancel")
    before = lateness(shop)
    shop.stop()

    shop = open_shop()
    shop.until(ours, status="closed")

    assert (lateness(shop), before.count_of_orders) == (before, 1)
