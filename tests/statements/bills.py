"""Statements as each provider writes them, and fakes that serve them from their own books."""

import gzip
import hashlib
import io
import json
import zipfile
from datetime import UTC, date, datetime, timedelta
from urllib.parse import parse_qsl

from tests.providers.fake_alipay import BEIJING, SUCCESS, FakeAlipay, refusal, yuan
from tests.providers.fake_base import FakeGateway
from tests.providers.fake_stripe import FakeStripe, found
from tests.providers.fake_wechat import FakeWeChat

BUYER = "oUpF8uBuyerOpenId"
WECHAT_HEADINGS = (
    "交易时间,公众账号ID,商户号,特约商户号,设备号,微信订单号,商户订单号,用户标识,交易类型,交易状态,付款银行,货币种类,"
    "应结订单金额,代金券金额,微信退款单号,商户退款单号,退款金额,充值券退款金额,退款类型,退款状态,商品名称,"
    "商户数据包,手续费,费率,订单金额,申请退款金额,费率备注"
)
WECHAT_TOTALS = "总交易单数,应结订单总金额,退款总金额,充值券退款总金额,手续费总金额,订单总金额,申请退款总金额"
ALIPAY_HEADINGS = (
    "支付宝交易号,商户订单号,业务类型,商品名称,创建时间,完成时间,对方账户,订单金额（元）,商家实收（元）,"
    "退款批次号/请求号,服务费（元）,备注"
)


def beijing(at):
    return f"{at.astimezone(BEIJING):%Y-%m-%d %H:%M:%S}"


def wechat_line(at, reference, transaction_id, refund_id, amount):
    """A coupon pays a fen of each, so that the settled amount is never the one to match on."""
    paid, back = (0, amount) if refund_id else (amount, 0)
    cells = [beijing(at), FakeWeChat.app_id, FakeWeChat.merchant_id, 0, "", transaction_id, reference, BUYER]
    cells += ["NATIVE", "REFUND" if refund_id else "SUCCESS", "OTHERS", "CNY", yuan(max(paid - 1, 0)), "0.01"]
    cells += [0, refund_id or 0, yuan(max(back - 1, 0)), "0.00", "", "SUCCESS" if refund_id else ""]
    cells += ['茶叶 "特级", 礼盒', "", "0.00000", "0.60%", yuan(paid), yuan(back), ""]
    return ",".join(f"`{cell}" for cell in cells) + "\r\n"


def wechat_end(count):
    return f"{WECHAT_TOTALS}\r\n`{count},`0.00,`0.00,`0.00,`0.00,`0.00,`0.00\r\n"


def wechat_bill(rows):
    lines = "".join(wechat_line(*row) for row in rows)
    return f"\ufeff{WECHAT_HEADINGS}\r\n{lines}{wechat_end(len(rows))}".encode()


def alipay_details(day, rows):
    refunds = sum(bool(row[3]) for row in rows)
    lines = [
        "#支付宝业务明细查询",
        f"#账号：[{FakeAlipay.seller_id}0156]",
        f"#起始日期：[{day:%Y年%m月%d日} 00:00:00]   终止日期：[{day + timedelta(1):%Y年%m月%d日} 00:00:00]",
        "#------------业务明细列表------------",
        ALIPAY_HEADINGS,
    ]
    for at, reference, transaction_id, refund_id, amount in rows:
        kind, sign = ("退款", "-") if refund_id else ("交易", "")
        lines.append(
            f"{transaction_id}\t,{reference}\t,{kind}\t,茶叶,{beijing(at - timedelta(days=2))},{beijing(at)},"
            f"{BUYER}\t,{sign}{yuan(amount)},{sign}{yuan(amount - 1)},{refund_id}\t,0.00,礼盒,加急"
        )
    lines += [
        "#------------业务明细列表结束------------",
        f"#交易合计：{len(rows) - refunds}笔，商家实收共0.00元",
    ]
    return "\r\n".join([*lines, f"#退款合计：{refunds}笔，商家实收退款共0.00元", ""]).encode("gbk")


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def alipay_bill(day, rows):
    summary = "#支付宝业务汇总查询\r\n门店编号,门店名称,交易订单总笔数,订单金额（元）\r\n".encode("gbk")
    return zipped({"业务明细(汇总).csv": summary, "业务明细.csv": alipay_details(day, rows)})


def rows_of(fake, day, zone):
    its = (each for each in fake.movements() if each[0].astimezone(zone).date() == day)
    return [(at, it.reference, it.transaction_id, refund_id, amount) for at, it, refund_id, amount in its]


