"""WeChat Pay API v3, for a direct merchant."""

import json
import re
import secrets
import time
from base64 import b64decode
from collections.abc import Mapping, Sequence
from typing import Literal
from urllib.parse import quote

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from webapp.clock import DAY, MINUTE
from webapp.providers import keys
from webapp.providers.messages import (
    Amount,
    Code,
    Currency,
    Identifier,
    Message,
    Moment,
    instant,
    is_fresh,
    read,
)
from webapp.providers.protocol import (
    Answer,
    BadCallback,
    Money,
    NoAnswer,
    RefundAnswer,
    RefundNotice,
    RefundRequest,
    RefundState,
    Reply,
    State,
    Unavailable,
)
from webapp.providers.settings import WeChatSettings
from webapp.providers.transport import Refused, Transport, failure

_TRADES = "/v3/pay/transactions/out-trade-no"
_REFUNDS = "/v3/refund/domestic/refunds"

_STATES = {
    "NOTPAY": State.OPEN,
    "USERPAYING": State.PROCESSING,
    "SUCCESS": State.PAID,
    "REFUND": State.PAID,
    "CLOSED": State.CLOSED,
    "REVOKED": State.CLOSED,
    "PAYERROR": State.CLOSED,
}
_REFUND_ANSWERS = {
    "SUCCESS": RefundAnswer(RefundState.SUCCEEDED),
    "PROCESSING": RefundAnswer(RefundState.PENDING),
    "CLOSED": RefundAnswer(RefundState.FAILED, "WeChat Pay closed the refund"),
    # The merchant can still send it to another card, so it may yet pay out.
    "ABNORMAL": RefundAnswer(RefundState.PENDING),
}
_ACCOUNT_FAULTS = {"RULE_LIMIT", "NO_AUTH", "MCH_NOT_EXISTS"}
_NOT_FOUND = {"ORDER_NOT_EXIST", "ORDER_NOT_EXISTS"}  # WeChat Pay's own documents have both
_REFUND_REFUSALS = {
    "NO_AUTH",  # here it is about this one payment
    "NOT_ENOUGH",
    "USER_ACCOUNT_ABNORMAL",
    "INVALID_REQUEST",
    "PARAM_ERROR",
    "RESOURCE_NOT_EXISTS",
}

_RefundStatus = Literal["SUCCESS", "PROCESSING", "CLOSED", "ABNORMAL"]


class _Error(Message):
    code: Code


class _Owned(Message):
    mchid: str
    appid: str | None = None


class _Trade(_Owned):
    out_trade_no: Identifier
    trade_state: Code


class _Total(Message):
    total: Amount  # payer_total is only what is left after coupons
    currency: Currency = "CNY"


class _Payment(Message):
    transaction_id: Identifier
    amount: _Total
    success_time: Moment | None = None


class _Refund(Message):
    out_refund_no: str
    status: _RefundStatus


class _Refunded(Message):
    refund: Amount


class _RefundNews(_Owned):
    transaction_id: Identifier
    out_refund_no: Identifier
    refund_status: _RefundStatus
    amount: _Refunded


class _Sealed(Message):
    algorithm: Literal["AEAD_AES_256_GCM"]
    ciphertext: str
    nonce: str
    associated_data: str | None = None


class _Event(Message):
    event_type: str
    resource: _Sealed


