import json
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from urllib.parse import parse_qsl, urlencode

from tests.providers.fake_base import Fake, key_pair

BEIJING = timezone(timedelta(hours=8))
STATES = {"open": "WAIT_BUYER_PAY", "paid": "TRADE_SUCCESS", "closed": "TRADE_CLOSED"}
SUCCESS = {"code": "10000", "msg": "Success"}


def refusal(code):
    return {"code": "40004", "msg": "Business Failed", "sub_code": f"ACQ.{code}", "sub_msg": "业务失败"}


def joined(fields):
    return "&".join(f"{name}={fields[name]}" for name in sorted(fields))


def yuan(fen):
    return f"{Decimal(fen) / 100:.2f}"


class FakeAlipay(Fake):
    app_id = "2021000000000001"
    seller_id = "2088000000000002"

    def __init__(self):
        super().__init__()
        self.key = key_pair("provider")
        self.charset = "utf-8"
        self.last_request = None

    def settings(self, **changes):
        return {
            "kind": "alipay",
            "url": f"{self.url}/gateway.do",
            "app_id": self.app_id,
            "seller_id": self.seller_id,
            "private_key": key_pair("merchant").private,
            "public_key": key_pair("provider").public,
            **changes,
        }

    def wrong_credentials(self):
        return {"private_key": key_pair("stranger").private}

    def callback(self, reference):
        return self.signed(self.notification(reference))

    def notification(self, reference):
        payment = self.payments[reference]
        fields = {
            "notify_type": "trade_status_sync",
            "app_id": self.app_id,
            "seller_id": self.seller_id,
            "charset": self.charset,
            "subject": "茶叶 100% + 礼盒",
            "body": "",
        }
        if payment.refunded:
            fields |= {
                "refund_fee": yuan(payment.refunded),
                "out_biz_no": "r1",
                "gmt_refund": "2027-01-02 10:00:00.1",
            }
        return fields | self._trade(reference, "gmt_payment")

    def signed(self, fields):
        signature = {"sign": self.key.sign(joined(fields).encode(self.charset)), "sign_type": "RSA2"}
        body = urlencode(fields | signature, encoding=self.charset).encode()
        return {"content-type": f"application/x-www-form-urlencoded; charset={self.charset}"}, body

    def reply(self, method, content):
        inner = json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode(self.charset)
        name = method.replace(".", "_").encode()
        body = b'{"%s_response":%s,"sign":"%s"}' % (name, inner, self.key.sign(inner).encode())
        return 200, {"Content-Type": f"text/html;charset={self.charset}"}, body

    def _respond(self, environ, body):
        request = dict(parse_qsl(environ["QUERY_STRING"]) + parse_qsl(body.decode()))
        self.last_request = dict(request)
        if environ["PATH_INFO"] != "/gateway.do" or not self._is_authorised(request):
            self.bad_signatures += 1
            return 200, {}, b'{"error_response":{"code":"40002","sub_code":"isv.invalid-signature"}}'
        serve = {
            "alipay.trade.query": self._on_query,
            "alipay.trade.close": self._on_close,
            "alipay.trade.refund": self._on_refund,
            "alipay.trade.fastpay.refund.query": self._on_refund_query,
        }[request["method"]]
        return self.reply(request["method"], serve(**json.loads(request["biz_content"])))

    def _is_authorised(self, request):
        signature = request.pop("sign")
        return request["app_id"] == self.app_id and key_pair("merchant").signed(
            joined(request).encode(), signature
        )

    def _on_query(self, out_trade_no):
        self._begin("/query", out_trade_no)
        if out_trade_no not in self.payments:
            return refusal("TRADE_NOT_EXIST")
        return SUCCESS | self._trade(out_trade_no, "send_pay_date")

    def _on_close(self, out_trade_no):
        self._begin("/close", out_trade_no)
        if self._close(out_trade_no):
            return SUCCESS | {"out_trade_no": out_trade_no}
        return refusal("TRADE_STATUS_ERROR" if out_trade_no in self.payments else "TRADE_NOT_EXIST")

    def _on_refund(self, trade_no, out_request_no, refund_amount):
        reference, known = self._reference_of(trade_no), out_request_no in self.refunds
        self._begin("/refund", reference)
        refund = self._new_refund(reference, out_request_no, int(Decimal(refund_amount) * 100), "CNY")
        if not refund or refund.state == "failed":
            return refusal("SELLER_BALANCE_NOT_ENOUGH")
        return SUCCESS | {"fund_change": "Y" if refund.state == "succeeded" and not known else "N"}

    def _on_refund_query(self, trade_no, out_request_no):
        self._begin("/refund-query", self._reference_of(trade_no))
        refund = self.refunds.get(out_request_no)
        return SUCCESS | (
            {"refund_status": "REFUND_SUCCESS"} if refund and refund.state == "succeeded" else {}
        )

    def _trade(self, reference, time_field):
        payment = self.payments[reference]
        state = "closed" if payment.refunded == payment.amount else payment.state
        trade = {
            "out_trade_no": reference,
            "trade_status": STATES.get(state, state),
            "total_amount": yuan(payment.amount),
        }
        if payment.transaction_id:
            paid_at = datetime.strftime(payment.paid_at.astimezone(BEIJING), "%Y-%m-%d %H:%M:%S")
            trade |= {"trade_no": payment.transaction_id, time_field: paid_at}
        return trade | self.changes
