"""A money dialog's preview, its result message and what is stored all say the same."""

import html
import re

from playwright.sync_api import expect

from tests.console import scenes
from tests.console.desks import Desk
from tests.console.scenes import button, press
from tests.support.browser import axe_violations
from tests.support.money import card

ACTIONS = [
    *("refund", "returned", "refund_arrived", "never_came", "accept", "keep"),
    *("mark_paid", "same_payment", "another_payment", "move"),
]
LABELS = {
    **{name.lower().replace(" ", "_"): name for name in ("Due", "Received", "Gone back", "Written off")},
    **{name.lower().replace(" ", "_"): name for name in ("Kept", "Still to pay", "To give back")},
    "going_back": "On its way back",
}
SIGNS = {"USD": "$", "EUR": "€"}
STATES = {
    "unpaid": [],
    "short": [60],
    "short, by hand": ["hand 60"],
    "foreign": ["EUR 90"],
    "paid": [100],
    "overpaid": [160],
    "overpaid in two currencies": [120, "EUR 90"],
    "overpaid by hand": [100, "hand 100"],
    "unclear": [100, "vague"],
    "unclear, with no amount": [60, "vague"],
    "accepted": [60, "accept"],
    "confirmed and overpaid": [100, "confirm", "USD 50"],
    "cash on delivery, short": ["unpaid", "hand 60"],
    "late, in two ways": ["close", 60, "hand 40"],
    "kept, then more": [30, "keep", "USD 20"],
    "refused": [160, "refused"],
    "refused, then accepted": [160, "refused", "accept"],
    "unknown": [160, "unknown"],
}


def bring_about(shop, steps):
    number = shop.place()
    for step in steps:
        match str(step).split():
            case [amount] if amount.isdigit():
                card(shop, number, step)
            case ["hand", amount]:
                shop.act(number, "pay", 202, reference="hand", amount=int(amount), separate=True)
            case [currency, amount]:
                card(shop, number, int(amount), currency, name="other")
            case ["vague"]:
                shop.act(number, "pay", 202, reference="vague")
            case ["unpaid"]:
                shop.act(number, "confirm", unpaid=True)
            case ["refused"]:
                shop.gateway.refund_outcome = "failed"
                shop.act(number, "refund", 409)
                shop.gateway.refund_outcome = "succeeded"
            case ["unknown"]:
                shop.gateway.unanswered.add(number)
                for _ in range(3):
                    shop.act(number, "refund", 202)
            case [action]:
                shop.act(number, action)
    return number


def stored(shop, number):
    """As a dialog would write its figures."""
    order, found = shop.order(number), set()
    for each in order["money"]:
        left = each["received"] - each["gone_back"] - each["going_back"] - each["to_give_back"] - each["kept"]
        assert left + each["written_off"] + each["still_to_pay"] == each["due"], each
        found |= {(name, f"{SIGNS[each['currency']]}{each[name] / 100:.2f}") for name in LABELS if each[name]}
    return order["status"], found


def previewed(dialog, column):
    found = {}
    for number, table in re.findall(r'data-order="([^"]+)"(.*?)</table>', dialog, re.DOTALL):
        rows = re.findall(r'data-figure="(\w+)".*?<td>(.*?)</td><td>(.*?)</td>', table)
        figures = {(row[0], row[column]) for row in rows if not row[column].endswith("0.00")}
        found[number] = re.search(r'data-status="(\w+)"', table)[1], figures
    return found


def test_for_every_action_in_every_state_the_preview_the_message_and_the_store_agree(open_shop):
    shop = open_shop()
    desk, done = Desk(shop, role="lead"), set()
    for state, steps in STATES.items():
        number = None
        for action in ACTIONS:
            number = number or bring_about(shop, steps)
            typed = {"move": lambda: {"number": shop.place()}, "mark_paid": lambda: {"amount": "0.40"}}
            typed = typed.get(action, dict)()
            url, where = f"{shop.url}/order-actions/{action}?order={number}", (state, action)
            before = stored(shop, number)
            dialog = html.unescape(desk.client.get(url, params=typed).text)
            assert stored(shop, number) == before, "a preview changes nothing"
            hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', dialog)
            answer = desk.client.post(url, [*hidden, *typed.items(), ("reference", "R")]).json()

            if not (promised := previewed(dialog, 2)):
                assert not answer["ok"] and stored(shop, number) == before, where
                assert answer["message"] in dialog or action == "move", where
                continue
            assert answer["ok"] and previewed(dialog, 1)[number][1] == before[1], (where, answer)
            for each, (status, figures) in promised.items():
                if action == "refund" and state != "unknown":  # the gateway has paid it by now
                    figures = {(name.replace("going", "gone"), sum) for name, sum in figures}
                assert stored(shop, each) == (status, figures), where
                assert f"Order {each}: {status.title()}." in answer["message"], where
            for name, sum in stored(shop, number)[1] - before[1]:
                assert f"{LABELS[name]}: {sum}." in answer["message"], where
            order = shop.order(number)
            assert answer["tone"] == "warn" or not order["stuck"], where
            paid_out = [
                r.amount
                for r in shop.gateway.refunds.values()
                if number in r.reference and r.state != "failed"
            ]
            ours = [r for r in order["refunds"] if (r["kind"], r["state"]) == ("orderwatch", "succeeded")]
            assert sorted(paid_out) == sorted(r["amount"] for r in ours), where
            done.add(action)
            number = None

    assert done == set(ACTIONS)


