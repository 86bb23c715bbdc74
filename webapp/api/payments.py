"""The list of all money that has come in or gone back."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from webapp.access.roles import Role
from webapp.api import answers, fields, requests
from webapp.api.routing import Routes
from webapp.clock import rfc3339
from webapp.orders import search
from webapp.queries import payment_amounts, payment_listing
from webapp.queries.filtering import Facts
from webapp.web import services

routes = Routes()
# It holds a payment's id, so it is longer than other cursors.
Cursor = Annotated[str, Field(max_length=700, pattern="^[0-9a-z_-]*$")]


class PaymentQuery(requests.Paged):
    cursor: Cursor | None = Field(None, description="The `next_cursor` of the page before.")
    provider: fields.Account | None = Field(None, description="Only money at this account.")
    start: fields.Time | None = Field(None, alias="from", description="Only money that moved then or later.")
    to: fields.Time | None = Field(None, description="Only money that moved before then.")
    amount: fields.Amount | None = Field(None, description="Only money of this amount, in minor units.")
    q: fields.Search = Field("", description="As for orders. It finds money with no order too.")


class PaymentEntry(TypedDict):
    """A payment or a refund."""

    kind: Annotated[str, Field(json_schema_extra={"enum": ["payment", "refund"]})]
    id: str
    provider: Annotated[str | None, Field(description="Null for money at no known account.")]
    number: Annotated[str | None, Field(description="The order's. Null for money that matches no order.")]
    transaction_id: Annotated[str | None, Field(description="For a refund, that of its payment.")]
    reference: str | None
    amount: answers.Money
    currency: Annotated[str | None, Field(description="Null for a refund of a payment that we do not have.")]
    state: Annotated[str, Field(description="A refund's state, or `received`, `unmatched` or `dismissed`.")]
    cause: Annotated[
        str | None,
        Field(description="For no ordinary refund: `dispute`, `lapse`, `correction`, `elsewhere` or `shop`."),
    ]
    time: Annotated[answers.Time, Field(description="When the money moved, or else when we heard or asked.")]


class PaymentPage(TypedDict):
    payments: list[PaymentEntry]
    next_cursor: answers.Cursor
    truncated: Annotated[bool, Field(description="As for orders: some matches of `q` may be missing.")]


@routes.add("GET /payments", Role.VIEWER, "bad_cursor")
def list_payments(query: PaymentQuery) -> PaymentPage:
    """List payments and refunds, newest first, those without an order too."""
    with services().database.read() as tx:
        matches = payment_listing.search(tx, query.q, services().accounts)
        amounts = payment_amounts.meant_by(tx, Facts(amount=query.amount))
        filter = payment_listing.Filter(query.provider or "", query.start, query.to, matches, amounts)
        page = payment_listing.page(tx, filter, query.limit, query.cursor)
        truncated = filter.truncated or (matches is not None and search.is_incomplete(tx))
    entries = [_entry(each) for each in page.entries]
    return {"payments": entries, "next_cursor": page.next_cursor, "truncated": truncated}


def _entry(it: payment_listing.Entry) -> PaymentEntry:
    return {
        "kind": it.kind,
        "id": it.id,
        "provider": it.account,
        "number": it.number,
        "transaction_id": it.transaction_id,
        "reference": it.reference,
        "amount": it.amount,
        "currency": it.currency or None,
        "state": it.state,
        "cause": it.cause,
        "time": rfc3339(it.at),
    }
