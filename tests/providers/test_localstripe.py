"""The Stripe adapter against a server that we didn't write."""

import subprocess
import sys
from dataclasses import replace

import pytest
import requests
from gevent.pywsgi import WSGIServer

from tests.providers.fake_base import ACCOUNT
from tests.support.waiting import eventually
from webapp.providers.accounts import connect
from webapp.providers.protocol import Money, NoAnswer, RefundRequest, RefundState, State

KEY, WEBHOOK_SECRET = "sk_test_12345", "whsec_local"

# localstripe's own command listens on every interface and keeps a pickle in the shared temp folder.
SERVE = """
import socket, aiohttp.web, localstripe.resources, localstripe.server
localstripe.resources.Store.dump_to_disk = lambda self: None
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
aiohttp.web.run_app(localstripe.server.app, sock=listener, print=None)
"""


@pytest.fixture(scope="module")
def url():
    with subprocess.Popen([sys.executable, "-c", SERVE], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


@pytest.fixture
def shop(url):
    with requests.Session() as session:
        session.trust_env, session.headers["Authorization"] = False, f"Bearer {KEY}"
        yield lambda method, path, **form: session.request(method, url + path, data=form, timeout=30)


@pytest.fixture
def provider(url):
    settings = {"kind": "stripe", "url": url, "secret": KEY, "webhook_secret": WEBHOOK_SECRET}
    return connect(ACCOUNT.validate_python(settings | {"timeout_seconds": 10}))


@pytest.fixture
def intent(shop):
    return shop(
        "POST", "/v1/payment_intents", amount=1050, currency="eur", payment_method="pm_card_visa"
    ).json()["id"]


def pay(shop, intent):
    return shop("POST", f"/v1/payment_intents/{intent}/confirm").ok


def test_a_closed_intent_cannot_be_paid(shop, provider, intent):
    assert provider.query(intent).state is State.OPEN
    assert provider.close(intent).state is provider.close(intent).state is State.CLOSED
    assert not pay(shop, intent)


def test_a_paid_intent_does_not_close(shop, provider, intent):
    assert pay(shop, intent)
    assert provider.close(intent).money == Money(intent, 1050, "EUR")


def test_a_released_authorisation_is_money_that_came_and_went_back(shop, provider):
    form = {"amount": 1050, "currency": "eur", "payment_method": "pm_card_visa", "capture_method": "manual"}
    intent = shop("POST", "/v1/payment_intents", **form).json()["id"]
    assert pay(shop, intent)
    assert shop("POST", f"/v1/payment_intents/{intent}/cancel").ok

    answer = provider.query(intent)

    assert (answer.money, answer.refunded_total) == (Money(intent, 1050, "EUR"), 1050)


def test_an_unknown_id_is_no_answer(provider):
    with pytest.raises(NoAnswer):
        provider.query("pi_unknown")


def test_a_repeated_refund_pays_once_though_idempotency_keys_are_ignored(shop, provider, intent):
    pay(shop, intent)
    request = RefundRequest("a" * 32, intent, intent, 300, "EUR", 1050, repeated=False)
    assert provider.refund(request).state is RefundState.SUCCEEDED
    assert provider.refund(replace(request, repeated=True)).state is RefundState.SUCCEEDED
    assert [r["amount"] for r in shop("GET", f"/v1/refunds?payment_intent={intent}").json()["data"]] == [300]


def test_its_webhooks_are_accepted(shop, provider, intent):
    heard = []

    def receive(environ, start_response):
        headers = {"stripe-signature": environ["HTTP_STRIPE_SIGNATURE"]}
        heard.extend(provider.read_callback(headers, environ["wsgi.input"].read()))
        start_response("200 OK", [])
        return []

    server = WSGIServer(("127.0.0.1", 0), receive, log=None)
    server.start()
    try:
        shop(
            "POST",
            "/_config/webhooks/ours",
            url=f"http://127.0.0.1:{server.server_port}",
            secret=WEBHOOK_SECRET,
        )
        pay(shop, intent)
        eventually(lambda: Money(intent, 1050, "EUR") in [answer.money for answer in heard])
    finally:
        server.stop()
