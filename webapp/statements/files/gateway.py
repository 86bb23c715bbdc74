"""Our own CSV, for an account that speaks the gateway protocol."""

from collections.abc import Iterator
from datetime import UTC, tzinfo
from typing import ClassVar

from webapp.providers.settings import GatewaySettings
from webapp.providers.statements.protocol import PAYMENT, REFUND, Line
from webapp.statements.files import cells
from webapp.statements.files.layout import Layout
from webapp.statements.files.table import Columns, Table


class GatewayCsv(Layout[GatewaySettings]):
    title = "a gateway's statement"
    zone: tzinfo = UTC  # until a line gives its offset
    required = ("time", "kind", "reference", "transaction_id", "amount", "currency")
    columns: ClassVar[Columns] = {name: [name] for name in required}

    def read(self, table: Table) -> Iterator[Line]:
        for row in table.rows():
            it = table.cells(row)
            kind = it["kind"].lower()
            if kind not in (PAYMENT, REFUND):
                raise cells.Unreadable("kind", "expected payment or refund")
            ids = cells.identifier(it, "reference"), cells.identifier(it, "transaction_id")
            currency, at = cells.currency(it, "currency"), cells.moment(it, "time", None)
            amount = cells.amount(it, "amount", currency, signed=kind == REFUND)
            self.zone = at.tzinfo or UTC
            yield Line(kind, self.dated(kind, at), *ids, "", amount, currency)
