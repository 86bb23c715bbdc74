"""What Stripe's dashboard exports: the itemized balance report, or the list of payments."""

from collections.abc import Iterator
from datetime import UTC
from typing import ClassVar

from webapp.providers.settings import StripeSettings
from webapp.providers.statements.protocol import PAYMENT, PENDING, REFUND, Line
from webapp.statements.files import cells
from webapp.statements.files.layout import Layout
from webapp.statements.files.table import Columns, Table

# The report's other categories, such as fees and payouts, are no buyer's money.
_CATEGORIES = {"charge": PAYMENT, "refund": REFUND, "dispute": REFUND}
_NEVER_PAID = {"failed", "canceled", "blocked", "incomplete", "expired"}


class StripeExport(Layout[StripeSettings]):
    title = "a Stripe export"
    zone = UTC
    columns: ClassVar[Columns] = {
        "intent": ["payment_intent_id"],  # which reads "PaymentIntent ID" too
        "time": ["created_utc", "Created date (UTC)", "Created (UTC)"],
        "amount": ["gross", "Amount"],
        "currency": ["currency"],
        "asked_amount": ["customer_facing_amount"],  # gross is in the currency of settlement
        "asked_currency": ["customer_facing_currency"],
        "id": ["source_id", "id"],
        "category": ["reporting_category"],
        "status": ["Status"],
    }
    required = ("intent", "time", "amount", "currency")

    def read(self, table: Table) -> Iterator[Line]:
        self.has_refunds = "category" in table.place
        for row in table.rows():
            it = table.cells(row)
            kind, status = _CATEGORIES.get(it.get("category", "charge").lower()), it.get("status", "").lower()
            if kind and status not in _NEVER_PAID and not status.startswith("requires_"):
                yield self._line(kind, it, pending=status == "pending" and not self.has_refunds)

    def _line(self, kind: str, it: cells.Cells, *, pending: bool) -> Line:
        intent = cells.identifier(it, "id" if it.get("id") and not it["intent"] else "intent")
        prefix = "asked_" if it.get("asked_amount") and it.get("asked_currency") else ""
        currency = cells.currency(it, f"{prefix}currency")
        amount = cells.amount(it, f"{prefix}amount", currency, signed=kind == REFUND)
        refund_id = cells.identifier(it, "id") if kind == REFUND and it.get("id") else ""
        at = self.dated(kind, cells.moment(it, "time", UTC))
        return Line(kind, at, intent, intent, refund_id, amount, currency, PENDING if pending else None)
