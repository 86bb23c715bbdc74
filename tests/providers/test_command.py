"""`orderwatch provider test`, judged by each provider's own books."""

import subprocess

import pytest
from click.testing import CliRunner

from tests.providers.fakes import running
from tests.providers.instances import WAYS, calls_about, kind_of, open_market, open_payment
from tests.support.browser import signed_in_client
from tests.support.processes import COMMAND, environment
from webapp.cli import providers
from webapp.cli.main import orderwatch

each_way = pytest.mark.parametrize("way", WAYS)
ONCE = [(1050, "succeeded")]


class Operator:
    def __init__(self, fake, way, folder, account="own"):
        self.fake, self.way, self.folder, self.account = fake, way, folder, account

    def unpaid(self):
        return open_payment(self.fake, self.way, 1050)

    def paid(self):
        self.fake.pay(reference := self.unpaid())
        return reference

    def environment(self, changes=None, **settings):
        account = self.fake.environment(self.account, timeout_seconds=10, **changes or {})
        return environment(**{"data_dir": self.folder} | settings) | account

    def run(self, status, *words, typed="y\ny\n", **settings):
        arguments = ["provider", "test", self.account, *words]
        result = CliRunner().invoke(orderwatch, arguments, typed, self.environment(**settings), False)
        assert result.exit_code == status, result.output
        return result.output


@pytest.fixture
def way():
    return "gateway"


@pytest.fixture
def operator(way, tmp_path):
    with running(kind_of(way)) as fake:
        yield Operator(fake, way, tmp_path)


@each_way
def test_it_closes_and_refunds_only_after_a_yes_and_never_refunds_twice(operator, way, tmp_path):
    fake, unpaid, paid = operator.fake, operator.unpaid(), operator.paid()
    both = ("--close", unpaid, "--refund", f" {paid} ")

    for typed in ("", "\n\n", "no\nyellow\n"):
        assert "refund 10.50 CNY to its payer? [y/N] no" in operator.run(3, *both, typed=typed)
    assert {call.path for call in fake.log} == {"/query"}

    fake.calls.clear()
    said = operator.run(0, "--query", paid, *both, typed="Y\r\n yes\n")
    assert (fake.payments[unpaid].state, fake.payments[paid].state) == ("closed", "paid")
    assert fake.refunds_of(paid) == ONCE
    assert said.count("  Sent ") == fake.calls.total()
    assert f"it is paid, 10.50 CNY, as transaction {fake.payments[paid].transaction_id}" in said
    assert said.partition("Summary")[2].count("passed") == 3
    assert ("(alipay.trade.refund): HTTP 200" in said, "sign=" in said) == (way == "alipay", False)

    assert "has gone back, once" in operator.run(0, "--refund", paid)
    assert "needs a payment that still has all" in operator.run(
        3, "--refund", paid, data_dir=tmp_path / "new"
    )
    assert fake.refunds_of(paid) == ONCE


@each_way
def test_a_refund_that_is_pending_or_unanswered_is_followed_by_the_next_run(operator):
    fake, slow, lost = operator.fake, operator.paid(), operator.paid()
    with fake.losing_refund_replies():
        assert "The money may have moved" in operator.run(1, "--refund", lost)
    operator.run(0, "--refund", lost)

    fake.refund_outcome = "pending"
    for _ in range(2):
        assert "is under way" in operator.run(3, "--refund", slow)
    fake.settle_refund(list(fake.refunds)[-1], "succeeded")
    operator.run(0, "--refund", slow)
    assert (fake.refunds_of(lost), fake.refunds_of(slow)) == (ONCE, ONCE)


@each_way
def test_what_the_provider_refuses_or_does_not_know_fails(operator):
    fake, unpaid, paid = operator.fake, operator.unpaid(), operator.paid()
    del fake.payments[unknown := operator.unpaid()]
    fake.refuse_close, fake.refund_outcome = True, "failed"

    summary = operator.run(1, "--query", unknown, "--close", unpaid, "--refund", paid).partition("Summary")[2]

    assert (summary.count("FAILED"), summary.count("knows no such payment")) == (3, 1)
    assert ("can still be paid" in summary, "the refund is refused" in summary) == (True, True)
    assert "No usable answer" in operator.run(1, "--query", paid, changes=fake.wrong_credentials())


def test_a_payment_in_the_wrong_state_is_left_alone(operator):
    fake, unpaid, paid, partly = operator.fake, operator.unpaid(), operator.paid(), operator.paid()
    fake.refund_in_dashboard(partly, 50)

    said = operator.run(3, "--close", paid, "--refund", unpaid, "--refund", partly)

    assert ("refunds come to 0.50 CNY" in said, "[y/N]" in said) == (True, False)
    assert {call.path for call in fake.log} == {"/query"}


