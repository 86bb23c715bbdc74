"""Stripe has no daily file: a day's charges, refunds and disputes are listed instead."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from typing import Generic, TypeVar

from pydantic import Field, JsonValue

from webapp.clock import DAY, SECOND
from webapp.providers.messages import Amount, Code, Currency, Identifier, Message
from webapp.providers.protocol import NoAnswer
from webapp.providers.statements.protocol import PAYMENT, PENDING, REFUND, Line, News, Pace, PassedOver
from webapp.providers.stripe import Stripe
from webapp.providers.stripe_objects import StripeRefund, minor_units, refund_id_of

_NO_MONEY_MOVED = {"failed", "canceled", "won", "prevented"}
MOST_RECORDS = 3_000  # thirty calls, for which an upload waits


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


class _BalanceEntry(_Named):
    created: int = Field(ge=0, lt=2**35)
    # A charge, a refund and a dispute all have these fields. A fee or a transfer has others.
    source: _DatedRefund | JsonValue = Field(None, union_mode="left_to_right")


Listed = TypeVar("Listed", bound=_Named)


class _Page(Message, Generic[Listed]):
    data: list[Listed]
    has_more: bool


class StripeStatements(Stripe):
    def statement(self, day: date, pace: Pace) -> Iterator[Line | PassedOver]:
        created = _during(day, timedelta())
        for charge in self._every(_Page[_Charge], "/v1/charges", pace, created=created):
            yield _listed(PAYMENT, charge, "", charge.amount_captured or charge.amount)
        for refund in self._every(_Page[_DatedRefund], "/v1/refunds", pace, created=created):
            yield _listed(REFUND, refund, refund_id_of(refund), refund.amount)
        for dispute in self._every(_Page[_Movement], "/v1/disputes", pace, created=created):
            yield _listed(REFUND, dispute, dispute.id, dispute.amount)

    def records(self, day: date, margin: timedelta, pace: Pace, *, of_balance: bool) -> dict[str, Line]:
        """What the ids in an export stand for: those of the day's balance transactions, or of its charges."""
        created = _during(day, margin)
        if not of_balance:
            charges = _few(self._every(_Page[_Charge], "/v1/charges", pace, created=created))
            return {it.id: _line(PAYMENT, it, "", it.amount_captured or it.amount) for it in charges}
        found, path = {}, "/v1/balance_transactions"
        for entry in _few(
            self._every(_Page[_BalanceEntry], path, pace, created=created, expand=["data.source"])
        ):
            if isinstance(it := entry.source, _DatedRefund):
                line = _line(REFUND, it, refund_id_of(it), it.amount)  # the file says which kind it is
                found[entry.id] = found[it.id] = line._replace(at=entry.created * SECOND)
        return found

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


def _during(day: date, margin: timedelta) -> dict[str, int]:
    start, more = int(datetime.combine(day, time(), UTC).timestamp()), int(margin.total_seconds())
    return {"gte": start - more, "lt": start + DAY // SECOND + more}


def _few(listed: Iterator[Listed]) -> list[Listed]:
    if len(some := list(islice(listed, MOST_RECORDS + 1))) > MOST_RECORDS:
        raise NoAnswer(f"the day has more than {MOST_RECORDS:,} records")
    return some


def _listed(kind: str, it: _Movement, refund_id: str, amount: int) -> Line | PassedOver:
    if it.status in _NO_MONEY_MOVED or it.status.startswith("warning_"):  # an inquiry, not yet a dispute
        return PassedOver("never_paid" if kind == PAYMENT else "never_refunded")
    return _line(kind, it, refund_id, amount)


def _line(kind: str, it: _Movement, refund_id: str, amount: int) -> Line:
    intent = it.payment_intent or it.id
    # A bank debit is listed on the day that it began, and is paid days later.
    excuse = PENDING if kind == PAYMENT and it.status == "pending" else None
    amount = minor_units(amount, it.currency)
    return Line(kind, it.created * SECOND, intent, intent, refund_id, amount, it.currency, excuse)
