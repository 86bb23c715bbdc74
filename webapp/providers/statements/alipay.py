"""Alipay's trade bill."""

from datetime import date
from decimal import Decimal

from pydantic import Field

from webapp.providers.alipay import Alipay
from webapp.providers.messages import Identifier, Message, read
from webapp.providers.protocol import Answer, Money, RefundNotice, RefundState, State
from webapp.providers.statements.protocol import REFUND, Download, Line, News, NoStatement, Pace
from webapp.providers.transport import Refused

# The manual has the last two. The service is seen to answer with the first.
_NO_BILL = {"ISP.BILL_NOT_EXIST", "BILL_NOT_EXIST", "NO_BILL_DATA"}
_YUAN = r"^[0-9]{1,12}(\.[0-9]{1,2})?$"


class _Bill(Message):
    bill_download_url: str = ""  # left out, with bill_file_code, after a day without trade


class _Outcome(Message):
    refund_status: str = ""


class _Refund(Message):
    trade_no: Identifier
    out_trade_no: Identifier
    out_request_no: Identifier
    total_amount: str = Field(pattern=_YUAN)
    refund_amount: str = Field(pattern=_YUAN)


class AlipayStatements(Alipay):
    def statement(self, day: date, pace: Pace) -> Download:
        method = "alipay.data.dataservice.bill.downloadurl.query"
        reply = self._find(method, _NO_BILL, pace, bill_type="trade", bill_date=str(day))
        if url := read(_Bill, reply).bill_download_url:
            return Download(url, {})
        raise NoStatement("Alipay has no statement for that day")

    def ask(self, line: Line, pace: Pace) -> News:
        if line.kind != REFUND:
            pace()
            return [self.query(line.reference)]
        reply = self._find(
            "alipay.trade.fastpay.refund.query",
            {"ACQ.TRADE_NOT_EXIST", "TRADE_NOT_EXIST"},
            pace,
            trade_no=line.transaction_id,
            out_request_no=line.refund_id or line.reference,  # Alipay's name for a refund that has none
        )
        if read(_Outcome, reply).refund_status != "REFUND_SUCCESS":
            return []
        # A trade that is refunded in full only says "closed", so the refund is the proof of its payment.
        refund = read(_Refund, reply)
        total, amount = (int(Decimal(yuan) * 100) for yuan in (refund.total_amount, refund.refund_amount))
        return [
            Answer(refund.out_trade_no, State.PAID, Money(refund.trade_no, total, "CNY")),
            RefundNotice(refund.trade_no, refund.out_request_no, RefundState.SUCCEEDED, amount),
        ]

    def _find(self, method: str, not_found: set[str], pace: Pace, **business: str) -> str:
        pace()
        try:
            with self._transport.deadline():
                return self._call(method, **business)
        except Refused as refusal:
            if refusal.code.upper() in not_found:
                return "{}"
            raise
