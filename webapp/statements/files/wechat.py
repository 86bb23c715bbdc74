"""WeChat Pay's trade bill (交易账单): ALL, SUCCESS or REFUND, in the early layout or today's."""

import re
from collections.abc import Iterator
from typing import ClassVar

from webapp.providers.settings import WeChatSettings
from webapp.providers.statements.protocol import BEIJING, OTHER_APP, PAYMENT, REFUND, Line
from webapp.statements.files import cells, packing
from webapp.statements.files.layout import Layout, another_merchant, check_count
from webapp.statements.files.table import Columns, Table

_KINDS = {"SUCCESS": PAYMENT, "REFUND": REFUND, "REVOKED": REFUND}
_NEVER_PAID_OUT = {"FAIL", "REFUNDCLOSE", "CLOSED"}


class WeChatBill(Layout[WeChatSettings]):
    title = "a WeChat Pay trade bill"
    zone = BEIJING
    columns: ClassVar[Columns] = {
        "time": ["交易时间"],
        "app": ["公众账号ID"],
        "merchant": ["商户号"],
        "sub_merchant": ["特约商户号", "子商户号"],
        "transaction": ["微信订单号"],
        "reference": ["商户订单号"],
        "state": ["交易状态"],
        "currency": ["货币种类"],
        "amount": ["订单金额", "总金额"],  # not 应结订单金额, which is less coupons
        "refund": ["商户退款单号"],
        "refunded": ["申请退款金额", "退款金额"],
        "refund_time": ["退款申请时间"],
        "refund_state": ["退款状态"],
    }
    required = ("time", "merchant", "transaction", "reference", "state", "amount")

    def read(self, table: Table) -> Iterator[Line]:
        self.has_refunds, self.has_payments = "refunded" in table.place, "refund_time" not in table.place
        rows = table.rows(marked=True)
        for count, row in enumerate(rows):
            if "总交易单数" in row[0]:
                total = re.match(r"[`\s]*(\d{1,9})", next(rows, [""])[0])
                if not total:
                    break
                check_count(int(total[1]), count)
                if next(rows, None):
                    raise table.unreadable("", "more follows the totals; send one statement at a time")
                return
            it = table.cells(row)
            if it.get("refund_state") in _NEVER_PAID_OUT:
                self.pass_over("never_refunded")
            else:
                yield self._line(it)
        raise packing.cut_short()

    def _line(self, it: cells.Cells) -> Line:
        transaction_id, reference = cells.identifier(it, "transaction"), cells.identifier(it, "reference")
        ours, apps = self.settings.merchant_id, self.settings.app_id
        if it["merchant"] != ours and it.get("sub_merchant") != ours:
            raise another_merchant(cells.identifier(it, "merchant"), ours)
        if not (kind := _KINDS.get(it["state"])):
            raise cells.Unreadable("state", f"expected one of {', '.join(_KINDS)}")
        refund = kind == REFUND
        at = cells.moment(it, "refund_time" if refund and it.get("refund_time") else "time", BEIJING)
        currency = cells.currency(it, "currency") if it.get("currency") else "CNY"
        amount = cells.amount(
            it, "refunded" if refund and "refunded" in it else "amount", currency, signed=refund
        )
        refund_id = cells.identifier(it, "refund") if refund and it.get("refund", "") not in ("", "0") else ""
        excuse = OTHER_APP if apps and it.get("app") and it["app"] not in apps else None
        return Line(
            kind, self.dated(kind, at), reference, transaction_id, refund_id, amount, currency, excuse
        )