def test_a_refund_says_what_really_went_back(shop):
    desk = Desk(shop, role="lead")
    partly, accepted = (bring_about(shop, STATES[name]) for name in ("late, in two ways", "refused"))
    retry = desk.buttons(f"/orders/{accepted}")["Retry refund"]
    shop.act(accepted, "accept")

    answer, nothing = desk.press(f"/orders/{partly}", "Refund"), desk.use(retry)

    assert answer["tone"] == "warn" and "Gone back: $0.60. To give back: $0.40." in answer["message"]
    assert nothing["tone"] == "warn" and "Nothing has changed." in nothing["message"]


def test_a_refund_of_unknown_outcome_is_not_called_refused_or_offered_again(shop):
    desk, number = Desk(shop, role="lead"), bring_about(shop, STATES["unknown"])

    for path in ("/stuck", f"/orders/{number}"):
        assert "Refund outcome unknown" in desk.read(path) and "another way" not in desk.read(path)
        assert {"Refund", "Retry refund"}.isdisjoint(desk.buttons(path))
    assert shop.order(number)["to_refund"] == 0
    shop.act(number, "settle", 409, reference="paid again", outcome="returned")


def test_a_dialog_that_has_gone_stale_shows_the_new_sum_before_it_refunds(visit, shop):
    number = bring_about(shop, ["close", 100])
    page = visit(shop, f"/orders/{number}", role="lead")
    dialog = page.get_by_role("dialog")
    going_back = dialog.locator("[data-figure=going_back] td").last
    press(page, "Refund")
    expect(going_back).to_have_text("$1.00")
    dialog.get_by_label("Reason").fill("Sold out")
    card(shop, number, 50, name="more")

    button(dialog, "Refund").click()

    expect(going_back).to_have_text("$1.50")
    expect(dialog.get_by_label("Reason")).to_have_value("Sold out")
    assert not shop.gateway.refunds and axe_violations(page) == {}
    button(dialog, "Refund").click()
    expect(page.get_by_role("status")).to_contain_text("Gone back: $1.50.")


def test_typing_an_order_number_shows_that_order_and_what_the_money_would_do_to_it(visit, open_shop):
    shop = open_shop()
    shop.place(number="AT-11", customer="Mei Lin", currency="EUR")
    scenes.unmatched_money(shop, "X1")
    page = visit(shop, "/stuck", role="lead")
    dialog = page.get_by_role("dialog")
    press(page, "Attach")

    dialog.get_by_label("Order number").fill("AT-11")

    expect(dialog.get_by_role("table")).to_contain_text(re.compile(r"Mei Lin.*Wrong amount", re.DOTALL))
    button(dialog, "Attach").click()
    expect(page.get_by_role("status")).to_contain_text("Order AT-11: Pending. Still to pay: €1.00.")


def test_an_agent_sees_who_can_decide_and_hands_the_case_to_them(open_shop):
    shop = open_shop()
    number, agent = bring_about(shop, STATES["overpaid"]), Desk(shop, "Bo", "agent")
    for name, role in (("Ada", "admin"), ("Lea", "lead")):
        shop.add_user(name, role)

    assert "A lead decides about money: Lea, Ada." in agent.read(f"/orders/{number}")
    assert "<option selected>Lea<" in agent.read(agent.buttons("/stuck")["Hand to a lead"][1])
    assert agent.press("/stuck", "Hand to a lead", to="Lea")["ok"]
    assert [case["owner"] for case in shop.ok("GET", "/cases")["cases"]] == ["Lea"]