class WeChatPay:
    longest_life = 90 * DAY
    refund_gap = MINUTE

    def __init__(self, settings: WeChatSettings) -> None:
        self.identity = f"wechat {settings.merchant_id} {settings.url.rstrip('/')}"
        self._settings = settings
        self._transport = Transport(settings)
        self._private_key = keys.private_key(settings.private_key.get_secret_value())
        self._cipher = AESGCM(settings.api_v3_key.get_secret_value().encode())
        self._keys_by_serial = _keys_by_serial(settings)

    def reference_fault(self, reference: str) -> str | None:
        if re.fullmatch(r"[A-Za-z0-9_*|-]{6,32}", reference):
            return None
        return "a WeChat Pay reference is its out_trade_no: 6 to 32 letters, digits or _ - * |"

    def closes_safely(self, reference: str) -> bool:
        return True  # closing a paid trade is refused with ORDER_PAID, and `close` then asks

    def query(self, reference: str) -> Answer:
        with self._transport.deadline():
            return self._query(reference)

    def close(self, reference: str) -> Answer:
        path = f"{_TRADES}/{quote(reference, safe='*')}/close"
        with self._transport.deadline():
            try:
                status, _ = self._call("POST", path, {"mchid": self._settings.merchant_id})
            except Refused:
                return self._query(reference)
        if status not in {202, 204}:
            raise failure(status)
        return Answer(reference, State.CLOSED if status == 204 else State.PROCESSING)

    def refund(self, request: RefundRequest) -> RefundAnswer:
        fields = {
            "transaction_id": request.transaction_id,
            "out_refund_no": request.refund_id,
            "amount": {"refund": request.amount, "total": request.paid_amount, "currency": request.currency},
        }
        with self._transport.deadline():
            if request.repeated and (known := self._find_refund(request.refund_id)):
                return known
            try:
                return _refund_answer(request.refund_id, self._call("POST", _REFUNDS, fields)[1])
            except Refused as refusal:
                if refusal.code not in _REFUND_REFUSALS:
                    raise
                # The codes are broad, so only a look-up proves that no refund was made.
                return self._find_refund(request.refund_id) or RefundAnswer(RefundState.FAILED, str(refusal))

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> Sequence[Answer | RefundNotice]:
        try:
            self._verify(headers, body)
            event = read(_Event, body)
            content = self._unseal(event.resource)
            if event.event_type == "TRANSACTION.SUCCESS":
                return [self._answer(content)]
            return [self._refund_notice(content)] if event.event_type.startswith("REFUND.") else []
        except NoAnswer as fault:
            raise BadCallback(str(fault)) from None

    def callback_reply(self, refusal: BadCallback | None) -> Reply:
        if not refusal:
            return Reply(204)
        return Reply(400, json.dumps({"code": "FAIL", "message": str(refusal)}).encode(), "application/json")

    def _query(self, reference: str) -> Answer:
        path = f"{_TRADES}/{quote(reference, safe='*')}?mchid={self._settings.merchant_id}"
        try:
            status, body = self._call("GET", path)
        except Refused as refusal:
            if refusal.code in _NOT_FOUND:
                return Answer(reference, State.NOT_FOUND)
            raise
        answer = Answer(reference, State.PROCESSING) if status == 202 else self._answer(body)
        if answer.reference != reference:
            raise NoAnswer("WeChat Pay answered about another payment")
        return answer

    def _answer(self, content: bytes) -> Answer:
        trade = read(_Trade, content)
        self._check_owner(trade)
        state = _STATES.get(trade.trade_state)
        if not state:
            raise NoAnswer(f"WeChat Pay gave an unknown state, {trade.trade_state}")
        if state is not State.PAID:
            return Answer(trade.out_trade_no, state)
        paid = read(_Payment, content)
        money = Money(
            paid.transaction_id, paid.amount.total, paid.amount.currency, instant(paid.success_time)
        )
        return Answer(trade.out_trade_no, state, money, unsized_refund=trade.trade_state == "REFUND")

    def _find_refund(self, refund_id: str) -> RefundAnswer | None:
        try:
            return _refund_answer(refund_id, self._call("GET", f"{_REFUNDS}/{refund_id}")[1])
        except Refused as refusal:
            if refusal.code == "RESOURCE_NOT_EXISTS":
                return None
            raise

    def _refund_notice(self, content: bytes) -> RefundNotice:
        news = read(_RefundNews, content)
        self._check_owner(news)
        state = _REFUND_ANSWERS[news.refund_status].state
        return RefundNotice(news.transaction_id, news.out_refund_no, state, news.amount.refund)

    def _check_owner(self, message: _Owned) -> None:
        if message.mchid != self._settings.merchant_id:
            raise NoAnswer("WeChat Pay's message is for another merchant_id")
        if message.appid and self._settings.app_id and message.appid not in self._settings.app_id:
            raise NoAnswer("WeChat Pay's message is for another app_id")

    def _call(self, method: str, path: str, fields: Mapping[str, object] | None = None) -> tuple[int, bytes]:
        """The status and body of a verified 2xx reply."""
        body = json.dumps(fields).encode() if fields else b""
        response = self._transport.send(method, path, self._signed_headers(method, path, body), body or None)
        headers = response.headers
        succeeded = 200 <= response.status < 300
        # WeChat Pay doesn't promise to sign errors; one that is signed must be signed well.
        if succeeded or "wechatpay-signature" in headers:
            self._verify(headers, response.body)
        if not succeeded:
            raise _error(path, response.status, response.body)
        return response.status, response.body

    def _signed_headers(self, method: str, path: str, body: bytes) -> dict[str, str]:
        timestamp, nonce = int(time.time()), secrets.token_hex(16)
        signature = keys.sign(
            self._private_key, f"{method}\n{path}\n{timestamp}\n{nonce}\n".encode() + body + b"\n"
        )
        headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "Authorization": (
                f'WECHATPAY2-SHA256-RSA2048 mchid="{self._settings.merchant_id}",nonce_str="{nonce}",'
                f'signature="{signature}",timestamp="{timestamp}",serial_no="{self._settings.certificate_serial}"'
            ),
        }
        if self._settings.public_key_id:
            headers["Wechatpay-Serial"] = self._settings.public_key_id
        return headers

    def _verify(self, headers: Mapping[str, str], body: bytes) -> None:
        signature, serial, timestamp, nonce = (
            headers.get(f"wechatpay-{name}", "") for name in ("signature", "serial", "timestamp", "nonce")
        )
        if signature.startswith("WECHATPAY/SIGNTEST/"):
            raise NoAnswer("WeChat Pay sent a wrong signature on purpose, to test that we check")
        if not signature or not nonce.isascii():
            raise NoAnswer("the message is not signed by WeChat Pay")
        key = self._keys_by_serial.get(serial.lstrip("0").upper())
        if not key:
            raise Unavailable("the signing key is neither public_key_id nor one of platform_certificates")
        if not is_fresh(timestamp):
            raise Unavailable("the message's time is 5 minutes or more from our clock")
        if not keys.is_signed(key, f"{timestamp}\n{nonce}\n".encode() + body + b"\n", signature):
            raise Unavailable("the signature does not match WeChat Pay's key")

    def _unseal(self, sealed: _Sealed) -> bytes:
        context = (sealed.associated_data or "").encode()
        try:
            return self._cipher.decrypt(sealed.nonce.encode(), b64decode(sealed.ciphertext), context)
        except (InvalidTag, ValueError):
            raise NoAnswer("the callback cannot be decrypted with api_v3_key") from None


