"""Money as it reaches a shop from its gateway."""

from sqlalchemy import update

from webapp.actions.unmatched_money import attend_to_unmatched
from webapp.clock import MINUTE
from webapp.payments.callbacks import record_callback
from webapp.store.tables.orders import payments


def pay(shop, reference, amount=None, currency=None):
    assert shop.gateway.pay(reference, amount, currency)
    shop.notify(reference)


def paid_after_close(shop, **fields):
    number = shop.place_with_attempt(**fields)
    shop.act(number, "close")
    shop.gateway.set_state(number, "paid")
    shop.notify(number)
    assert shop.order(number)["stuck"] == ["paid_after_close"]
    return number


def hear(shop, *news):
    account = shop.services.accounts["gw"]
    shop.services.change(account.actor, lambda book: record_callback(book, account.policy, news))


def card(shop, number, amount, currency="USD", name="card"):
    """A payment at the gateway with no attempt, which can be refunded there. A repeat is the same news."""
    reference = number if name == "card" else f"{name}-{number}"
    if reference not in shop.gateway.payments:
        shop.gateway.open(reference, amount, currency).transaction_id = f"{name} {number}"
        shop.gateway.pay(reference)
    if reference != number:
        shop.call("POST", f"/orders/{number}/payments", {"provider": "gw", "reference": reference})
    shop.notify(reference)


def open_cases_after_five_minutes(shop):
    earlier = update(payments).values(received_at=payments.c.received_at - 5 * MINUTE)
    shop.database.write(lambda tx: tx.execute(earlier))
    attend_to_unmatched(shop.services)
    return shop.ok("GET", "/cases")["cases"]
