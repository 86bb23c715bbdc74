"""What people decide about money, judged by the gateway's books and by what they meant."""

import csv
import io
import json
import re

from tests.console.desks import Desk
from tests.support.money import card, open_cases_after_five_minutes, pay
from webapp import ASSETS


def figures(shop, number):
    """Those that are not zero, by currency."""
    every = shop.order(number)["money"]
    return {each.pop("currency"): {name: n for name, n in each.items() if n} for each in every}


def standing(shop, number):
    order = shop.order(number)
    return order["status"], order["received"], order["stuck"]


def with_card(shop, amount, currency="USD", **fields):
    number = shop.place(**fields)
    card(shop, number, amount, currency)
    return number


def test_the_rest_may_come_another_way_and_is_never_booked_as_a_refund(shop):
    number = with_card(shop, 95)

    assert shop.act(number, "settle", 409, reference="last 5 in cash")["code"] == "outcome_needed"
    order = shop.act(number, "settle", reference="last 5 in cash", outcome="rest_paid")

    assert (order["status"], order["refunds"], order["stuck"]) == ("paid", [], [])
    assert figures(shop, number) == {"USD": {"due": 100, "received": 100}}


def test_a_deposit_is_kept_as_the_order_closes_and_only_later_money_is_a_case(shop):
    shop.set_stock("mug", 1)
    number = with_card(shop, 30, items=[{"sku": "mug", "quantity": 1}])
    shop.gateway.open("balance", 70, "USD")
    shop.act(number, "payments", 201, provider="gw", reference="balance")

    order = shop.act(number, "keep")

    assert (order["status"], order["refunds"], order["stuck"]) == ("closed", [], [])
    assert figures(shop, number) == {"USD": {"received": 30, "kept": 30}}
    assert shop.stock("mug") == (1, 0) and not shop.gateway.pay("balance")
    card(shop, number, 20, name="late")
    assert shop.order(number)["to_refund"] == 20
    shop.act(number, "reopen")
    assert figures(shop, number) == {"USD": {"due": 100, "received": 50, "still_to_pay": 50}}
    shop.act(number, "close", 409)


def test_a_deposit_is_not_kept_from_a_buyer_who_has_paid_the_balance(shop):
    number = with_card(shop, 30)
    shop.gateway.open("balance", 70, "USD")
    shop.act(number, "payments", 201, provider="gw", reference="balance")
    shop.gateway.pay("balance")

    assert shop.act(number, "keep", 202)["status"] == "paid"
    assert figures(shop, number) == {"USD": {"due": 100, "received": 100}}


def test_the_figures_show_what_was_accepted(shop):
    short, double, desk = with_card(shop, 60), with_card(shop, 200), Desk(shop)

    assert [shop.act(number, "accept")["balance"] for number in (short, double)] == [0, 0]

    assert figures(shop, short) == {"USD": {"due": 100, "received": 60, "written_off": 40}}
    assert figures(shop, double) == {"USD": {"due": 100, "received": 200, "kept": 100}}
    assert re.search(r"Written off</p><p[^>]*>\$0.40", desk.read(f"/orders/{short}"))
    card(shop, short, 40, name="rest")
    assert standing(shop, short) == ("paid", 100, [])


def test_the_queue_and_its_export_give_all_that_is_owed_in_every_currency(shop):
    thrice, mixed, desk = with_card(shop, 100), with_card(shop, 120), Desk(shop)
    for name in ("second", "third"):
        card(shop, thrice, 100, name=name)
    card(shop, mixed, 90, "EUR", name="euros")
    shop.gateway.refund_outcome = "failed"
    shop.act(thrice, "refund", 409)

    cases = shop.ok("GET", "/cases")["cases"]
    rows = list(csv.reader(io.StringIO(desk.read("/export/stuck.csv"))))[1:]

    assert {c["number"]: c["sums"] for c in cases} == {thrice: {"USD": 200}, mixed: {"USD": 20, "EUR": 90}}
    assert {(row[0], *row[2:4]) for row in rows} == {
        (thrice, "2.00", "USD"),
        (mixed, "0.20", "USD"),
        (mixed, "0.90", "EUR"),
    }
    assert all(sum in desk.read("/stuck") for sum in (">$2.20<", ">€0.90<", "$0.20 + €0.90"))
    assert desk.every_order("/stuck?currency=EUR") == [mixed]
    assert "To give back 0.90 EUR" in desk.read("/export/orders.csv?status=all")
    assert desk.press(f"/orders/{mixed}", "Claim")["ok"]
    assert "€0.90" in desk.read("/stuck?owner=Ada") and "€0.90" not in desk.read("/stuck?unowned=true")


