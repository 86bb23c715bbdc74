"""Money as it reaches a shop from its gateway."""

from webapp.orders import attempts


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
    shop.services.change(account.actor, lambda book: attempts.record_callback(book, account.terms, news))
