"""Local stand-ins for every kind of provider, with the simulated gateway's interface.

    with running("wechat") as fake:
        fake.settings()               # an account's settings, as text; fake.environment("shop") as variables
        reference = fake.new_reference()
        fake.open(reference, 100, "CNY"); fake.pay(reference)
        fake.callback(reference)      # (headers, body), or fake.notify(reference, url)

The books, faults and `before` hook are SimulatedGateway's. `log` and `before` name every kind's calls
/query, /close, /refund and /refund-query.
"""

from contextlib import contextmanager

from tests.providers.fake_alipay import FakeAlipay
from tests.providers.fake_base import FakeGateway
from tests.providers.fake_stripe import FakeStripe
from tests.providers.fake_wechat import FakeWeChat

FAKES = {"gateway": FakeGateway, "wechat": FakeWeChat, "alipay": FakeAlipay, "stripe": FakeStripe}


@contextmanager
def running(kind):
    assert kind in FAKES, f"The provider kind {kind} needs a fake, listed in {__name__}."
    fake = FAKES[kind]()
    fake.start()
    try:
        yield fake
    finally:
        fake.stop()
