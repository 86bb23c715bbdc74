"""What every kind of provider promises, over real HTTP."""

from dataclasses import replace

import gevent
import pytest

from tests.providers.fake_base import key_pair
from tests.providers.fakes import running
from webapp.clock import DAY, SECOND, from_datetime
from webapp.providers.protocol import BadCallback, NoAnswer, RefundState, State, Unavailable
from webapp.providers.transport import LARGEST_REPLY


def every_call(fake, provider):
    unpaid, request = fake.opened(), fake.refund_request(fake.paid(), 100)
    return [
        lambda: provider.query(unpaid),
        lambda: provider.close(unpaid),
        lambda: provider.refund(request),
        lambda: provider.refund(replace(request, repeated=True)),
    ]


def test_an_unpaid_attempt_is_open(fake, provider):
    reference = fake.opened()
    answer = provider.query(reference)
    assert (answer.reference, answer.state, answer.money) == (reference, State.OPEN, None)


@pytest.mark.parametrize("amount", [1, 29, 1050, 9_999_999_999])
def test_a_query_and_a_callback_report_the_same_exact_money(fake, provider, amount):
    reference = fake.paid(amount)
    payment, answer = fake.payments[reference], provider.query(reference)
    assert answer.state is State.PAID
    assert (answer.money.transaction_id, answer.money.amount) == (payment.transaction_id, amount)
    assert answer.money.currency == "CNY"
    assert provider.read_callback(*fake.callback(reference)) == [answer]


@pytest.mark.parametrize("kind", ["gateway", "wechat", "alipay"])
def test_the_time_of_payment_is_the_providers(fake, provider):
    reference = fake.paid()
    assert (
        0
        <= from_datetime(fake.payments[reference].paid_at) - provider.query(reference).money.paid_at
        < SECOND
    )


def test_a_closed_attempt_takes_no_money_and_closes_again(fake, provider):
    reference = fake.opened()
    assert provider.close(reference).state is State.CLOSED
    assert not fake.pay(reference)
    assert provider.close(reference).state is provider.query(reference).state is State.CLOSED


def test_a_buyer_who_pays_just_before_the_close_has_paid(fake, provider):
    reference = fake.opened()
    fake.before = lambda path, reference: path == "/close" and fake.pay(reference)
    answer = provider.close(reference)
    assert (answer.state, answer.money.amount) == (State.PAID, 1050)


def test_a_refused_close_is_not_closed(fake, provider):
    fake.refuse_close = True
    assert provider.close(fake.opened()).state is State.OPEN


@pytest.mark.parametrize("kind", ["gateway", "wechat", "stripe"])
def test_a_payment_in_flight_is_processing(fake, provider):
    reference = fake.opened()
    fake.set_state(reference, "processing")
    assert provider.query(reference).state is provider.close(reference).state is State.PROCESSING


@pytest.mark.parametrize("kind", ["gateway", "wechat", "alipay"])
def test_an_attempt_that_the_provider_has_not_heard_of_is_not_closed(fake, provider):
    reference = fake.new_reference()
    assert provider.query(reference).state is provider.close(reference).state is State.NOT_FOUND


def test_a_state_that_we_dont_know_is_no_answer_about_that_attempt_alone(fake, provider):
    reference = fake.opened()
    fake.set_state(reference, "ACCEPT")
    with pytest.raises(NoAnswer) as raised:
        provider.query(reference)
    assert not isinstance(raised.value, Unavailable)


@pytest.mark.parametrize("fault", ["down", "rate_limited", "hanging", "stopped"])
def test_an_outage_makes_the_account_unavailable(fake, fault):
    calls = every_call(fake, fake.provider(timeout_seconds=0.05 if fault == "hanging" else 10))
    fake.fault = fault
    if fault == "stopped":
        fake.stop()
    for call in calls:
        with pytest.raises(Unavailable):
            call()


def test_an_error_is_not_retried(fake, provider):
    fake.fault = "down"
    with pytest.raises(Unavailable):
        provider.query(fake.opened())
    assert fake.calls.total() == 1


def test_wrong_credentials_make_the_account_unavailable(fake):
    for call in every_call(fake, fake.provider(**fake.wrong_credentials())):
        with pytest.raises(Unavailable):
            call()
    assert fake.bad_signatures == 4


@pytest.mark.parametrize("kind", ["wechat", "alipay"])
def test_a_reply_or_callback_signed_by_a_stranger_is_refused(fake, provider):
    fake.key = key_pair("stranger")
    for call, reference in [(provider.close, fake.opened()), (provider.query, fake.new_reference())]:
        with pytest.raises(Unavailable, match="signature"):
            call(reference)
    with pytest.raises(BadCallback, match="signature"):
        provider.read_callback(*fake.callback(fake.paid()))


def test_nonsense_is_no_answer(fake, provider):
    calls = every_call(fake, provider)
    bodies = [b"", b"<html>", b"{}", b"[]", b"null", b"\xff\xfe", b"[" * 5000, b'{"error": 1}']
    replies = [(status, {}, body) for status in (200, 400, 404) for body in bodies]
    for fake.canned in [*replies, (204, {}, b""), (200, {}, b" " * LARGEST_REPLY + b"{}")]:
        for call in calls:
            with pytest.raises(NoAnswer):
                call()


