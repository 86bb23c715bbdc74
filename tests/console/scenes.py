"""Situations that support meets, made through the API and the gateway."""

import json
import re

from tests.support.money import paid_after_close
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.actions import webhooks
from webapp.clock import MINUTE
from webapp.store.tables.orders import payments


def row(page, number):
    return page.locator(f'[data-order="{number}"]')


def button(within, name):
    return within.get_by_role("button", name=re.compile(f"^{name}"))


def press(within, name):
    button(within, name).click()


def do(page, within, name, **fields):
    """Press a button, fill in its dialog and send it."""
    press(within, name)
    dialog = page.get_by_role("dialog")
    for field, value in fields.items():
        dialog.locator(f"[name={field}]").fill(value)
    dialog.locator("[type=submit]").click()


def paid(shop, paying=None, **fields):
    number = shop.place_with_attempt(**fields)
    shop.gateway.pay(number, paying)
    shop.notify(number)
    return number


def unmatched_money(shop, *references):
    for reference in references:
        shop.gateway.open(reference, 100, "USD")
        shop.gateway.pay(reference)
        shop.notify(reference)
    long_ago = payments.update().where(payments.c.order_id.is_(None))
    shop.database.write(lambda tx: tx.execute(long_ago.values(received_at=tx.now - 6 * MINUTE)))
    eventually(lambda: len(shop.ok("GET", "/cases", reason="unmatched_payment")["cases"]) == len(references))


def provider_outage(shop, orders=4):
    numbers = [shop.place_with_attempt(amount=2500) for _ in range(orders)]
    shop.gateway.fault = "down"
    for number in numbers:
        shop.act(number, "close", 202)
        for _ in range(3):
            shop.act(number, "requery", 502)
    return numbers


def ask_at(shop, receiver):
    """Returns the shop's answers by order number. About any other order it sends a bare 204."""
    answers = {}

    def answer(request):
        said = request.json["type"] == "order.close_proposed" and answers.get(request.json["data"]["number"])
        return (200, {"Content-Type": "application/json"}, [json.dumps(said).encode()]) if said else 204

    receiver.answer = answer
    webhooks.add_endpoint(shop.services, TESTER, receiver.url, [], ask=True)
    return answers


def as_if_set_up(monkeypatch):
    """Lets the overview be green, though orders close with no shop to answer for them."""
    monkeypatch.setattr("webapp.console.checklist.unfinished", lambda *_: None)
    monkeypatch.setattr("webapp.console.webhooks.asking_endpoint", object)


def stuck_on_the_shop(shop, **fields):
    number = shop.place(timeout_seconds=0.01, **fields)
    eventually(lambda: shop.call("POST", f"/orders/{number}/requery", {}) and shop.order(number)["stuck"], 60)
    return number


def busy_day(shop):
    """Returns an order with much to show."""
    for sku, on_hand in (("TEA-JASMINE-250", 140), ("KETTLE-STEEL", 12), ("CUP-CELADON", 60)):
        shop.set_stock(sku, on_hand)
    basket = [{"sku": "TEA-JASMINE-250", "quantity": 2}, {"sku": "GIFT-WRAP", "quantity": 1}]
    for index, customer in enumerate(("Mei Lin", "Jonas Weber", "王小明", "Amara Okafor", "Sofia Rossi")):
        currency = ("USD", "EUR", "CNY", "JPY", "KWD")[index]
        fields = {
            "customer": customer,
            "amount": 4990 + index * 12_345,
            "currency": currency,
            "items": basket,
        }
        shop.place_with_attempt(timeout_seconds=50 + index * 400, **fields)
        shop.place(timeout_seconds=0.01, **fields)
    paid(shop, 6000, amount=9900, customer="Tomás Silva")
    paid(shop, 15_000, amount=12_000, currency="EUR", customer="Nora Berg")
    shop.act(paid(shop, amount=7450, items=basket), "hold", reason="The buyer disputes the address")
    extras = {"url": "https://shop.example/orders/1", "metadata": {"channel": "app", "coupons": ["SPRING"]}}
    number = paid_after_close(shop, amount=25_800, customer="Ines Duarte", items=basket, **extras)
    shop.place(customer="Ines Duarte", amount=25_800)
    unmatched_money(shop, "PAY-88213")
    return number
