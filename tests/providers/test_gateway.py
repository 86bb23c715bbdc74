import pytest
from gevent.pywsgi import WSGIServer

from webapp.providers.protocol import BadCallback, NoAnswer, State


@pytest.fixture
def kind():
    return "gateway"


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("amount", [True, 10.0, 10.5, "10", -1, 10**18, None, [10]]),
        ("currency", ["", "US", "USD\n", "ＵＳＤ", 840, None]),
        ("transaction_id", ["", 17, None, "a\x00b", "a\ud800", "x" * 256]),
        ("paid_at", ["yesterday", "2027-01-02T08:00:00", True]),
        ("state", ["PAID", "unknown", "", None, 1]),
    ],
)
def test_a_field_of_the_wrong_kind_is_refused(fake, provider, field, values):
    reference = fake.paid()
    for value in values:
        fake.changes = {field: value}
        with pytest.raises(NoAnswer):
            provider.query(reference)
        with pytest.raises(BadCallback):
            provider.read_callback(*fake.callback(reference))


def test_paid_without_its_money_is_no_answer(fake, provider):
    fake.canned = 200, {}, b'{"state": "paid", "amount": 5, "currency": "USD"}'
    with pytest.raises(NoAnswer, match="transaction_id"):
        provider.query("any")


@pytest.mark.parametrize("paid_at", [None, "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-08:00"])
def test_extra_fields_lower_case_and_placeholder_times_are_tolerated(fake, provider, paid_at):
    fake.changes = {"currency": "usd", "paid_at": paid_at, "fee": 0.3}
    money = provider.query(fake.paid()).money
    assert (money.currency, money.paid_at) == ("USD", None)


@pytest.mark.parametrize("reference", ["#1001", "INV/2027/0001", "订单　一", '"\\'])
def test_any_order_number_is_a_reference(fake, provider, reference):
    fake.open(reference, 5, "EUR")
    assert provider.reference_fault(reference) is None
    assert provider.close(reference).state is State.CLOSED
    assert provider.read_callback(*fake.callback(reference))[0].reference == reference


def test_a_trailing_slash_on_the_url_changes_nothing(fake):
    assert fake.provider(url=fake.url + "/").query(fake.opened()).state is State.OPEN


def test_the_simulator_delivers_callbacks_that_we_accept(fake, provider):
    heard = []

    def receive(environ, start_response):
        headers = {
            name[5:].lower().replace("_", "-"): v for name, v in environ.items() if name[:5] == "HTTP_"
        }
        heard.extend(provider.read_callback(headers, environ["wsgi.input"].read()))
        start_response("200 OK", [])
        return []

    server = WSGIServer(("127.0.0.1", 0), receive, log=None)
    server.start()
    reference, url = fake.paid(), f"http://127.0.0.1:{server.server_port}/callbacks/shop"
    assert fake.notify(reference, url) == 200
    assert heard == [provider.query(reference)]
    server.stop()
    assert fake.notify(reference, url) == 0