def test_a_redirect_is_not_followed(kind, fake, provider):
    with running(kind) as elsewhere:
        fake.canned = 307, {"Location": elsewhere.url}, b""
        with pytest.raises(NoAnswer):
            provider.query(fake.opened())
        assert not elsewhere.calls


@pytest.mark.parametrize("kind", ["wechat", "alipay", "stripe"])
def test_one_time_limit_covers_all_the_requests_of_a_call(fake):
    provider, reference = fake.provider(timeout_seconds=0.3), fake.opened()
    fake.refuse_close, fake.latency = True, 0.2
    with pytest.raises(Unavailable, match=r"within 0\.3 s"):
        provider.close(reference)


def test_a_connection_that_went_stale_is_no_failure(fake, provider):
    reference = fake.opened()
    fake.latency = 0.01
    gevent.joinall([gevent.spawn(provider.query, reference) for _ in range(3)], raise_error=True)
    fake.stop()
    fake.start(int(fake.url.rpartition(":")[2]))
    assert provider.close(reference).state is State.CLOSED


def test_calls_at_once_each_get_their_own_answer(fake, provider):
    references = [fake.paid(amount) for amount in range(1, 31)]
    fake.latency = 0.01
    calls = gevent.joinall([gevent.spawn(provider.query, r) for r in references * 2], raise_error=True)
    assert sorted((call.value.money.amount, call.value.reference) for call in calls) == sorted(
        list(enumerate(references, 1)) * 2
    )


def test_a_refund_pays_out_once_however_often_it_is_sent(fake, provider):
    reference = fake.paid()
    request = fake.refund_request(reference, 105)
    first, unaware, repeat = (
        provider.refund(replace(request, repeated=flag)) for flag in (False, False, True)
    )
    assert first.state is repeat.state is RefundState.SUCCEEDED
    assert unaware.state is not RefundState.FAILED  # Alipay says "no change", which is asked about later
    assert fake.payments[reference].refunded == 105


def test_a_refund_that_never_arrived_is_sent_again(fake, provider):
    reference = fake.paid()
    assert (
        provider.refund(replace(fake.refund_request(reference, 7), repeated=True)).state
        is RefundState.SUCCEEDED
    )
    assert fake.payments[reference].refunded == 7


@pytest.mark.parametrize("end", ["succeeded", "failed"])
def test_a_pending_refund_is_followed_to_its_end(fake, provider, end):
    fake.refund_outcome = "pending"
    request = fake.refund_request(fake.paid(), 300)
    again = replace(request, repeated=True)
    assert provider.refund(request).state is provider.refund(again).state is RefundState.PENDING
    [refund_id] = fake.refunds
    fake.settle_refund(refund_id, end)
    assert provider.refund(again).state == end
    assert len(fake.refunds) == 1


def test_a_refused_refund_fails_with_a_reason(fake, provider):
    reference = fake.paid(100)
    answer = provider.refund(fake.refund_request(reference, 101))
    assert answer.state is RefundState.FAILED
    assert answer.detail
    assert fake.payments[reference].refunded == 0


def test_an_altered_or_unsigned_callback_is_refused(fake, provider):
    reference = fake.paid()
    headers, body = fake.callback(reference)
    middle = len(body) // 2
    for forged in [
        (headers, body[:middle] + b"1" + body[middle:]),
        ({}, body.replace(b"sign=", b"x=")),
        ({}, b""),
    ]:
        with pytest.raises(BadCallback):
            provider.read_callback(*forged)


@pytest.mark.parametrize("kind", ["gateway", "wechat", "stripe"])
@pytest.mark.parametrize("skew", [-400, 400])
def test_a_callback_from_another_time_is_refused(fake, provider, skew):
    body = fake.callback(fake.paid())[1]
    assert provider.read_callback(*fake.signed(body))
    with pytest.raises(BadCallback, match=r"time"):
        provider.read_callback(*fake.signed(body, age=skew))


def test_a_callback_is_acknowledged_in_the_providers_own_form(kind, provider):
    accepted = provider.callback_reply(None)
    assert (accepted.status, accepted.body) == {"wechat": (204, b""), "alipay": (200, b"success")}.get(
        kind, (200, b"")
    )
    assert provider.callback_reply(BadCallback("forged")).status == 400


def test_references_follow_the_providers_rules(fake, provider):
    assert provider.reference_fault(fake.new_reference()) is None
    for reference in ["", "pi_" + "x" * 300, "pi_abc\x00def", "pi_abcdef\n", "pi_abc\ud800"]:
        assert provider.reference_fault(reference)


def test_identity_follows_the_server_and_holds_no_secret(fake, provider):
    assert (
        provider.identity == fake.provider(rate=1).identity != fake.provider(url=f"{fake.url}/other").identity
    )
    for name in {"secret", "webhook_secret", "api_v3_key"} & fake.settings().keys():
        assert fake.settings()[name][-8:] not in provider.identity
    assert provider.longest_life >= DAY