def _keys_by_serial(settings: WeChatSettings) -> dict[str, RSAPublicKey]:
    """Both kinds at once: while a merchant moves from certificates to a public key, either may sign."""
    certified = keys.certified_keys(settings.platform_certificates) if settings.platform_certificates else {}
    by_serial = {f"{serial:X}": key for serial, key in certified.items()}
    if settings.public_key and settings.public_key_id:
        by_serial[settings.public_key_id.upper()] = keys.public_key(settings.public_key)
    return by_serial


def _error(path: str, status: int, body: bytes) -> NoAnswer:
    try:
        code = read(_Error, body).code
    except NoAnswer:
        return failure(status)
    if code in _ACCOUNT_FAULTS and not (path == _REFUNDS and code in _REFUND_REFUSALS):
        return Unavailable(f"WeChat Pay answered {code}")
    return Refused(code) if status in {400, 403, 404} else failure(status, code)


def _refund_answer(refund_id: str, body: bytes) -> RefundAnswer:
    refund = read(_Refund, body)
    if refund.out_refund_no != refund_id:
        raise NoAnswer("WeChat Pay answered about another refund")
    if refund.status == "ABNORMAL":  # it waits for a person, and an unknown outcome opens a case
        raise NoAnswer("the refund is ABNORMAL: finish it in WeChat Pay's merchant console")
    return _REFUND_ANSWERS[refund.status]
