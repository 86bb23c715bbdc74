"""Alipay's gateway.do protocol, with RSA2 signatures, in public-key or certificate mode."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Annotated, Literal
from urllib.parse import unquote_to_bytes, urlencode

from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from pydantic import StringConstraints

from webapp.clock import DAY, SECOND, Instant
from webapp.providers import alipay_certificates, keys
from webapp.providers.messages import Code, Identifier, Message, instant, read
from webapp.providers.protocol import (
    Answer,
    BadCallback,
    Money,
    NoAnswer,
    RefundAnswer,
    RefundRequest,
    RefundState,
    Reply,
    State,
    Unavailable,
)
from webapp.providers.settings import AlipaySettings
from webapp.providers.transport import Refused, Transport, failure

_BEIJING = timezone(timedelta(hours=8))
_TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_MOST_FIELDS = 200

_SUCCESS, _BUSINESS_FAILURE = "10000", "40004"
_NOT_FOUND = "ACQ.TRADE_NOT_EXIST"
_STATES = {
    "WAIT_BUYER_PAY": State.OPEN,
    "TRADE_SUCCESS": State.PAID,
    "TRADE_FINISHED": State.PAID,
    "TRADE_CLOSED": State.CLOSED,
}
# Not REFUND_CHARGE_ERROR, which says to try again; nor DISCORDANT_REPEAT_REQUEST, whose id has paid out.
_REFUND_REFUSALS = {
    _NOT_FOUND,
    "ACQ.ALLOC_AMOUNT_VALIDATE_ERROR",
    "ACQ.BUYER_ENABLE_STATUS_FORBID",
    "ACQ.BUYER_ERROR",
    "ACQ.BUYER_NOT_EXIST",
    "ACQ.CURRENCY_NOT_SUPPORT",
    "ACQ.CUSTOMER_VALIDATE_ERROR",
    "ACQ.ENTERPRISE_PAY_BIZ_ERROR",
    "ACQ.INVALID_PARAMETER",
    "ACQ.NOT_ALLOW_PARTIAL_REFUND",
    "ACQ.ONLINE_TRADE_VOUCHER_NOT_ALLOW_REFUND",
    "ACQ.OVERDRAFT_AGREEMENT_NOT_MATCH",
    "ACQ.OVERDRAFT_ASSIGN_ACCOUNT_INVALID",
    "ACQ.REASON_TRADE_BEEN_FREEZEN",
    "ACQ.REASON_TRADE_REFUND_FEE_ERR",
    "ACQ.REASON_TRADE_STATUS_INVALID",
    "ACQ.REFUNDALLOC_UNAUTH_LIMIT",
    "ACQ.REFUND_ACCOUNT_NOT_EXIST",
    "ACQ.REFUND_AMT_NOT_EQUAL_TOTAL",
    "ACQ.REFUND_FEE_ERROR",
    "ACQ.REFUND_ROYALTY_PAYEE_ACCOUNT_NOT_EXIST",
    "ACQ.SELLER_BALANCE_NOT_ENOUGH",
    "ACQ.TRADE_HAS_CLOSE",
    "ACQ.TRADE_HAS_FINISHED",
    "ACQ.TRADE_NOT_ALLOW_REFUND",
    "ACQ.TRADE_SETTLE_ERROR",
    "ACQ.TRADE_STATUS_ERROR",
    "ACQ.USER_NOT_MATCH_ERR",
}

_Yuan = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,12}(\.[0-9]{1,2})?$")]
_Content = str | dict[str, object]


class _Envelope(Message):
    sign: str = ""
    alipay_cert_sn: Code = ""  # which of Alipay's certificates signed


class _Outcome(Message):
    code: Code
    sub_code: Code = ""


class _Named(Message):
    out_trade_no: Identifier


class _Trade(_Named):
    trade_status: Code


class _Payment(Message):
    trade_no: Identifier
    total_amount: _Yuan
    trans_currency: Literal["CNY", ""] = ""  # cross-border trades name another
    send_pay_date: str = ""  # in a reply
    gmt_payment: str = ""  # in a notification
    refund_fee: _Yuan | Literal[""] = ""  # all refunds so far; only in a notification


class _Refund(Message):
    fund_change: str = ""
    refund_status: str = ""


class Alipay:
    longest_life = 15 * DAY
    refund_gap = 10 * SECOND

    def __init__(self, settings: AlipaySettings) -> None:
        self.identity = f"alipay {settings.app_id} {settings.seller_id} {settings.url.rstrip('/')}"
        self._settings = settings
        self._transport = Transport(settings)
        self._private_key = keys.private_key(settings.private_key.get_secret_value())
        self._alipay_keys = _alipay_keys(settings)
        self._key_setting = "public_key" if settings.public_key else "alipay_certificate"
        self._certificate_fields = _certificate_fields(settings)

    def reference_fault(self, reference: str) -> str | None:
        # Alipay's manual leaves out the hyphen, but its service takes it.
        if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", reference):
            return None
        return "an Alipay reference is its out_trade_no: 1 to 64 letters, digits, _ or -"

    def closes_safely(self, reference: str) -> bool:
        return True  # alipay.trade.close works only in WAIT_BUYER_PAY, and `close` then asks

    def query(self, reference: str) -> Answer:
        with self._transport.deadline():
            return self._query(reference)

    def close(self, reference: str) -> Answer:
        # Never alipay.trade.cancel: that refunds a trade which has just been paid.
        with self._transport.deadline():
            try:
                reply = self._call("alipay.trade.close", out_trade_no=reference)
            except Refused:
                return self._query(reference)  # no code tells "paid" from "already closed"
        _check_subject(reply, reference)
        return Answer(reference, State.CLOSED)

    def refund(self, request: RefundRequest) -> RefundAnswer:
        if request.currency != "CNY":
            return RefundAnswer(RefundState.FAILED, "Alipay refunds only CNY")
        with self._transport.deadline():
            if request.repeated and self._was_refunded(request):
                return RefundAnswer(RefundState.SUCCEEDED)
            answer = self._send_refund(request)
            # A repeat of a refund that went through may be refused. "No change" is asked about later.
            if answer.state is RefundState.FAILED and self._was_refunded(request):
                return RefundAnswer(RefundState.SUCCEEDED)
            return answer

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> Sequence[Answer]:
        fields = self._verified_notification(body)
        if fields.get("app_id") != self._settings.app_id:
            raise BadCallback("the notification is for another app_id")
        if fields.get("notify_type") != "trade_status_sync":
            return []
        if fields.get("seller_id") != self._settings.seller_id:
            raise BadCallback("the notification is for another seller_id")
        try:
            return _news(fields)
        except NoAnswer as fault:
            raise BadCallback(str(fault)) from None

    def callback_reply(self, refusal: BadCallback | None) -> Reply:
        return Reply(400, b"fail") if refusal else Reply(200, b"success")

    def _query(self, reference: str) -> Answer:
        try:
            reply = self._call("alipay.trade.query", out_trade_no=reference)
        except Refused as refusal:
            if refusal.code == _NOT_FOUND:
                return Answer(reference, State.NOT_FOUND)
            raise
        _check_subject(reply, reference)
        return _answer(reply)

    def _send_refund(self, request: RefundRequest) -> RefundAnswer:
        try:
            reply = self._call(
                "alipay.trade.refund",
                trade_no=request.transaction_id,
                out_request_no=request.refund_id,
                refund_amount=f"{request.amount // 100}.{request.amount % 100:02}",
            )
        except Refused as refusal:
            if refusal.code in _REFUND_REFUSALS:
                return RefundAnswer(RefundState.FAILED, str(refusal))
            raise
        return RefundAnswer(
            RefundState.SUCCEEDED if read(_Refund, reply).fund_change == "Y" else RefundState.PENDING
        )

    def _was_refunded(self, request: RefundRequest) -> bool:
        method = "alipay.trade.fastpay.refund.query"
        try:
            reply = self._call(method, trade_no=request.transaction_id, out_request_no=request.refund_id)
        except Refused as refusal:
            if refusal.code in {_NOT_FOUND, "TRADE_NOT_EXIST"}:  # this call has both spellings
                return False
            raise
        return read(_Refund, reply).refund_status == "REFUND_SUCCESS"

    def _call(self, method: str, **business: str) -> str:
        """The verified JSON text of a successful reply."""
        common = {
            "app_id": self._settings.app_id,
            "method": method,
            "format": "JSON",
            "charset": "utf-8",
            "sign_type": "RSA2",
            "timestamp": datetime.now(_BEIJING).strftime(_TIME_FORMAT),
            "version": "1.0",
            **self._certificate_fields,
        }
        form = {"biz_content": json.dumps(business, separators=(",", ":"))}
        signed = _signed_bytes({name.encode(): value.encode() for name, value in (common | form).items()})
        query = urlencode(common | {"sign": keys.sign(self._private_key, signed)})
        headers = {"Content-Type": "application/x-www-form-urlencoded;charset=utf-8"}
        response = self._transport.send("POST", f"?{query}", headers, urlencode(form).encode())
        if response.status != 200:
            raise failure(response.status)
        return self._verified_reply(method, response.body)

    def _verified_reply(self, method: str, body: bytes) -> str:
        text, encoding = _decoded(body)
        envelope = read(_Envelope, text)
        content = _inner_object(text, method)
        outcome = read(_Outcome, content)
        # These come unsigned when the app id or our key is wrong, and decide nothing about a payment.
        if outcome.code not in {_SUCCESS, _BUSINESS_FAILURE} or outcome.sub_code.endswith(".SYSTEM_ERROR"):
            raise Unavailable(f"Alipay answered {outcome.code} {outcome.sub_code}".strip())
        # Alipay may sign the text before it escapes the slashes.
        forms = {content, content.replace("\\/", "/")}
        if not any(self._is_signed(form.encode(encoding), envelope.sign) for form in forms):
            if self._certificate_fields and envelope.alipay_cert_sn not in {"", *self._alipay_keys}:
                raise Unavailable("Alipay signs with another certificate: add it to alipay_certificate")
            raise Unavailable(f"the reply's signature does not match {self._key_setting}")
        if outcome.code != _SUCCESS:
            raise Refused(outcome.sub_code)
        return content

    def _verified_notification(self, body: bytes) -> dict[str, object]:
        """The signature covers bytes in the sender's charset, so nothing is decoded until it is checked."""
        if body.count(b"&") >= _MOST_FIELDS:
            raise BadCallback("the notification has too many fields")
        pairs = (pair.partition(b"=") for pair in body.replace(b"+", b" ").split(b"&") if pair)
        fields = {unquote_to_bytes(name): unquote_to_bytes(value) for name, _, value in pairs}
        signature = fields.pop(b"sign", b"")
        # Notifications of trades leave sign_type out of the signature; other kinds keep it.
        fields.pop(b"sign_type", None)
        forms = [fields, fields | {b"sign_type": b"RSA2"}]
        if not any(self._is_signed(_signed_bytes(form), signature) for form in forms):
            raise BadCallback(f"the notification's signature does not match {self._key_setting}")
        encoding = "gb18030" if fields.get(b"charset", b"").lower().startswith(b"gb") else "utf-8"
        return {name.decode("latin-1"): value.decode(encoding, "replace") for name, value in fields.items()}

    def _is_signed(self, message: bytes, signature: str | bytes) -> bool:
        return any(keys.is_signed(key, message, signature) for key in self._alipay_keys.values())


