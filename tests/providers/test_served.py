"""What goes wrong with money, through each adapter of a real `orderwatch serve`, by the provider's books."""

from contextlib import ExitStack

import pytest

from tests.providers.fakes import FAKES, running
from tests.providers.instances import WAYS, Market, calls_about, kind_of
from tests.support.processes import Instance
from tests.support.running import api_of
from tests.support.waiting import eventually

each_way = pytest.mark.parametrize("way", WAYS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each kind has an account that makes no routine checks, and an `_often` one that does."""
    with ExitStack() as cleanup:
        fakes = {kind: cleanup.enter_context(running(kind)) for kind in FAKES}
        settings = {
            f"providers__{kind}{suffix}__{name}": value
            for kind, fake in fakes.items()
            for suffix, gap in (("", 3600), ("_often", 0.1))
            for name, value in fake.settings(check_after_seconds=gap, rate=500, timeout_seconds=10).items()
        }
        server = cleanup.enter_context(Instance(tmp_path_factory.mktemp("served"), **settings))
        server.market = Market(api_of(server), fakes)
        yield server


@pytest.fixture
def market(server):
    return server.market


def late_money(server, way):
    """The order closed at the provider too, and the buyer's bank paid all the same."""
    fake, reference, number = server.market.opened(way, timeout_seconds=0.01)
    server.market.shop.until(number, status="closed")
    assert not fake.pay(reference)
    fake.set_state(reference, "paid")
    assert fake.notify(reference, f"{server.url}/callbacks/{kind_of(way)}") // 100 == 2
    server.market.shop.until(number, stuck=["paid_after_close"])
    return fake, reference, number


@each_way
def test_a_routine_check_finds_the_money_of_a_lost_callback(market, way):
    fake, reference, number = market.opened(way, account=f"{kind_of(way)}_often")
    eventually(lambda: calls_about(fake, reference))

    fake.pay(reference)

    market.shop.until(number, status="paid", received=1000, stuck=[])
    (received,) = market.shop.events(number, "payment.received")
    assert fake.payments[reference].transaction_id in str(received)
    assert set(calls_about(fake, reference)) == {"/query"}


@each_way
def test_a_close_after_the_payment_or_racing_it_leaves_the_order_paid(market, way):
    fake, earlier, clicked = market.opened(way)
    fake.pay(earlier)
    assert market.shop.call("POST", f"/orders/{clicked}/close").status in (202, 409)

    fake.before = lambda path, reference: path == "/close" and fake.pay(reference)
    try:
        _, racing, timed = market.opened(way, timeout_seconds=0.01)
        for number, reference in ((clicked, earlier), (timed, racing)):
            market.shop.until(number, status="paid", received=1000, stuck=[])
            assert market.shop.events(number, "order.closed") == []
            assert (fake.payments[reference].state, fake.refunds_of(reference)) == ("paid", [])
    finally:
        fake.before = lambda *_: None
    assert "/close" in calls_about(fake, racing)


@each_way
def test_a_refund_is_paid_once_though_its_reply_is_lost_and_it_is_asked_for_again(server, market, way):
    fake, reference, number = late_money(server, way)

    with fake.losing_refund_replies():
        assert market.shop.act(number, "refund", 202)["refunds"][0]["state"] == "pending"
        eventually(lambda: "502" in (market.shop.order(number)["refunds"][0]["detail"] or ""))
    assert fake.refunds_of(reference) == [(1000, "succeeded")]
    market.shop.call("POST", f"/orders/{number}/refund")

    market.shop.until(number, within=120, status="closed", refunded=1000, stuck=[])
    assert market.shop.act(number, "refund")["refunded"] == 1000
    assert fake.refunds_of(reference) == [(1000, "succeeded")]


def test_an_outage_closes_nothing_and_afterwards_each_order_ends_as_its_payment_did(server, market):
    for way in WAYS:  # so that each account has been seen to work
        market.shop.until(market.opened(way, timeout_seconds=0.01)[2], status="closed")
    for fake in market.fakes.values():
        fake.stop()
    unpaid, paid = ([market.opened(way, timeout_seconds=0.01) for way in WAYS] for _ in range(2))
    for fake, reference, _ in paid:
        fake.pay(reference)

    for *_, number in unpaid + paid:
        order = market.shop.until(number, status="pending", stuck=["provider_unreachable"])
        assert "Connection refused" in order["payments"][0]["error"]
    for kind, fake in market.fakes.items():
        cause = f"account {kind} failed: could not reach the provider: Connection refused"
        assert server.log.read_text().count(cause) == 1
        fake.start(int(fake.url.rpartition(":")[2]))

    for fake, reference, number in unpaid:
        market.shop.until(number, status="closed", still_payable=False, stuck=[])
        assert not fake.pay(reference)
    for fake, reference, number in paid:
        market.shop.until(number, status="paid", received=1000, stuck=[])
        assert (fake.payments[reference].state, fake.refunds_of(reference)) == ("paid", [])
