import json
import re
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding
from wechatpayv3 import WeChatPay, WeChatPayType
from wechatpayv3 import utils as sdk_signing

from tests.providers.fake_base import JSON, key_pair
from webapp.providers.protocol import BadCallback, NoAnswer, RefundNotice, RefundState, State, Unavailable


@pytest.fixture
def kind():
    return "wechat"


def certificate(pair, serial):
    name = x509.Name.from_rfc4514_string("CN=platform")
    start, end = datetime(2026, 1, 1, tzinfo=UTC), datetime(2031, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, pair.key.public_key(), serial, start, end)
    return builder.sign(pair.key, hashes.SHA256()).public_bytes(Encoding.PEM).decode()


@pytest.mark.parametrize(
    ("theirs", "ours"), [("REFUND", "paid"), ("REVOKED", "closed"), ("PAYERROR", "closed")]
)
def test_the_rarer_states(fake, provider, theirs, ours):
    fake.changes = {"trade_state": theirs}
    assert provider.query(fake.paid()).state == ours


def test_every_character_of_a_reference_survives_signing(fake, provider):
    fake.open("a|b*c-d_e", 1, "CNY")
    assert provider.close("a|b*c-d_e").state is State.CLOSED


@pytest.mark.parametrize("change", [{"mchid": "1"}, {"appid": "wx1"}])
def test_another_merchants_payment_is_refused(fake, provider, change):
    reference, fake.changes = fake.paid(), change
    with pytest.raises(NoAnswer, match="another"):
        provider.query(reference)
    with pytest.raises(BadCallback, match="another"):
        provider.read_callback(*fake.callback(reference))


@pytest.mark.parametrize("app_id", ["", "wx1, wx8888888888888888"])
def test_a_merchant_may_have_several_apps(fake, app_id):
    assert fake.provider(app_id=app_id).query(fake.paid()).state is State.PAID


def test_a_reply_about_another_payment_is_no_answer(fake, provider):
    fake.changes = {"out_trade_no": "someone_else"}
    with pytest.raises(NoAnswer, match="another payment"):
        provider.query(fake.opened())


def test_a_signature_probe_is_no_answer_and_no_outage(fake, provider):
    fake.header_changes = {"wechatpay-signature": "WECHATPAY/SIGNTEST/c0ffee=="}
    with pytest.raises(NoAnswer) as raised:
        provider.query(fake.opened())
    assert not isinstance(raised.value, Unavailable)
    with pytest.raises(BadCallback) as refusal:
        provider.read_callback(*fake.callback(fake.paid()))
    assert json.loads(provider.callback_reply(refusal.value).body)["code"] == "FAIL"


def test_certificates_and_a_public_key_verify_side_by_side_by_serial(fake, tmp_path):
    old, new = key_pair("stranger"), key_pair("provider")
    (tmp_path / "new.pem").write_text(certificate(new, 0xFF01))
    provider = fake.provider(platform_certificates=[certificate(old, 0x0A1B), str(tmp_path / "new.pem")])
    reference = fake.paid()
    signers = [(old, "0A1B"), (new, "ff01"), (new, fake.public_key_id)]
    for fake.key, fake.serial in signers:
        assert provider.read_callback(*fake.callback(reference)) == [provider.query(reference)]
    for fake.key, fake.serial in [(old, "FF01"), (old, "1234")]:
        with pytest.raises(BadCallback):
            provider.read_callback(*fake.callback(reference))


def test_a_wrong_api_v3_key_is_named(fake):
    with pytest.raises(BadCallback, match="api_v3_key"):
        fake.provider(api_v3_key="x" * 32).read_callback(*fake.callback(fake.paid()))


@pytest.mark.parametrize(
    ("status", "state"), [("SUCCESS", "succeeded"), ("CLOSED", "failed"), ("ABNORMAL", "pending")]
)
def test_a_refund_callback_is_a_notice(fake, provider, status, state):
    content = {
        "mchid": fake.merchant_id,
        "transaction_id": "42",
        "out_refund_no": "r1",
        "refund_status": status,
        "amount": {"total": 100, "refund": 30, "payer_refund": 20},
    }
    notices = provider.read_callback(*fake.event(f"REFUND.{status}", content))
    assert notices == [RefundNotice("42", "r1", RefundState(state), 30)]


