"""A whole instance with an account of every kind, each named as its kind and served by its fake."""

from contextlib import ExitStack, contextmanager

from tests.providers.fakes import FAKES, running

WAYS = [*FAKES, "checkout"]


def kind_of(way):
    return "stripe" if way == "checkout" else way


def open_payment(fake, way, amount):
    reference = fake.new_reference("cs") if way == "checkout" else fake.new_reference()
    return fake.open(reference, amount, "CNY").reference


class Market:
    def __init__(self, shop, fakes):
        self.shop, self.fakes = shop, fakes
        self.stripe = fakes["stripe"]

    def opened(self, way, amount=1000, account=None, **fields):
        """An order with an open payment. `way` is a kind of provider, or "checkout" for Stripe's sessions."""
        fake = self.fakes[kind_of(way)]
        reference = open_payment(fake, way, amount)
        payment = {"provider": account or kind_of(way), "reference": reference}
        return fake, reference, self.shop.place(amount=amount, currency="CNY", payment=payment, **fields)

    def paid(self, way, **fields):
        fake, reference, number = self.opened(way, **fields)
        fake.pay(reference)
        self.tell(fake, fake.callback(reference))
        return fake, reference, number

    def tell(self, fake, callback):
        headers, body = callback
        path = f"/callbacks/{fake.settings()['kind']}"
        assert self.shop.app.test_client().post(path, headers=headers, data=body).status_code // 100 == 2

    def figures(self, number):
        order = self.shop.order(number)
        return order["status"], order["received"], order["refunded"], order["stuck"]


@contextmanager
def open_market(open_shop, database_url=None, **settings):
    with ExitStack() as servers:
        fakes = {kind: servers.enter_context(running(kind)) for kind in FAKES}
        accounts = {
            kind: fake.settings(check_after_seconds=[3600], rate=5000, **settings)
            for kind, fake in fakes.items()
        }
        yield Market(open_shop(database_url, providers=accounts), fakes)


def calls_about(fake, reference):
    return [call.path for call in fake.log if call.reference == reference]
