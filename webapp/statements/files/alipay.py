"""Alipay's trade bill (业务明细): the zip, or the file of details from it."""

import re
from collections.abc import Iterator
from datetime import date
from typing import ClassVar

from webapp.providers.settings import AlipaySettings
from webapp.providers.statements.protocol import BEIJING, PAYMENT, REFUND, Line
from webapp.statements.files import cells, packing
from webapp.statements.files.layout import Layout, another_merchant, check_count
from webapp.statements.files.table import Columns, Table

_KINDS = {"交易": PAYMENT, "退款": REFUND}
_SELLER = re.compile(r"账号[：:]\s*\[(\d{16})")  # 0156 follows it
_FIRST_DAY = re.compile(r"起始日期[：:]\s*\[(\d{4})年(\d\d)月(\d\d)日")
_TOTAL = re.compile(r"(交易|退款)合计[：:]\s*(\d{1,9})笔")


class AlipayBill(Layout[AlipaySettings]):
    title = "an Alipay trade bill"
    zone = BEIJING
    columns: ClassVar[Columns] = {
        "transaction": ["支付宝交易号"],
        "reference": ["商户订单号"],
        "kind": ["业务类型"],
        "time": ["完成时间"],
        "amount": ["订单金额（元）"],  # not 商家实收（元）, which is less discounts
        "refund": ["退款批次号/请求号", "退款批次号"],
    }
    required = ("transaction", "reference", "kind", "time", "amount")

    def read(self, table: Table) -> Iterator[Line]:
        self._check_heading("".join(table.above))
        totals, count = {}, 0
        for row in table.rows():
            if not row[0].lstrip().startswith("#"):
                count += 1
                yield self._line(table.cells(row, ragged=True))
            elif total := _TOTAL.search(row[0]):
                totals[total[1]] = int(total[2])
        if totals.keys() != _KINDS.keys():
            raise packing.cut_short()
        check_count(sum(totals.values()), count)

    def _check_heading(self, text: str) -> None:
        ours = self.settings.seller_id
        if (seller := _SELLER.search(text)) and seller[1] != ours:
            raise another_merchant(seller[1], ours)
        if (first := _FIRST_DAY.search(text)) and "-".join(first.groups()) != str(self.day):
            try:
                raise self.another_day(date(*map(int, first.groups())))
            except ValueError:
                raise packing.cut_short() from None

    def _line(self, it: cells.Cells) -> Line:
        transaction_id, reference = cells.identifier(it, "transaction"), cells.identifier(it, "reference")
        if not (kind := _KINDS.get(it["kind"])):
            raise cells.Unreadable("kind", f"expected {' or '.join(_KINDS)}")
        at = self.dated(kind, cells.moment(it, "time", BEIJING))
        refund_id = cells.identifier(it, "refund") if kind == REFUND and it.get("refund") else ""
        amount = cells.amount(it, "amount", "CNY", signed=kind == REFUND)
        return Line(kind, at, reference, transaction_id, refund_id, amount, "CNY")