def test_a_payment_for_two_orders_is_split_and_can_be_moved_back_and_refunded(shop):
    first, second = with_card(shop, 250), shop.place()

    shop.act(first, "move", to=second, amount=100)

    assert standing(shop, second) == ("paid", 100, [])
    assert [each["amount"] for each in shop.ok("GET", "/payments")["payments"]] == [250]
    assert figures(shop, first) == {"USD": {"due": 100, "received": 150, "to_give_back": 50}}
    assert shop.act(first, "move", 409, to=second, amount=151)["code"] == "not_that_much"
    assert shop.act(first, "move", 409, to=first)["code"] == "same_order"
    shop.act(first, "move", 404, to="nobody")
    shop.act(second, "move", to=first)
    assert standing(shop, second) == ("paid", 0, ["amount_mismatch"])
    assert shop.act(first, "refund")["refunded"] == shop.gateway.payments[first].refunded == 150


def test_a_whole_payment_takes_its_attempt_along_and_old_news_does_not_bring_it_back(shop):
    old, new = shop.place_with_attempt(), shop.place()
    shop.act(old, "close")
    shop.gateway.set_state(old, "paid")
    shop.notify(old)
    shop.act(old, "pay", 202, reference="own id", provider="gw")

    shop.act(old, "move", to=new)
    shop.notify(old)
    shop.act(old, "pay", 202, reference="own id", provider="gw")
    for number in (old, new):
        shop.act(number, "requery")

    assert [standing(shop, number) for number in (old, new)] == [("closed", 0, []), ("paid", 100, [])]
    shop.act(new, "close", force=True)
    assert shop.act(new, "refund")["refunded"] == shop.gateway.payments[old].refunded == 100


def test_attach_shows_its_order_first_and_a_move_undoes_it(shop):
    right, wrong = shop.place(number="AT-1"), shop.place(number="AT-11", customer="Someone Else")
    shop.gateway.open("stray", 100, "USD")
    pay(shop, "stray")
    open_cases_after_five_minutes(shop)
    desk = Desk(shop, role="lead")

    answer = desk.press("/stuck", "Attach", number=wrong)
    assert not answer["ok"] and "Someone Else" in answer["html"]
    assert standing(shop, wrong) == ("pending", 0, [])
    assert desk.press("/stuck", "Attach", number=wrong, shown=wrong)["ok"]
    assert desk.press(f"/orders/{wrong}", "Move to another order", number=right, shown=right)["ok"]
    assert desk.press(f"/orders/{wrong}", "Reopen", minutes=30)["ok"]

    assert [standing(shop, number) for number in (right, wrong)] == [("paid", 100, []), ("pending", 0, [])]
    assert shop.act(wrong, "close")["status"] == "closed"


def test_mark_paid_is_always_further_money_and_a_form_sent_twice_counts_once(shop):
    desk, number = Desk(shop, role="lead"), with_card(shop, 60)
    form = {"reference": "Bank transfer", "amount": "0.10", "version": shop.order(number)["version"]}
    url = f"{shop.url}/order-actions/mark_paid?order={number}"

    assert [desk.client.post(url, form).json()["ok"] for _ in range(2)] == [True, False]
    for reference, amount in (("Bank transfer", "0.10"), (number, "0.20")):
        desk.press(f"/orders/{number}", "The rest came another way", reference=reference, amount=amount)
    assert standing(shop, number) == ("paid", 100, [])

    number = shop.place_with_attempt()
    shop.gateway.pay(number)
    shop.gateway.unanswered = {number}
    desk.press(f"/orders/{number}", "Mark paid", reference="transfer", amount="1")
    shop.notify(number)
    assert standing(shop, number) == ("paid", 200, ["overpaid"])


def test_the_manuals_recipes_give_its_results(open_shop):
    shop = open_shop()
    page = (ASSETS / "docs/orders.md").read_text("utf-8").replace('"cards"', '"gw"')
    recipes = re.findall(r"\$API(/\S+).*?-d '(.*?)'.*?```json(.*?)```", page, re.DOTALL)
    for number in ("1001", "1002", "1003"):
        shop.place(number=number, amount=4990)
    for name in ("card", "again"):
        card(shop, "1003", 4990, name=name)

    assert len(recipes) == 3
    for path, body, result in recipes:
        assert json.loads(result).items() <= shop.call("POST", path, json.loads(body)).json().items()
