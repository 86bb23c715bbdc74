"""Request bodies and query strings."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, model_validator
from typing_extensions import TypedDict

from webapp.api import fields
from webapp.clock import SECOND
from webapp.limits import MOST_ITEMS
from webapp.orders.model import Status
from webapp.orders.reasons import Reason
from webapp.verbs import outcomes
from webapp.verbs.placing import DEFAULT_CONFIRM_AFTER, DEFAULT_TIMEOUT

MOST_PER_BATCH = 1_000
_TIMEOUT = f"Default: {DEFAULT_TIMEOUT // SECOND}."
_BASKET = [{"sku": "MUG", "quantity": 2}]
_ORDER = {"number": "WEB-1001", "amount": 2500, "currency": "USD", "timeout_seconds": 900, "items": _BASKET}


def example(**body: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [body]})


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Item(TypedDict):
    sku: fields.Sku
    quantity: fields.Quantity


Items = Annotated[list[Item], Field(max_length=MOST_ITEMS)]
Note = Annotated[fields.Text | None, Field(description="Why. It is kept in the history.")]


class NewPayment(Body):
    provider: fields.Account
    reference: fields.Reference | None = Field(
        None, description="The provider's look-up key. Default: the order's number."
    )
    expires_at: fields.Time | None = Field(None, description="Default: the longest that the provider allows.")


class NewOrder(Body):
    model_config = example(**_ORDER)

    number: fields.Number
    amount: fields.Amount
    currency: fields.Currency
    timeout_seconds: fields.Seconds | None = Field(None, description=f"Time to pay. {_TIMEOUT}")
    deadline: fields.Time | None = Field(
        None, description="Instead of timeout_seconds. A past one is due at once."
    )
    confirm_after_seconds: fields.Delay | None = Field(
        None, description=f"From paid to confirmed. Default: {DEFAULT_CONFIRM_AFTER // SECOND}."
    )
    customer: fields.Text | None = Field(None, description="Shown to staff, who can search for it.")
    items: Items | None = Field(None, description="Those with a tracked SKU are held.")
    payment: NewPayment | None = Field(None, description="The first payment attempt, if there is one yet.")
    url: fields.WebAddress | None = Field(None, description="The order's page at the shop.")
    metadata: fields.Metadata | None = Field(
        None, description=f"Returned as given. At most {fields.MOST_METADATA_BYTES:,} bytes of JSON."
    )

    @model_validator(mode="after")
    def _one_deadline(self) -> Self:
        if self.timeout_seconds is not None and self.deadline is not None:
            raise ValueError("give timeout_seconds or deadline, not both")
        return self


class Batch(Body):
    model_config = example(orders=[_ORDER])

    # Each is validated later and by itself, so that it can fail alone.
    orders: list[SkipValidation[NewOrder]] = Field(max_length=MOST_PER_BATCH)


class Action(Body):
    model_config = example()

    version: fields.Version | None = Field(
        None, description="Refuse with `stale` unless this is the order's version."
    )


class Reasoned(Action):
    model_config = example(reason="The buyer called")

    reason: Note = None


class Register(Action, NewPayment):
    model_config = example(provider="gateway", reference="WEB-1001-2")


class Amend(Action):
    """Give at least one of `amount`, `items`, `deadline` and `replace_payments`."""

    model_config = example(amount=2000)

    amount: fields.Amount | None = None
    items: Items | None = Field(None, description="The whole new basket.")
    deadline: fields.Time | None = Field(None, description="Earlier or later. A past one is due at once.")
    replace_payments: bool | None = Field(
        False, description="First close the order's open attempts at their providers."
    )

    @model_validator(mode="after")
    def _some_change(self) -> Self:
        if (self.amount, self.items, self.deadline) == (None, None, None) and not self.replace_payments:
            raise ValueError("give amount, items or deadline")
        return self


class Pay(Action):
    model_config = example(reference="txn_8341")

    reference: fields.Reference = Field(description="The provider's transaction id, where there is one.")
    amount: fields.Amount | None = Field(None, description="Default: what is still due.")
    separate: bool | None = Field(
        False, description="It came another way, such as a bank transfer, and is no provider's payment."
    )
    provider: fields.Account | None = Field(None, description="The account that took this money.")
    request_id: fields.Reference | None = Field(
        None, description="With `separate`: your own id, which tells apart payments with one reference."
    )

    @model_validator(mode="after")
    def _one_route(self) -> Self:
        if self.separate and self.provider:
            raise ValueError("give provider or separate, not both")
        if self.request_id and not self.separate:
            raise ValueError("request_id goes with separate")
        return self


class Clarify(Action):
    model_config = example(separate=False)

    separate: bool = Field(
        description="True: the report is further money. False: it is the provider's payment."
    )
    reference: fields.Reference | None = Field(
        None, description="Which report. Default: the oldest in doubt."
    )
    amount: fields.Amount | None = Field(
        None, description="With `separate`, for a report that gave no amount. Default: what was due."
    )


class Move(Reasoned):
    model_config = example(to="WEB-1002", amount=1000)

    to: fields.Number = Field(description="The order that the money belongs to.")
    amount: fields.Amount | None = Field(
        None, description="Default: what the order does not need, or else all that it has."
    )
    currency: fields.Currency | None = Field(None, description="For an order that holds several.")


class Close(Reasoned):
    force: bool | None = Field(False, description="Leads and admins only: close with nobody asked.")


class Cancel(Reasoned):
    refunded: fields.FlagOrAmount | None = Field(
        False,
        description="What the shop has given back so far: true for everything, or minor units.",
    )


class Confirm(Reasoned):
    unpaid: bool | None = Field(
        False,
        description="Cash on delivery or an invoice: ends the timer and the attempts.",
    )
    force: bool | None = Field(False, description="Leads and admins only: confirm with no provider asked.")


class Acknowledge(Reasoned):
    refunded: fields.Amount | None = Field(
        None, description="How much went back, if the provider does not say. It may be 0."
    )


class Extend(Reasoned):
    """Give either `seconds` or `deadline`."""

    model_config = example(seconds=900)

    seconds: fields.Seconds | None = Field(
        None, description="Added to the deadline, or to now if that is later."
    )
    deadline: fields.Time | None = Field(None, description="No earlier than the present one.")

    @model_validator(mode="after")
    def _one_deadline(self) -> Self:
        if (self.seconds is None) == (self.deadline is None):
            raise ValueError("give seconds or deadline")
        return self


class Reopen(Reasoned):
    timeout_seconds: fields.Seconds | None = Field(None, description=f"Time to pay, from now. {_TIMEOUT}")


class Settlement(Body):
    model_config = example(reference="bank transfer 5521")

    reference: fields.Reference = Field(description="Where the money was settled.")


class SettleElsewhere(Action, Settlement):
    model_config = example(reference="bank transfer 5521", outcome="returned")

    outcome: outcomes.Settlement | None = Field(
        None,
        description="The surplus was `returned` another way; the rest was paid another way (`rest_paid`); "
        "a refund of unknown outcome has arrived (`refund_arrived`); or reported money `never_came`.",
    )


class Dismiss(Body):
    model_config = example(reason="A test payment")

    reason: Note = None


class Attach(Dismiss):
    model_config = example(number="WEB-1001")

    number: fields.Number


class Recount(Body):
    model_config = example(on_hand=40)

    on_hand: fields.Count = Field(description="Units in the warehouse, held ones included.")
    expected: fields.CountNow | None = Field(
        None, description="Refuse with `stale` unless this is the count now."
    )


class NewPause(Dismiss):
    model_config = example(until="2030-01-31T09:30:00+08:00", reason="Checkout is down")

    until: fields.Time = Field(description="In the future, and within 7 days.")


class Paged(Query):
    limit: int = Field(100, ge=1, le=1_000, description="The most entries that a page holds.")
    cursor: fields.Search | None = Field(None, description="The `next_cursor` of the page before.")


class OrderQuery(Paged):
    status: Status | None = Field(None, description="Only orders with this status.")
    stuck: bool = Field(False, description="Only orders with an open case.")
    q: fields.Search = Field(
        "", description="The start or end of a number, id or phone number, or words of the customer."
    )
    start: fields.Time | None = Field(None, alias="from", description="Only orders created then or later.")
    to: fields.Time | None = Field(None, description="Only orders created before then.")
    amount: fields.Amount | None = Field(None, description="Only orders of this amount, in minor units.")
    currency: fields.Currency | None = Field(None, description="Only orders in this currency.")
    provider: fields.Account | None = Field(
        None, description="Only orders with an attempt or a payment at this account."
    )


class CaseQuery(Paged):
    reason: Reason | None = Field(None, description="Only cases with this reason.")
    currency: fields.Currency | None = Field(None, description="Only cases in this currency.")