def _alipay_keys(settings: AlipaySettings) -> dict[str, RSAPublicKey]:
    if settings.public_key:
        return {"": keys.public_key(settings.public_key)}
    return alipay_certificates.keys_by_number(settings.alipay_certificate or "")


def _certificate_fields(settings: AlipaySettings) -> dict[str, str]:
    if not (settings.app_certificate and settings.root_certificate):
        return {}
    return {
        "app_cert_sn": alipay_certificates.app_number(settings.app_certificate),
        "alipay_root_cert_sn": alipay_certificates.root_number(settings.root_certificate),
    }


def _signed_bytes(fields: Mapping[bytes, bytes]) -> bytes:
    return b"&".join(name + b"=" + value for name, value in sorted(fields.items()))


def _decoded(body: bytes) -> tuple[str, str]:
    for encoding in ("utf-8", "gb18030"):
        try:
            return body.decode(encoding), encoding
        except UnicodeDecodeError:
            continue
    raise NoAnswer("Alipay's reply is neither UTF-8 nor GBK")


def _inner_object(text: str, method: str) -> str:
    """The part of a reply that is signed, exactly as it was written."""
    if name := re.search(rf'"(?:{method.replace(".", "_")}|error)_response"\s*:\s*(?=\{{)', text):
        try:
            return text[name.end() : json.JSONDecoder().raw_decode(text, name.end())[1]]
        except (ValueError, RecursionError):
            pass
    raise NoAnswer("Alipay's reply does not answer the call")