def test_a_reference_that_a_sandbox_had_too_is_another_payment(operator):
    fake, reference = operator.fake, operator.paid()
    operator.run(0, "--refund", reference)
    fake.refunds.clear()
    fake.open(reference, 2000, "CNY")
    fake.pay(reference)

    assert "earlier run" not in operator.run(0, "--refund", reference)
    assert fake.refunds_of(reference) == [(2000, "succeeded")]


def test_a_gateway_that_closes_what_is_paid_is_found_out(operator):
    fake, paid = operator.fake, operator.paid()
    fake.before = lambda path, reference: path == "/close" and fake.set_state(reference, "closed")

    assert "must leave a paid payment alone" in operator.run(1, "--refund", paid)
    assert fake.refunds == {}


def test_while_the_installation_only_watches_it_only_queries(operator, tmp_path):
    unpaid, paid = operator.unpaid(), operator.paid()
    following = {"shop__database_url": f"sqlite:///{tmp_path}/shop.db", "shop__query": "SELECT 1"}

    for settings in ({"watch_only": "true"}, following):
        said = operator.run(3, "--close", unpaid, "--refund", paid, **settings)
        assert (said.count("only watches"), "[y/N]" in said) == (2, False)
        operator.run(0, "--query", paid, **settings)
    assert {call.path for call in operator.fake.log} == {"/query"}


def test_an_orders_payment_is_refused_under_each_of_its_names(open_shop, database_url, tmp_path, monkeypatch):
    with open_market(open_shop, database_url) as market:
        shop, stripe = market.shop, market.stripe
        operator = Operator(stripe, "stripe", tmp_path, account="stripe")
        _, session, by_checkout = market.paid("checkout")
        _, attempt, by_attempt = market.opened("stripe")
        by_number, reported = shop.place(number=operator.paid()), operator.paid()
        shop.act(by_report := shop.place(currency="CNY", amount=1050), "pay", reference=reported)
        intent = stripe.payments[session].transaction_id
        owners = {session: by_checkout, intent: by_checkout, attempt: by_attempt, by_number: by_number}

        for reference, number in (owners | {reported: by_report}).items():
            said = operator.run(3, "--close", reference, "--refund", reference, database_url=database_url)
            assert said.count(f"It belongs to order {number}.") == 2

        _, unheard, number = market.opened("checkout")
        stripe.pay(unheard)
        its_intent = stripe.payments[unheard].transaction_id
        assert f"order {number}." in operator.run(3, "--refund", its_intent, database_url=database_url)

        # Only the provider's answer shows whose this is.
        gateway = Operator(market.fakes["gateway"], "gateway", tmp_path, account="gateway")
        transaction_id = gateway.fake.payments[paid := gateway.paid()].transaction_id
        shop.act(number := shop.place(currency="CNY", amount=1050), "pay", reference=transaction_id)
        assert f"order {number}." in gateway.run(3, "--refund", paid, database_url=database_url)

        own = operator.paid()
        market.tell(stripe, stripe.callback(own))
        assert "unmatched money" in operator.run(0, "--refund", own, database_url=database_url)
        shop.add_user("root", "admin")
        audit = signed_in_client(shop.url, "root").get(f"{shop.url}/admin/audit").text
        assert f"Began a test refund of all of {own} at stripe." in audit

        claimed = operator.unpaid()
        payment = {"provider": "stripe", "reference": claimed}
        monkeypatch.setattr(providers, "_agrees", lambda _: shop.place(payment=payment))
        assert "It belongs to order" in operator.run(3, "--close", claimed, database_url=database_url)

        assert [each.reference for each in stripe.refunds.values()] == [own]
        assert (gateway.fake.refunds, "/close" in calls_about(stripe, attempt)) == ({}, False)
        assert stripe.payments[claimed].state == "open"


def test_a_closed_standard_input_is_a_no(operator):
    paid = operator.paid()
    command = ["sh", "-c", '"$@" <&-', "sh", *COMMAND, "provider", "test", "own", "--refund", paid]

    result = subprocess.run(
        command, env=operator.environment(), cwd=operator.folder, capture_output=True, text=True
    )

    assert (result.returncode, result.stderr, "You did not say yes" in result.stdout) == (3, "", True)
    assert calls_about(operator.fake, paid) == ["/query"]


@pytest.mark.parametrize("way", ["stripe"])
def test_a_mistake_in_the_command_sends_nothing(operator):
    assert "Give --query, --close or --refund" in operator.run(2)
    assert "client secret" in operator.run(2, "--close", operator.unpaid(), "--refund", "pi_1_secret_2")
    result = CliRunner().invoke(
        orderwatch, ["provider", "test", "ours", "--query", "pi_1"], env=operator.environment()
    )
    assert (result.exit_code, "Configured: own." in result.output) == (1, True)
    assert operator.fake.calls == {}