class WeChatWithBills(FakeWeChat):
    zone, download_host, tampered = BEIJING, None, False

    def statement(self, day):
        return wechat_bill(rows_of(self, day, BEIJING))

    def _respond(self, environ, body):
        path, query = environ["PATH_INFO"], dict(parse_qsl(environ["QUERY_STRING"]))
        if not (path.startswith("/v3/bill") and self._is_authorised(environ, body)):
            return super()._respond(environ, body)
        day = date.fromisoformat(query["bill_date"])
        if path == "/v3/billdownload/file":
            return 200, {}, gzip.compress(self.statement(day) + b"\n" * self.tampered)
        if not rows_of(self, day, BEIJING):
            return self.reply(400, {"code": "NO_STATEMENT_EXIST"})
        url = f"{self.download_host or self.url}/v3/billdownload/file?bill_date={day}"
        digest = hashlib.sha1(self.statement(day)).hexdigest()
        return self.reply(200, {"hash_type": "SHA1", "hash_value": digest, "download_url": url})

    def _refund_reply(self, refund_id):
        if (refund := self.refunds.get(refund_id)) and refund.state == "succeeded":
            payment = self.payments[refund.reference]
            facts = {"transaction_id": payment.transaction_id, "amount": {"refund": refund.amount}}
            return self.reply(200, {"out_refund_no": refund_id, "status": "SUCCESS", **facts})
        return super()._refund_reply(refund_id)


class AlipayWithBills(FakeAlipay):
    zone = BEIJING

    def statement(self, day):
        return alipay_bill(day, rows_of(self, day, BEIJING))

    def _respond(self, environ, body):
        request = dict(parse_qsl(environ["QUERY_STRING"]) + parse_qsl(body.decode()))
        if environ["PATH_INFO"] == "/bill":
            return 200, {}, self.statement(date.fromisoformat(request["day"]))
        if "downloadurl" not in request["method"] or not self._is_authorised(request):
            return super()._respond(environ, body)
        day = json.loads(request["biz_content"])["bill_date"]
        if not rows_of(self, date.fromisoformat(day), BEIJING):
            return self.reply(request["method"], refusal("") | {"sub_code": "isp.bill_not_exist"})
        return self.reply(request["method"], SUCCESS | {"bill_download_url": f"{self.url}/bill?day={day}"})

    def _on_refund_query(self, trade_no, out_request_no):
        reply = super()._on_refund_query(trade_no, out_request_no)
        if "refund_status" not in reply:
            return reply
        refund = self.refunds[out_request_no]
        ids = {"trade_no": trade_no, "out_trade_no": refund.reference, "out_request_no": out_request_no}
        total = self.payments[refund.reference].amount
        return reply | ids | {"total_amount": yuan(total), "refund_amount": yuan(refund.amount)}


class StripeWithLists(FakeStripe):
    zone = UTC

    def set_state(self, reference, state):
        super().set_state(reference, state)
        if state == "paid":
            self.payments[reference].paid_at = datetime.now(UTC)

    def _respond(self, environ, body):
        name, query = environ["PATH_INFO"].removeprefix("/v1/"), dict(parse_qsl(environ["QUERY_STRING"]))
        if name == "checkout/sessions":
            reference = self._reference_of(query["payment_intent"])
            return found({"data": [{"id": reference}] * reference.startswith("cs_"), "has_more": False})
        if "created[gte]" not in query:
            return super()._respond(environ, body)
        start, end = int(query["created[gte]"]), int(query["created[lt]"])
        every = [it for kind, it in self._objects() if kind == name and start <= it["created"] < end][::-1]
        if query.get("expand[0]") != "data.source":
            every = [
                it | {"source": (it["source"] or {}).get("id")} if "source" in it else it for it in every
            ]
        after = (
            [it["id"] for it in every].index(query["starting_after"]) + 1 if "starting_after" in query else 0
        )
        return found({"data": every[after : after + 2], "has_more": len(every) > after + 2})

    def _objects(self):
        for at, payment, refund_id, amount in self.movements():
            it = {
                "id": refund_id or f"ch_{payment.reference}",
                "created": int(at.timestamp()),
                "amount": amount,
            }
            it |= {"status": "succeeded", "currency": payment.currency.lower()}
            it |= {"payment_intent": payment.transaction_id, "metadata": self.refund_metadata.get(refund_id)}
            yield "refunds" if refund_id else "charges", it
            yield "balance_transactions", {"id": f"txn_{it['id']}", "created": it["created"], "source": it}
            if not refund_id:  # a card that was declined first
                yield "charges", it | {"id": f"{it['id']}_declined", "status": "failed"}
                yield (
                    "balance_transactions",
                    {"id": f"fee_{it['id']}", "created": it["created"], "source": None},
                )


FAKES = {
    "gateway": FakeGateway,
    "wechat": WeChatWithBills,
    "alipay": AlipayWithBills,
    "stripe": StripeWithLists,
}
