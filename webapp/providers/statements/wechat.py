"""WeChat Pay's trade bill."""

from datetime import date
from typing import Literal
from urllib.parse import quote, urlsplit

from webapp.providers.messages import Amount, Identifier, Message, read
from webapp.providers.protocol import NoAnswer, RefundNotice, RefundState
from webapp.providers.statements.protocol import REFUND, Download, Line, News, NoStatement, Pace
from webapp.providers.transport import Refused
from webapp.providers.wechat import WeChatPay

_REFUND_STATES = {"SUCCESS": RefundState.SUCCEEDED, "CLOSED": RefundState.FAILED}


class _Bill(Message):
    download_url: str
    hash_type: Literal["SHA1"]
    hash_value: str


class _Refunded(Message):
    refund: Amount


class _Refund(Message):
    transaction_id: Identifier
    out_refund_no: Identifier
    status: str
    amount: _Refunded


class WeChatStatements(WeChatPay):
    def statement(self, day: date, pace: Pace) -> Download:
        pace()
        try:
            bill = read(_Bill, self._get(f"/v3/bill/tradebill?bill_date={day}&bill_type=ALL&tar_type=GZIP"))
            url = urlsplit(bill.download_url)
        except ValueError:
            raise NoAnswer("WeChat Pay gave no usable download_url") from None
        except Refused as refusal:
            if refusal.code == "NO_STATEMENT_EXIST":
                raise NoStatement("WeChat Pay has no statement for that day") from None
            raise
        target = url.path + (f"?{url.query}" if url.query else "")
        return Download(bill.download_url, self._signed_headers("GET", target, b""), bill.hash_value.lower())

    def ask(self, line: Line, pace: Pace) -> News:
        # A trade says that it has been refunded, but not by how much.
        refunds = self._ask_about_refund(line, pace) if line.kind == REFUND and line.refund_id else []
        pace()
        return [self.query(line.reference), *refunds]

    def _ask_about_refund(self, line: Line, pace: Pace) -> News:
        pace()
        try:
            refund = read(
                _Refund, self._get(f"/v3/refund/domestic/refunds/{quote(line.refund_id, safe='*')}")
            )
        except Refused as refusal:
            if refusal.code == "RESOURCE_NOT_EXISTS":
                return []
            raise
        state = _REFUND_STATES.get(refund.status, RefundState.PENDING)
        return [RefundNotice(refund.transaction_id, refund.out_refund_no, state, refund.amount.refund)]

    def _get(self, path: str) -> bytes:
        with self._transport.deadline():
            return self._call("GET", path)[1]
