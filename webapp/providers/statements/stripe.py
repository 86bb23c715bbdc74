"""Stripe has no daily file: a day's charges, refunds and disputes are listed instead."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Generic, TypeVar

from pydantic import Field

from webapp.clock import DAY, SECOND
from webapp.providers.messages import Amount, Code, Currency, Identifier, Message
from webapp.providers.statements.protocol import PAYMENT, PENDING, REFUND, Line, News, Pace
from webapp.providers.stripe import Stripe
from webapp.providers.stripe_objects import StripeRefund, minor_units, refund_id_of

_NO_MONEY_MOVED = {"failed", "canceled", "won", "prevented"}


class _Named(Message):
    id: Identifier


class _Movement(_Named):
    created: int = Field(ge=0, lt=2**35)
    status: Code
    amount: Amount
    currency: Currency
    payment_intent: Identifier | None = None


class _Charge(_Movement):
    amount_captured: Amount = 0


class _DatedRefund(_Movement, StripeRefund):
    pass


Listed = TypeVar("Listed", bound=_Named)


class _Page(Message, Generic[Listed]):
    data: list[Listed]
    has_more: bool


class StripeStatements(Stripe):
    def statement(self, day: date, pace: Pace) -> Iterator[Line]:
        start = int(datetime.combine(day, time(), UTC).timestamp())
        created = {"gte": start, "lt": start + DAY // SECOND}
        for charge in self._every(_Page[_Charge], "/v1/charges", pace, created=created):
            yield from _line(PAYMENT, charge, "", charge.amount_captured or charge.amount)
        for refund in self._every(_Page[_DatedRefund], "/v1/refunds", pace, created=created):
            yield from _line(REFUND, refund, refund_id_of(refund), refund.amount)
        for dispute in self._every(_Page[_Movement], "/v1/disputes", pace, created=created):
            yield from _line(REFUND, dispute, dispute.id, dispute.amount)

    def ask(self, line: Line, pace: Pace) -> News:
        reference = line.reference
        if reference.startswith("pi_"):  # its order may know it only by its Checkout Session
            sessions = self._every(_Page[_Named], "/v1/checkout/sessions", pace, payment_intent=reference)
            reference = next((session.id for session in sessions), reference)
        pace()
        return [self.query(reference)]

    def _every(self, shape: type[_Page[Listed]], path: str, pace: Pace, **search: object) -> Iterator[Listed]:
        while True:
            pace()
            with self._transport.deadline():
                page = self._call(shape, "get", path, limit=100, **search)
            yield from page.data
            if not (page.has_more and page.data):
                return
            search["starting_after"] = page.data[-1].id


def _line(kind: str, it: _Movement, refund_id: str, amount: int) -> Iterator[Line]:
    if it.status in _NO_MONEY_MOVED or it.status.startswith("warning_"):  # an inquiry, not yet a dispute
        return
    intent = it.payment_intent or it.id
    # A bank debit is listed on the day that it began, and is paid days later.
    excuse = PENDING if kind == PAYMENT and it.status == "pending" else None
    amount = minor_units(amount, it.currency)
    yield Line(kind, it.created * SECOND, intent, intent, refund_id, amount, it.currency, excuse)
