import logging
from dataclasses import replace

import pytest

from tests.providers.fake_base import JSON
from tests.providers.fake_stripe import error
from webapp.providers.protocol import (
    BadCallback,
    Money,
    NoAnswer,
    RefundNotice,
    RefundState,
    State,
    Unavailable,
)

RELEASED = "the authorisation was released"


@pytest.fixture
def kind():
    return "stripe"


def opened(fake, prefix, state="open"):
    reference = fake.open(fake.new_reference(prefix), 1050, "USD").reference
    fake.set_state(reference, state)
    return reference


@pytest.mark.parametrize("prefix", ["pi", "cs"])
def test_an_id_that_stripe_doesnt_know_is_no_answer(fake, provider, prefix):
    for call in (provider.query, provider.close):
        with pytest.raises(NoAnswer, match="resource_missing") as raised:
            call(fake.new_reference(prefix))
        assert not isinstance(raised.value, Unavailable)


@pytest.mark.parametrize(
    ("prefix", "theirs", "ours"),
    [
        ("pi", "requires_confirmation", "open"),
        ("pi", "requires_action", "open"),
        ("cs", "open", "open"),
        ("cs", "closed", "closed"),
        ("cs", "processing", "processing"),
        ("cs", "requires_action", "processing"),
        ("cs", "requires_payment_method", "closed"),
        ("cs", "canceled", "closed"),
    ],
)
def test_the_states_of_intents_and_sessions(fake, provider, prefix, theirs, ours):
    assert provider.query(opened(fake, prefix, theirs)).state == ours


def test_a_session_expires_unless_the_buyer_gets_there_first(fake, provider):
    assert provider.close(opened(fake, "cs")).state is State.CLOSED
    fake.before = lambda path, reference: fake.pay(reference)
    assert provider.close(opened(fake, "cs")).state is State.PAID


def test_money_has_one_name_whether_heard_through_the_session_or_its_intent(fake, provider):
    session = opened(fake, "cs", "paid")
    intent = fake.intent(session)
    heard = [
        provider.query(session),
        *provider.read_callback(*fake.callback(session)),
        *provider.read_callback(*fake.event("payment_intent.succeeded", intent)),
    ]
    assert [answer.reference for answer in heard] == [session, session, intent["id"]]
    assert {answer.money for answer in heard} == {Money(intent["id"], 1050, "USD")}
    assert provider.refund(fake.refund_request(session, 50)).state is RefundState.SUCCEEDED


def test_a_session_that_needs_no_payment_brings_no_money_and_only_once_complete(fake, provider):
    fake.changes = {"payment_status": "no_payment_required", "payment_intent": None}
    assert provider.query(opened(fake, "cs")).state is State.OPEN
    assert provider.query(opened(fake, "cs", "closed")).state is State.CLOSED
    session = opened(fake, "cs", "paid")
    assert provider.query(session).money == Money(session, 0, "USD")


@pytest.mark.parametrize("prefix", ["pi", "cs"])
def test_an_authorisation_is_paid_and_no_close_voids_it(fake, provider, prefix):
    reference = opened(fake, prefix, "requires_capture")
    assert provider.close(reference).money.amount == 1050
    assert fake.payments[reference].state == "requires_capture"


@pytest.mark.parametrize("prefix", ["pi", "cs"])
def test_an_authorisation_is_refunded_whole_by_releasing_it(fake, provider, prefix):
    reference = opened(fake, prefix, "requires_capture")
    assert provider.refund(fake.refund_request(reference, 50)).state is RefundState.FAILED
    assert fake.payments[reference].state == "requires_capture"
    request = fake.refund_request(reference, 1050)
    for repeated in (False, True):
        assert provider.refund(replace(request, repeated=repeated)).state is RefundState.SUCCEEDED
    answer = provider.query(reference)
    assert answer.refunded_total == 1050 if prefix == "pi" else answer.closed_means_refunded
    assert fake.refunds == {}


def test_an_authorisation_that_our_cancel_released_shows_on_its_order(fake, open_shop):
    shop, intent = open_shop(providers={"gw": fake.settings()}), opened(fake, "pi")
    number = shop.place(amount=1050, payment={"provider": "gw", "reference": intent})
    fake.before = lambda path, reference: path == "/close" and fake.set_state(reference, "requires_capture")

    shop.call("POST", f"/orders/{number}/close", {})
    order = shop.until(number, status="closed")

    assert (order["received"], order["refunded"], order["stuck"]) == (1050, 1050, [])
    assert [event["data"]["detail"] for event in shop.events(number, "payment.refunded")] == [RELEASED]
    assert shop.events(number, "order.paid") == []


def test_a_declined_card_is_no_authorisation(fake, provider):
    intent = opened(fake, "pi")
    fake.charges[intent] = "failed"
    assert provider.close(intent).state is provider.query(intent).state is State.CLOSED


