"""Request bodies and query strings."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from webapp.api import fields
from webapp.clock import SECOND
from webapp.orders.model import Reason, Status
from webapp.orders.placing import DEFAULT_CONFIRM_AFTER, DEFAULT_TIMEOUT

MOST_PER_BATCH = 1_000


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Item(TypedDict):
    sku: fields.Sku
    quantity: fields.Quantity


Items = Annotated[list[Item], Field(max_length=1_000)]


class NewPayment(Body):
    provider: fields.Number = Field(description="The name of a provider account.")
    reference: fields.Reference | None = Field(
        None, description="The provider's look-up key. Default: the order's number."
    )
    expires_at: fields.Time | None = Field(None, description="Default: the longest that the provider allows.")


class NewOrder(Body):
    number: fields.Number
    amount: fields.Amount
    currency: fields.Currency
    timeout_seconds: fields.Seconds | None = Field(None, description=f"Default: {DEFAULT_TIMEOUT // SECOND}.")
    deadline: fields.Time | None = Field(
        None, description="Instead of timeout_seconds. A past one is due at once."
    )
    confirm_after_seconds: fields.Delay | None = Field(
        None, description=f"Default: {DEFAULT_CONFIRM_AFTER // SECOND}."
    )
    customer: fields.Text | None = None
    items: Items | None = None
    payment: NewPayment | None = None
    url: fields.WebAddress | None = Field(None, description="The order's page at the shop.")
    metadata: fields.Metadata | None = None

    @model_validator(mode="after")
    def _one_deadline(self) -> Self:
        if self.timeout_seconds is not None and self.deadline is not None:
            raise ValueError("give timeout_seconds or deadline, not both")
        return self


class Batch(Body):
    orders: list[Any] = Field(max_length=MOST_PER_BATCH, description="Each as for POST /orders.")


class Action(Body):
    version: fields.Version | None = Field(
        None, description="Refuse with `stale` unless this is the order's version."
    )


class Reasoned(Action):
    reason: fields.Text | None = None


class Register(Action, NewPayment):
    pass


class Amend(Action):
    amount: fields.Amount | None = None
    items: Items | None = None

    @model_validator(mode="after")
    def _some_change(self) -> Self:
        if self.amount is None and self.items is None:
            raise ValueError("give amount or items")
        return self


class Pay(Action):
    reference: fields.Reference = Field(description="The provider's transaction id, where there is one.")
    amount: fields.Amount | None = Field(None, description="Default: what is still due.")


class Close(Reasoned):
    force: bool = Field(False, description="Admins only: close without the provider's word.")


class Extend(Reasoned):
    seconds: fields.Seconds | None = Field(
        None, description="Added to the deadline, or to now if that is later."
    )
    deadline: fields.Time | None = None

    @model_validator(mode="after")
    def _one_deadline(self) -> Self:
        if (self.seconds is None) == (self.deadline is None):
            raise ValueError("give seconds or deadline")
        return self


class Reopen(Reasoned):
    timeout_seconds: fields.Seconds = DEFAULT_TIMEOUT / SECOND


class Settlement(Body):
    reference: fields.Reference = Field(description="Where the money was settled.")


class SettleElsewhere(Action, Settlement):
    pass


class Dismiss(Body):
    reason: fields.Text | None = None


class Attach(Dismiss):
    number: fields.Number


class Recount(Body):
    on_hand: fields.Count
    expected: int | None = Field(None, description="Refuse with `stale` unless this is the count now.")


class Pause(Dismiss):
    until: fields.Time


class Paged(Query):
    limit: int = Field(100, ge=1, le=1_000)
    cursor: fields.Text | None = None


class OrderQuery(Paged):
    status: Status | None = None
    stuck: bool = Field(False, description="Only orders with an open case.")
    q: fields.Text = Field("", description="The start of a number, reference, transaction id or customer.")


class CaseQuery(Paged):
    reason: Reason | None = None
