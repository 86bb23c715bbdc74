from sqlalchemy import select

from tests.console import scenes
from tests.console.desks import Desk
from tests.support.money import paid_after_close
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.actions import rules, webhooks
from webapp.store.tables.orders import cases, events, orders

OFF = {"reopen_late_payments": False, "refund_late_up_to": {}, "seconds_after_outage": 0}
MUG = [{"sku": "MUG", "quantity": 1}]


def timed_out(shop, **fields):
    number = shop.place_with_attempt(timeout_seconds=0.3, **fields)
    eventually(lambda: shop.order(number)["status"] == "closed")
    return number


def pay_late(shop, number):
    shop.gateway.set_state(number, "paid")
    shop.notify(number)
    rules.attend_to_late_money(shop.services)


def by_rules(shop, number):
    its = select(events.c.type, events.c.actor).join(orders, orders.c.id == events.c.order_id)
    with shop.database.read() as tx:
        rows = tx.execute(its.where(orders.c.number == number)).all()
    return {type: actor for type, actor in rows if actor.startswith("rule:")}


def test_a_put_changes_only_what_it_names_and_is_audited(open_shop):
    shop = open_shop()
    assert shop.ok("GET", "/rules") == OFF
    shop.ok("PUT", "/rules", {"refund_late_up_to": {"usd": 5000}})
    assert shop.ok("PUT", "/rules", {"seconds_after_outage": 60})["refund_late_up_to"] == {"USD": 5000}
    shop.as_role("lead").ok("PUT", "/rules", {"reopen_late_payments": True}, 403)

    desk = Desk(shop)
    assert desk.use(("dialog", "/admin/rules/refund"), currency="jpy", amount="3,000")["ok"]
    assert desk.use(("dialog", "/admin/rules/reopen"))["ok"]
    assert desk.use(("dialog", "/admin/rules/outage"), minutes="0")["ok"]

    both = {"reopen_late_payments": True, "refund_late_up_to": {"JPY": 3000, "USD": 5000}}
    assert shop.ok("GET", "/rules") == OFF | both
    assert "$50.00" in desk.read("/admin/rules")
    assert desk.read("/admin/audit").count("Set the rule") == 5
    assert shop.ok("PUT", "/rules", dict.fromkeys(OFF)) == OFF


def test_late_money_is_reopened_refunded_or_left(shop):
    shop.set_stock("MUG", 1)
    earlier = paid_after_close(shop)
    first, second = timed_out(shop, items=MUG), timed_out(shop, items=MUG)
    large = timed_out(shop, items=MUG, amount=101)
    untracked = timed_out(shop, items=[{"sku": "WRAP", "quantity": 1}])
    cancelled, euros = shop.place_with_attempt(), shop.place_with_attempt(currency="EUR")
    shop.act(cancelled, "close")
    shop.act(euros, "close")
    shop.ok("PUT", "/rules", {"reopen_late_payments": True, "refund_late_up_to": {"USD": 100}})
    paid_before = shop.act(scenes.paid(shop), "cancel")["number"]

    for number in (first, second, large, untracked, cancelled, euros):
        pay_late(shop, number)

    assert shop.order(first)["status"] == "paid"
    assert by_rules(shop, first)["order.reopened"] == "rule:reopen_late_payments"
    eventually(lambda: shop.order(second)["refunded"] == shop.order(cancelled)["refunded"] == 100)
    assert by_rules(shop, cancelled)["payment.refund_requested"] == "rule:refund_late_up_to"
    for number in (earlier, large, untracked, euros, paid_before):
        assert (shop.order(number)["stuck"], by_rules(shop, number)) == (["paid_after_close"], {})
    with shop.database.read() as tx:
        ended = tx.execute(select(cases.c.outcome, cases.c.ended_by).where(cases.c.ended_at > 0)).all()
    assert sorted(ended) == [
        ("order.reopened", "rule:reopen_late_payments"),
        *[("payment.refund_requested", "rule:refund_late_up_to")] * 2,
    ]


def test_no_rule_undoes_a_cancellation_that_the_shop_made_after_the_timeout(shop):
    shop.ok("PUT", "/rules", {"reopen_late_payments": True, "refund_late_up_to": {"USD": 100}})
    small, large, changed_back = timed_out(shop), timed_out(shop, amount=101), timed_out(shop)
    for number in (small, small, large, changed_back):
        shop.act(number, "cancel", reason="Suspected fraud")
    shop.act(changed_back, "reopen", timeout_seconds=0.01)
    shop.until(changed_back, status="closed")

    for number in (small, large, changed_back):
        pay_late(shop, number)

    assert [shop.order(each)["status"] for each in (small, large, changed_back)] == [
        "closed",
        "closed",
        "paid",
    ]
    eventually(lambda: shop.gateway.payments[small].refunded == 100)
    assert shop.order(large)["stuck"] == ["paid_after_close"]
    assert len(shop.events(small, "order.cancelled")) == 1
    assert "Suspected fraud" in Desk(shop).read(f"/orders/{large}")


def test_no_rule_acts_while_watching(open_shop):
    shop = open_shop()
    number = timed_out(shop)
    shop.ok("PUT", "/rules", {"reopen_late_payments": True, "refund_late_up_to": {"USD": 100}})
    shop.services.watch.by_setting = True

    pay_late(shop, number)

    assert (shop.order(number)["stuck"], by_rules(shop, number)) == (["paid_after_close"], {})


def test_an_outage_gives_more_time_but_not_to_a_close_that_was_asked_for(open_shop):
    shop = open_shop()
    shop.ok("PUT", "/rules", {"seconds_after_outage": 600})
    [asked] = scenes.provider_outage(shop, 1)
    due = shop.place_with_attempt(timeout_seconds=0.01)

    def requeried(number):
        shop.call("POST", f"/orders/{number}/requery", {})
        return shop.order(number)

    eventually(lambda: requeried(due)["stuck"])
    shop.gateway.fault = None
    eventually(lambda: requeried(asked)["status"] == "closed" and not requeried(due)["stuck"])
    assert shop.order(due)["status"] == "pending"
    assert by_rules(shop, due) == {"order.extended": "rule:seconds_after_outage"}


def test_a_shop_that_cannot_be_reached_gives_more_time(open_shop, receiver):
    shop = open_shop()
    shop.ok("PUT", "/rules", {"seconds_after_outage": 600})
    webhooks.add_endpoint(shop.services, TESTER, receiver.url, [], ask=True)
    receiver.stop()
    due = shop.place(timeout_seconds=0.01)

    eventually(lambda: shop.call("POST", f"/orders/{due}/requery", {}) and by_rules(shop, due))

    assert (shop.order(due)["status"], shop.order(due)["stuck"]) == ("pending", [])
