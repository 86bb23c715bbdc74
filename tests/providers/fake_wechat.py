import json
import re
import secrets
import time
from base64 import b64encode
from datetime import timedelta, timezone

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.providers.fake_base import JSON, Fake, key_pair

STATES = {"open": "NOTPAY", "processing": "USERPAYING", "paid": "SUCCESS", "closed": "CLOSED"}
REFUND_STATES = {"succeeded": "SUCCESS", "pending": "PROCESSING", "failed": "CLOSED"}


class FakeWeChat(Fake):
    merchant_id = "1900000109"
    app_id = "wx8888888888888888"
    certificate_serial = "5157F09EFDC096DE15EBE81A47057A7232F1B8E1"
    public_key_id = "PUB_KEY_ID_0119000001092026"
    api_v3_key = "0123456789abcdefghijklmnopqrstuv"

    def __init__(self):
        super().__init__()
        self.key, self.serial = key_pair("provider"), self.public_key_id
        self.header_changes = {}
        self.last_request = None

    def settings(self, **changes):
        return {
            "kind": "wechat",
            "url": self.url,
            "merchant_id": self.merchant_id,
            "app_id": self.app_id,
            "certificate_serial": self.certificate_serial,
            "private_key": key_pair("merchant").private,
            "api_v3_key": self.api_v3_key,
            "public_key": key_pair("provider").public,
            "public_key_id": self.public_key_id,
            **changes,
        }

    def wrong_credentials(self):
        return {"private_key": key_pair("stranger").private}

    def callback(self, reference):
        return self.event("TRANSACTION.SUCCESS", self._trade(reference))

    def event(self, event_type, content):
        nonce = secrets.token_hex(6)
        sealed = AESGCM(self.api_v3_key.encode()).encrypt(
            nonce.encode(), json.dumps(content).encode(), b"trade"
        )
        resource = {
            "algorithm": "AEAD_AES_256_GCM",
            "ciphertext": b64encode(sealed).decode(),
            "nonce": nonce,
            "associated_data": "trade",
        }
        event = {"event_type": event_type, "resource_type": "encrypt-resource", "summary": "支付成功"}
        return self.signed(json.dumps(event | {"resource": resource}, ensure_ascii=False).encode())

    def signed(self, body, age=0):
        timestamp, nonce = str(int(time.time() - age)), secrets.token_hex(16)
        return {
            "content-type": "application/json",
            "wechatpay-timestamp": timestamp,
            "wechatpay-nonce": nonce,
            "wechatpay-serial": self.serial,
            "wechatpay-signature": self.key.sign(f"{timestamp}\n{nonce}\n".encode() + body + b"\n"),
            "wechatpay-signature-type": "WECHATPAY2-SHA256-RSA2048",
            **self.header_changes,
        }, body

    def reply(self, status, content=None):
        return status, *self.signed(json.dumps(content, ensure_ascii=False).encode() if content else b"")

    def _respond(self, environ, body):
        self.last_request = environ, body
        if not self._is_authorised(environ, body):
            self.bad_signatures += 1
            return 401, JSON, b'{"code": "SIGN_ERROR"}'
        match environ["REQUEST_METHOD"], *environ["PATH_INFO"].split("/")[2:]:
            case "GET", "pay", "transactions", "out-trade-no", reference:
                assert environ["QUERY_STRING"] == f"mchid={self.merchant_id}"
                return self._on_query(reference)
            case "POST", "pay", "transactions", "out-trade-no", reference, "close":
                assert json.loads(body) == {"mchid": self.merchant_id}
                return self._on_close(reference)
            case "POST", "refund", "domestic", "refunds":
                return self._on_refund(json.loads(body))
            case "GET", "refund", "domestic", "refunds", refund_id:
                self._begin("/refund-query", refund_id)
                return self._refund_reply(refund_id)
        return 404, {}, b"no such call"

    def _is_authorised(self, environ, body):
        scheme, _, pairs = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
        given = dict(re.findall(r'(\w+)="([^"]*)"', pairs))
        target = environ["PATH_INFO"].replace("|", "%7C") + f"?{environ['QUERY_STRING']}".rstrip("?")
        lines = f"{environ['REQUEST_METHOD']}\n{target}\n{given['timestamp']}\n{given['nonce_str']}\n"
        return (
            scheme == "WECHATPAY2-SHA256-RSA2048"
            and (given["mchid"], given["serial_no"]) == (self.merchant_id, self.certificate_serial)
            and abs(time.time() - int(given["timestamp"])) < 300
            and key_pair("merchant").signed(lines.encode() + body + b"\n", given["signature"])
        )

    def _on_query(self, reference):
        self._begin("/query", reference)
        if reference not in self.payments:
            return self.reply(404, {"code": "ORDER_NOT_EXIST", "message": "订单不存在"})
        return self.reply(200, self._trade(reference))

    def _on_close(self, reference):
        self._begin("/close", reference)
        self._close(reference)
        state = self.payments[reference].state if reference in self.payments else "unknown"
        status, code = {
            "closed": (204, None),
            "processing": (202, "USER_PAYING"),
            "paid": (400, "ORDER_PAID"),
            "open": (403, "TRADE_ERROR"),
            "unknown": (404, "ORDER_NOT_EXIST"),
        }[state]
        return self.reply(status, code and {"code": code})

    def _on_refund(self, request):
        reference, amount = self._reference_of(request["transaction_id"]), request["amount"]
        self._begin("/refund", reference)
        if not reference or amount["total"] != self.payments[reference].amount:
            return self.reply(400, {"code": "INVALID_REQUEST"})
        if not self._new_refund(reference, request["out_refund_no"], amount["refund"], amount["currency"]):
            return self.reply(403, {"code": "NOT_ENOUGH"})
        return self._refund_reply(request["out_refund_no"])

    def _refund_reply(self, refund_id):
        if refund_id not in self.refunds:
            return self.reply(404, {"code": "RESOURCE_NOT_EXISTS"})
        state = self.refunds[refund_id].state
        return self.reply(200, {"out_refund_no": refund_id, "status": REFUND_STATES.get(state, state)})

    def _trade(self, reference):
        payment = self.payments[reference]
        trade = {
            "mchid": self.merchant_id,
            "appid": self.app_id,
            "out_trade_no": reference,
            "trade_state": "REFUND" if payment.refunded else STATES.get(payment.state, payment.state),
            "trade_state_desc": "交易状态",
        }
        if payment.transaction_id:
            trade |= {
                "transaction_id": payment.transaction_id,
                "success_time": payment.paid_at.astimezone(timezone(timedelta(hours=8))).isoformat(
                    "T", "seconds"
                ),
                "amount": {"total": payment.amount, "payer_total": 1, "currency": payment.currency},
            }
        return trade | self.changes
