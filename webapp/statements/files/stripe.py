"""What Stripe's dashboard exports: an itemized balance report, the balance's history, or the payments."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from webapp.clock import MINUTE
from webapp.providers.protocol import NoAnswer
from webapp.providers.settings import StripeSettings
from webapp.providers.statements.protocol import PAYMENT, PENDING, REFUND, Line
from webapp.refusals import Refusal
from webapp.statements.files import cells
from webapp.statements.files.layout import AROUND_MIDNIGHT, Layout, lacking
from webapp.statements.files.table import Columns, Table

if TYPE_CHECKING:
    from webapp.providers.statements.stripe import StripeStatements

# A report's categories and the history's types. All others are passed over, and counted.
_KINDS = {
    "charge": PAYMENT,
    "payment": PAYMENT,
    "refund": REFUND,
    "payment_refund": REFUND,
    "dispute": REFUND,
}
_NEVER_PAID = {"failed", "canceled", "blocked", "incomplete", "expired"}
_CATEGORY = re.compile(r"[a-z][a-z_]{1,59}")  # anything else may be a buyer's details, slipped a column
_UTC_TIMES = ["created_utc", "Created date (UTC)", "Created (UTC)"]


def connect(settings: StripeSettings) -> "StripeStatements":
    from webapp.providers.statements.stripe import StripeStatements  # its SDK is slow to load

    return StripeStatements(settings)


class StripeExport(Layout[StripeSettings]):
    """The default columns name no PaymentIntent, so Stripe is then asked what each line's id stands for."""

    title = "a Stripe export"
    zone = UTC
    columns: ClassVar[Columns] = {
        "any_id": ["payment_intent_id", "balance_transaction_id", "id", "source_id"],
        "intent": ["payment_intent_id"],  # which reads "PaymentIntent ID" too
        "id": ["balance_transaction_id", "id", "source_id"],
        "source": ["source_id", "Source"],
        "time": [*_UTC_TIMES, "created"],  # the last is in a zone that the file does not name
        "amount": ["gross", "Amount"],
        "currency": ["currency"],
        "asked_amount": ["customer_facing_amount"],  # gross is in the currency of settlement
        "asked_currency": ["customer_facing_currency"],
        "category": ["reporting_category"],
        "type": ["Type"],
        "status": ["Status"],
    }
    required = ("any_id", "time", "amount", "currency")

    def read(self, table: Table) -> Iterator[Line]:
        is_history = {"type", "source"} <= table.place.keys()
        self.has_refunds = "category" in table.place or is_history
        if not self.has_refunds and table.heading["amount"] == "gross":
            raise lacking("reporting_category")
        in_utc = table.heading["time"] in _UTC_TIMES
        must_ask = not (in_utc and "intent" in table.place)
        if must_ask and "id" not in table.place:
            raise lacking("created_utc")
        for row in table.rows():
            it = table.cells(row)
            category = it.get("category", it["type"] if is_history else "charge").lower()
            status = it.get("status", "").lower()
            if not (kind := _KINDS.get(category)):
                self.pass_over(category if _CATEGORY.fullmatch(category) else "unknown")
            elif status in _NEVER_PAID or status.startswith("requires_"):
                self.pass_over("never_paid")
            else:
                at = cells.moment(it, "time", UTC)
                line = (
                    self._identified(kind, it, at, table.number, in_utc=in_utc)
                    if must_ask
                    else _line(kind, it)
                )
                excuse = PENDING if status == "pending" and not self.has_refunds else None
                yield line._replace(at=self.dated(kind, at), excuse=excuse)

    def _identified(self, kind: str, it: cells.Cells, at: datetime, number: int, *, in_utc: bool) -> Line:
        amount, currency = _money(kind, it)
        known = self._records.get(cells.identifier(it, "id"))
        if not known or not (in_utc or abs(known.at - cells.instant(at)) < MINUTE):
            if in_utc:
                self.dated(kind, at)  # a plainer cause, if it is the one
            message = (
                f"Stripe has no record of line {number} at its time on {self.day} (UTC). "
                "Download this account's file for that one day, with the time zone set to UTC."
            )
            raise Refusal("statement_not_at_provider", message, line=number, day=str(self.day))
        if currency != known.currency:  # the file has only what it was converted to
            amount, currency = known.amount, known.currency
        refund_id = known.refund_id if kind == REFUND else ""
        return known._replace(kind=kind, refund_id=refund_id, amount=amount, currency=currency)

    @cached_property
    def _records(self) -> dict[str, Line]:
        try:
            stripe = connect(self.settings)
            return stripe.records(self.day, AROUND_MIDNIGHT, self.pace, of_balance=self.has_refunds)
        except NoAnswer as error:
            message = (
                f"The file does not name its payments in full, and asking Stripe failed: {error}. "
                "Download it again with the time zone set to UTC. Under Columns, tick payment_intent_id and "
                "created_utc, or PaymentIntent ID in an export of payments."
            )
            raise Refusal("statement_lacks_ids", message, error=str(error)) from None


def _line(kind: str, it: cells.Cells) -> Line:
    intent = cells.identifier(
        it, next((name for name in ("intent", "source", "id") if it.get(name)), "intent")
    )
    refund_id = cells.identifier(it, "source") if kind == REFUND and it.get("source") else ""
    return Line(kind, 0, intent, intent, refund_id, *_money(kind, it))


def _money(kind: str, it: cells.Cells) -> tuple[int, str]:
    prefix = "asked_" if it.get("asked_amount") and it.get("asked_currency") else ""
    currency = cells.currency(it, f"{prefix}currency")
    return cells.amount(it, f"{prefix}amount", currency, signed=kind == REFUND), currency