def test_a_refund_that_waits_for_the_merchant_does_not_pass_for_one_under_way(fake, provider):
    fake.refund_outcome = "ABNORMAL"
    with pytest.raises(NoAnswer, match="merchant console"):
        provider.refund(fake.refund_request(fake.paid(), 1))


def test_other_events_are_no_concern_of_ours(fake, provider):
    assert provider.read_callback(*fake.event("COUPON.USE", {"stock_id": "1"})) == []


def test_an_error_that_we_dont_know_fails_no_refund(fake, provider):
    fake.canned = 403, JSON, b'{"code": "SOMETHING_NEW"}'
    with pytest.raises(NoAnswer, match="SOMETHING_NEW"):
        provider.refund(fake.refund_request(fake.paid(), 1))


@pytest.mark.parametrize("code", ["ORDER_NOT_EXIST", "ORDER_NOT_EXISTS"])
def test_not_found_has_two_spellings(fake, provider, code):
    fake.canned = fake.reply(404, {"code": code})
    assert provider.query(fake.new_reference()).state is State.NOT_FOUND


@pytest.mark.parametrize(
    "code",
    [
        "NO_AUTH",
        "NOT_ENOUGH",
        "USER_ACCOUNT_ABNORMAL",
        "INVALID_REQUEST",
        "PARAM_ERROR",
        "RESOURCE_NOT_EXISTS",
    ],
)
def test_the_codes_that_refuse_a_refund(fake, provider, monkeypatch, code):
    monkeypatch.setattr(fake, "_on_refund", lambda request: fake.reply(403, {"code": code}))
    answer = provider.refund(fake.refund_request(fake.paid(), 1))
    assert (answer.state, answer.detail) == (RefundState.FAILED, f"the provider answered {code}")


@pytest.mark.parametrize("code", ["NO_AUTH", "RULE_LIMIT", "MCH_NOT_EXISTS"])
def test_the_codes_that_concern_the_whole_account(fake, provider, code):
    fake.canned = fake.reply(403, {"code": code})
    with pytest.raises(Unavailable, match=code):
        provider.query(fake.opened())


def test_an_independent_sdk_signs_our_requests_identically(fake, provider, monkeypatch):
    for call in (provider.query, provider.close):
        call(fake.opened())
        environ, body = fake.last_request
        ours = environ["HTTP_AUTHORIZATION"]
        given = dict(re.findall(r'(\w+)="([^"]*)"', ours))
        monkeypatch.setattr(
            sdk_signing, "time", SimpleNamespace(time=lambda given=given: int(given["timestamp"]))
        )
        assert ours == sdk_signing.build_authorization(
            f"{environ['PATH_INFO']}?{environ['QUERY_STRING']}".rstrip("?"),
            environ["REQUEST_METHOD"],
            fake.merchant_id,
            fake.certificate_serial,
            key_pair("merchant").key,
            body.decode(),
            given["nonce_str"],
        )


def test_an_independent_sdk_reads_the_same_replies_and_callbacks(fake, provider, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    sdk = WeChatPay(
        WeChatPayType.NATIVE,
        fake.merchant_id,
        key_pair("merchant").private,
        fake.certificate_serial,
        fake.app_id,
        fake.api_v3_key,
        public_key=key_pair("provider").public,
        public_key_id=fake.public_key_id,
    )
    sdk._core._gate_way = fake.url  # it has no setting for this
    reference = fake.paid()
    callback = fake.callback(reference)
    [ours] = provider.read_callback(*callback)
    for theirs in (json.loads(sdk.query(out_trade_no=reference)[1]), sdk.callback(*callback)["resource"]):
        assert (theirs["transaction_id"], theirs["amount"]["total"]) == (ours.money.transaction_id, 1050)
    assert sdk.close(fake.opened())[0] == 204