def test_a_partial_capture_counts_what_was_taken(fake, provider):
    fake.changes = {"amount_received": 600}
    assert provider.query(fake.paid(1050)).money.amount == 600


def test_a_refund_pays_once_after_stripe_has_forgotten_its_key(fake, provider):
    reference = fake.paid()
    requests = [fake.refund_request(reference, 10) for _ in range(5)]
    for request in requests:
        provider.refund(request)
    fake.idempotent_replies.clear()
    assert provider.refund(replace(requests[0], repeated=True)).state is RefundState.SUCCEEDED
    assert fake.payments[reference].refunded == 50


@pytest.mark.parametrize(
    "reply",
    [
        error(409, "idempotency_key_in_use"),
        error(400, None, "idempotency_error"),
        error(400, "rate_limit"),
        error(500, None),
    ],
)
def test_a_doubtful_error_fails_no_refund(fake, provider, reply):
    request = fake.refund_request(fake.paid(), 10)
    fake.idempotent_replies[request.refund_id] = reply
    with pytest.raises(NoAnswer):
        provider.refund(request)


def test_a_refund_event_has_our_id_if_it_is_ours_and_stripes_otherwise(fake, provider):
    request = fake.refund_request(fake.paid(), 10)
    provider.refund(request)
    [ours] = map(fake.refund_object, fake.refunds)
    for refund, refund_id in [(ours, request.refund_id), (ours | {"metadata": {}}, ours["id"])]:
        notice = RefundNotice(request.transaction_id, refund_id, RefundState.SUCCEEDED, 10)
        assert provider.read_callback(*fake.event("refund.updated", refund)) == [notice]

    bounced = ours | {"status": "failed", "failure_reason": "lost_or_stolen_card"}
    [notice] = provider.read_callback(*fake.event("refund.updated", bounced))
    assert (notice.state, notice.detail) == (RefundState.FAILED, "lost_or_stolen_card")


@pytest.mark.parametrize(
    ("currency", "theirs", "ours"),
    [
        ("JPY", 500, 500),
        ("ISK", 500, 5),
        ("UGX", 500, 5),
        ("MGA", 5, 500),
        ("HUF", 500, 500),
        ("KWD", 500, 500),
    ],
)
def test_amounts_are_iso_minor_units_both_ways(fake, provider, currency, theirs, ours):
    reference = fake.paid(theirs, currency)
    assert provider.query(reference).money.amount == ours
    provider.refund(fake.refund_request(reference, ours))
    assert fake.payments[reference].refunded == theirs
    [refund] = map(fake.refund_object, fake.refunds)
    assert provider.read_callback(*fake.event("refund.created", refund))[0].amount == ours


def test_an_amount_that_cannot_be_converted_is_never_rounded(fake, provider):
    with pytest.raises(NoAnswer):
        provider.query(fake.paid(550, "ISK"))
    assert provider.refund(fake.refund_request(fake.paid(5, "MGA"), 150)).state is RefundState.FAILED


@pytest.mark.parametrize("fields", [{"livemode": True}, {"account": "acct_1"}])
def test_an_event_for_another_mode_or_account_is_refused(fake, provider, fields):
    with pytest.raises(BadCallback, match="another account or mode"):
        provider.read_callback(*fake.event("payment_intent.succeeded", fake.intent(fake.paid()), **fields))


def test_a_test_payment_never_pays_a_live_account(fake):
    with pytest.raises(BadCallback):
        fake.provider(secret="rk_live_abc").read_callback(*fake.callback(fake.paid()))


def test_other_events_are_no_concern_of_ours(fake, provider):
    assert provider.read_callback(*fake.event("charge.refunded", {"id": "ch_1"})) == []


def test_no_part_of_a_secret_reaches_an_error_or_a_log(fake, provider, caplog):
    caplog.set_level(logging.DEBUG)
    fake.changes = {"client_secret": "pi_1_secret_2"}
    provider.query(fake.opened())
    assert "pi_1_secret_2" not in caplog.text
    fake.canned = 401, JSON, b'{"error": {"message": "Invalid API Key provided: %s"}}' % fake.api_key.encode()
    with pytest.raises(Unavailable) as outage:
        provider.query(fake.opened())
    assert fake.api_key not in f"{outage.value} {caplog.text}"
    # Given this hint, the SDK's own message quotes the end of our secret.
    with pytest.raises(BadCallback) as refusal:
        provider.read_callback({"stripe-signature": "t=1,v1=00,secret=whsec_***"}, b"{}")
    assert str(refusal.value) == "the signature does not match webhook_secret"


def test_a_client_secret_is_no_reference(provider):
    assert "client secret" in provider.reference_fault("pi_123_secret_456")
