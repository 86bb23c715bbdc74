import json
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlencode

import pytest
from alipay import AliPay

from tests.providers.fake_alipay import BEIJING, SUCCESS, refusal
from tests.providers.fake_base import key_pair
from webapp.providers.protocol import BadCallback, NoAnswer, RefundState, State


@pytest.fixture
def kind():
    return "alipay"


def sdk_as(fake, signer, peer):
    return AliPay(fake.app_id, None, key_pair(signer).private, key_pair(peer).public)


@pytest.mark.parametrize("charset", ["utf-8", "GBK"])
def test_awkward_text_verifies_in_either_charset(fake, provider, charset):
    # In GBK, the last bytes of these characters are those of a backslash and a closing brace.
    fake.charset, fake.changes = charset, {"store_name": '乗 亇 } {"sign": "x"} a/b'}
    reference = fake.paid()
    assert provider.read_callback(*fake.callback(reference)) == [provider.query(reference)]


def test_a_reply_may_be_spaced_reordered_and_have_its_slashes_escaped_after_signing(fake, provider):
    inner = json.dumps(
        SUCCESS | {"out_trade_no": "a", "trade_status": "WAIT_BUYER_PAY", "x": "a/b"}, indent=1
    )
    body = f'{{"sign": "{fake.key.sign(inner.encode())}", "alipay_trade_query_response" : {inner} }}'
    fake.canned = 200, {}, body.replace("/", "\\/").encode()
    assert provider.query("a").state is State.OPEN


def test_only_the_signed_part_of_a_reply_counts(fake, provider):
    status, headers, body = fake.reply("alipay.trade.query", refusal("INVALID_PARAMETER"))
    forged = json.dumps(SUCCESS | {"out_trade_no": "a", "trade_status": "TRADE_CLOSED"}).encode()
    fake.canned = status, headers, body[:-1] + b',"alipay_trade_query_response":' + forged + b"}"
    with pytest.raises(NoAnswer, match="INVALID_PARAMETER"):
        provider.query("a")


def test_a_signed_reply_about_another_payment_is_no_answer(fake, provider):
    content = SUCCESS | {"out_trade_no": "other", "trade_status": "TRADE_CLOSED"}
    for name in ("query", "close"):
        fake.canned = fake.reply(f"alipay.trade.{name}", content)
        with pytest.raises(NoAnswer, match="another payment"):
            getattr(provider, name)("mine")


@pytest.mark.parametrize("field", ["app_id", "seller_id"])
def test_another_merchants_notification_is_refused(fake, provider, field):
    fake.changes = {field: "2088999"}
    with pytest.raises(BadCallback, match=field):
        provider.read_callback(*fake.callback(fake.paid()))


def test_an_amount_is_exact_yuan_or_no_answer(fake, provider):
    reference = fake.paid()
    for text, fen in [("88", 8800), ("0.1", 10), ("19.99", 1999)]:
        fake.changes = {"total_amount": text, "trade_status": "TRADE_FINISHED"}
        assert provider.query(reference).money.amount == fen
    for fake.changes in [
        *({"total_amount": v} for v in ("1.001", "-1", "1e3", "NaN", "")),
        {"trans_currency": "JPY"},
    ]:
        with pytest.raises(NoAnswer):
            provider.query(reference)


@pytest.mark.parametrize("refunded", [50, 1050])
def test_a_refund_notification_gives_the_payment_with_the_total_refunded(fake, provider, refunded):
    reference = fake.paid(1050)
    money = provider.query(reference).money
    provider.refund(fake.refund_request(reference, refunded))
    [answer] = provider.read_callback(*fake.callback(reference))
    assert (answer.money, answer.refunded_total) == (money, refunded)


def test_closed_may_mean_refunded_in_full(fake, provider):
    reference = fake.paid(1050)
    provider.refund(fake.refund_request(reference, 1050))
    answer = provider.query(reference)
    assert (answer.state, answer.closed_means_refunded) == (State.CLOSED, True)


def test_a_zero_refund_fee_is_a_payment_but_other_marks_of_a_refund_are_not(fake, provider):
    reference, fake.changes = fake.paid(), {"refund_fee": "0.00"}
    [answer] = provider.read_callback(*fake.callback(reference))
    assert (answer.state, answer.refunded_total) == (State.PAID, None)
    for fake.changes in [{"out_biz_no": "r1"}, {"notify_type": "servicemarket_order_notify"}]:
        assert provider.read_callback(*fake.callback(reference)) == []


@pytest.mark.parametrize("code", ["SYSTEM_ERROR", "DISCORDANT_REPEAT_REQUEST", "SOMETHING_NEW"])
def test_a_doubtful_error_fails_no_refund(fake, provider, code):
    fake.canned = fake.reply("alipay.trade.refund", refusal(code))
    with pytest.raises(NoAnswer, match=code):
        provider.refund(fake.refund_request(fake.paid(), 1))


@pytest.mark.parametrize("code", ["CURRENCY_NOT_SUPPORT", "REFUND_ACCOUNT_NOT_EXIST", "USER_NOT_MATCH_ERR"])
def test_a_definite_refusal_fails_the_refund(fake, provider, code):
    fake._on_refund = lambda **_: refusal(code)
    assert provider.refund(fake.refund_request(fake.paid(), 1)).state is RefundState.FAILED


@pytest.mark.parametrize("code", ["ACQ.TRADE_NOT_EXIST", "TRADE_NOT_EXIST"])
def test_a_refund_that_alipay_cannot_find_is_sent_again(fake, provider, code):
    fake._on_refund_query = lambda **_: refusal("") | {"sub_code": code}
    request = replace(fake.refund_request(fake.paid(), 1), repeated=True)
    assert provider.refund(request).state is RefundState.SUCCEEDED


def test_requests_carry_beijing_time(fake, provider):
    provider.query(fake.opened())
    sent = datetime.fromisoformat(fake.last_request["timestamp"]).replace(tzinfo=BEIJING)
    assert abs(datetime.now(UTC) - sent).total_seconds() < 600


def test_an_independent_sdk_signs_our_requests_identically(fake, provider):
    provider.refund(fake.refund_request(fake.paid(), 5))
    ours = fake.last_request.pop("sign")
    assert dict(parse_qsl(sdk_as(fake, "merchant", "provider").sign_data(fake.last_request)))["sign"] == ours


def test_we_accept_a_notification_that_an_independent_sdk_signed(fake, provider):
    reference = fake.paid()
    body = sdk_as(fake, "provider", "merchant").sign_data(fake.notification(reference))
    assert provider.read_callback({}, f"{body}&{urlencode({'sign_type': 'RSA2'})}".encode()) == [
        provider.query(reference)
    ]


def test_an_independent_sdk_reads_the_same_replies(fake, provider, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    sdk = sdk_as(fake, "merchant", "provider")
    sdk._gateway = fake.settings()["url"]  # it has no setting for this
    reference = fake.paid()
    theirs = sdk.api_alipay_trade_query(out_trade_no=reference)
    assert (theirs["trade_no"], theirs["total_amount"]) == (
        provider.query(reference).money.transaction_id,
        "10.50",
    )