def _check_subject(reply: str, reference: str) -> None:
    if read(_Named, reply).out_trade_no != reference:
        raise NoAnswer("Alipay answered about another payment")


def _answer(content: _Content) -> Answer:
    trade = read(_Trade, content)
    state = _STATES.get(trade.trade_status)
    if not state:
        raise NoAnswer(f"Alipay gave an unknown state, {trade.trade_status}")
    if state is State.PAID:
        return Answer(trade.out_trade_no, state, _money(read(_Payment, content)))
    return Answer(trade.out_trade_no, state, closed_means_refunded=state is State.CLOSED)


def _news(fields: dict[str, object]) -> list[Answer]:
    if fields.get("refund_fee"):
        payment = read(_Payment, fields)
        # A refund proves the payment, whatever the status. Giving both together keeps the books right
        # when the payment's own notification comes later, or never.
        if refunded := _fen(payment.refund_fee):
            return [Answer(read(_Named, fields).out_trade_no, State.PAID, _money(payment), refunded)]
    return [] if fields.get("out_biz_no") or fields.get("gmt_refund") else [_answer(fields)]


def _money(payment: _Payment) -> Money:
    paid_at = _instant(payment.gmt_payment or payment.send_pay_date)
    return Money(payment.trade_no, _fen(payment.total_amount), "CNY", paid_at)


def _fen(yuan: str) -> int:
    return int(Decimal(yuan) * 100)


def _instant(text: str) -> Instant | None:
    try:
        return instant(datetime.strptime(text.partition(".")[0], _TIME_FORMAT).replace(tzinfo=_BEIJING))
    except ValueError:
        return None
