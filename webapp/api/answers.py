"""What the API says, with the shapes that /openapi.json describes."""

from collections.abc import Iterable
from typing import Annotated, Any, NotRequired, cast

from pydantic import Field, WithJsonSchema
from typing_extensions import TypedDict

from webapp.api.requests import Item
from webapp.clock import Instant, rfc3339
from webapp.orders import figures, model, money, stock
from webapp.providers.protocol import RefundState
from webapp.queries import queue
from webapp.webhooks import value_kinds as kinds

FULL_PAGE_BYTES = 4 * 1024 * 1024


def _about(description: str) -> Any:
    return Field(description=description)


def _counts(names: Iterable[str]) -> WithJsonSchema:
    return WithJsonSchema(kinds.object_of({str(name): kinds.INTEGER for name in names}))


Time = Annotated[str, WithJsonSchema(kinds.TIME)]
Money = Annotated[int, WithJsonSchema(kinds.MONEY)]
Currency = Annotated[str, Field(examples=["USD"])]
Reason = Annotated[str, WithJsonSchema(kinds.REASON)]
Closer = Annotated[str, WithJsonSchema(kinds.CLOSER)]
Cursor = Annotated[str | None, _about("Pass it as `cursor` for the next page. Null at the end.")]


class Attempt(TypedDict):
    """A payment that the buyer has begun at a provider."""

    provider: str
    reference: str
    state: Annotated[
        str, WithJsonSchema(kinds.STATE), _about("The provider's last word; `unknown` before the first.")
    ]
    expires_at: Time
    answered_at: Time | None
    next_check_at: Time | None
    error: Annotated[str | None, _about("Why the last call had no usable answer.")]


class Transaction(TypedDict):
    """Money that has come in."""

    provider: Annotated[str | None, _about("Null for money that only the shop or staff reported.")]
    reference: Annotated[str, _about("Empty where the shop answered `paid` and named no payment.")]
    transaction_id: str
    amount: Money
    currency: Currency
    source: Annotated[str, WithJsonSchema(kinds.SOURCE), _about("How Orderwatch first heard of it.")]
    paid_at: Time | None
    received_at: Time
    moved: Annotated[int, _about("The part of it that has moved to other orders.")]
    reported_as: Annotated[str | None, _about("The reference under which the shop reported it.")]


class Figures(TypedDict):
    """received - gone_back - going_back - to_give_back - kept + written_off + still_to_pay = due"""

    currency: Currency
    due: Annotated[int, _about("Nothing, once the order is closed.")]
    received: Annotated[int, _about("Less what has moved to other orders.")]
    gone_back: Money
    going_back: Annotated[int, _about("Refunds that are under way, or whose outcome is unknown.")]
    written_off: Money
    kept: Annotated[int, _about("Beyond what is due.")]
    still_to_pay: Money
    to_give_back: Money


class Refund(TypedDict):
    """Money that has gone back, or is on its way."""

    id: str
    kind: Annotated[str, WithJsonSchema(kinds.REFUND_KIND), _about("Where it was made.")]
    cause: Annotated[str | None, _about("`dispute`, `lapse` or `correction`; null for an ordinary refund.")]
    state: Annotated[str, WithJsonSchema(kinds.one_of(RefundState))]
    amount: Money
    currency: Currency
    requested_at: Time
    detail: str | None


class Event(TypedDict):
    """/openapi.json describes it type by type: see event_schemas.py."""

    id: int
    type: str
    timestamp: Time
    actor: str
    data: dict[str, Any]


class Order(TypedDict):
    number: Annotated[str, Field(examples=["WEB-1001"])]
    status: Annotated[str, WithJsonSchema(kinds.STATUS)]
    amount: Money
    currency: Currency
    adjustment: Annotated[int, _about("Tax and shipping that a checkout page added, less its discounts.")]
    received: Annotated[int, _about("Money that has come in the order's currency.")]
    refunded: Annotated[int, _about("How much of it has gone back.")]
    balance: Annotated[int, _about("Still to pay; negative when the buyer has paid too much.")]
    to_refund: Annotated[int, _about("What Refund would give back, in the order's currency.")]
    money: Annotated[list[Figures], _about("One for each currency, the order's own first.")]
    customer: str | None
    items: list[Item]
    url: str | None
    metadata: dict[str, Any]
    version: Annotated[int, _about("Rises when the status, deadline, basket or money changes.")]
    created_at: Time
    deadline: Time
    paid_at: Time | None
    confirmed_at: Time | None
    closed_at: Time | None
    closed_by: Annotated[Closer | None, _about("The trigger, or the kind of caller, that closed it.")]
    still_payable: Annotated[bool, _about("It is no longer open, yet an attempt could still take money.")]
    payments: list[Attempt]
    transactions: list[Transaction]
    refunds: list[Refund]
    stuck: Annotated[list[Reason], _about("The reasons of its open cases.")]
    timeline: NotRequired[
        Annotated[list[Event], _about("The latest 1,000, oldest first. Only when one order is read.")]
    ]


class OrderPage(TypedDict):
    orders: list[Order]
    next_cursor: Cursor
    truncated: Annotated[
        bool, _about("`q` matched more orders than a search returns, or older ones are not indexed yet.")
    ]


class BatchResult(TypedDict):
    number: Annotated[str | None, _about("Null if the entry had no text for a number.")]
    status_code: Annotated[int, Field(description="What `POST /orders` would answer.", examples=[201])]
    code: NotRequired[Annotated[str, _about("For a refused order, as in `POST /orders`.")]]
    detail: NotRequired[str]


class BatchResults(TypedDict):
    results: list[BatchResult]


class Case(TypedDict):
    """Something that no rule can settle, put before a person."""

    id: int
    reason: Reason
    number: Annotated[str | None, _about("Null for money that matches no order.")]
    amount: Annotated[int, _about("The money at risk, in minor units.")]
    currency: Currency
    sums: Annotated[dict[str, int], _about("The money at risk by currency, where there may be several.")]
    detail: str | None
    owner: Annotated[str | None, _about("The person who has claimed it.")]
    opened_at: Time
    ended_at: Time | None
    transaction: Annotated[Transaction | None, _about("The money, where it matches no order.")]


class CasePage(TypedDict):
    cases: list[Case]
    next_cursor: Cursor


class Stock(TypedDict):
    sku: str
    on_hand: int
    held: Annotated[int, _about("By orders that are neither closed nor confirmed.")]
    available: Annotated[int, _about("`on_hand - held`. Negative after a recount below what is held.")]


class Pause(TypedDict):
    paused_until: Annotated[Time | None, _about("Timers close no order until then.")]


class Stats(Pause):
    orders: Annotated[dict[str, int], _counts(model.Status)]
    stuck: Annotated[int, _about("Orders with an open case.")]
    open_cases: Annotated[int, _about("Those without an order too.")]
    closed_by: Annotated[dict[str, int], _counts(kinds.CLOSERS), _about("All closes so far.")]
    rescued: Annotated[int, _about("Orders that the check before closing found to be paid.")]
    units_released: Annotated[int, _about("Units of tracked stock that orders have given back.")]


def time(instant: Instant | None) -> str | None:
    return None if instant is None else rfc3339(instant)


def order(it: model.FullOrder) -> Order:
    return {
        "number": it.number,
        "status": it.status,
        "amount": it.amount,
        "currency": it.currency,
        "adjustment": it.adjustment,
        "received": it.received,
        "refunded": it.refunded,
        "balance": figures.balance(it),
        "to_refund": money.to_refund(it),
        "money": [cast(Figures, each._asdict()) for each in figures.of(it)],
        "customer": it.customer,
        "items": it.items,
        "url": it.url,
        "metadata": it.metadata or {},
        "version": it.version,
        "created_at": rfc3339(it.created_at),
        "deadline": rfc3339(it.deadline),
        "paid_at": time(it.paid_at),
        "confirmed_at": time(it.confirmed_at),
        "closed_at": time(it.closed_at),
        "closed_by": it.closed_by,
        "still_payable": it.still_payable,
        "payments": [_attempt(each) for each in it.attempts],
        "transactions": [_transaction(each, it.refunds) for each in it.payments],
        "refunds": [_refund(each) for each in it.refunds if each.kind != model.RefundKind.MOVED],
        "stuck": it.stuck,
    }


def _attempt(it: model.Attempt) -> Attempt:
    return {
        "provider": it.account,
        "reference": it.reference,
        "state": it.state,
        "expires_at": rfc3339(it.expires_at),
        "answered_at": time(it.answered_at),
        "next_check_at": time(it.due_at),
        "error": it.error,
    }


def _transaction(it: model.Payment, refunds: Iterable[model.Refund] = ()) -> Transaction:
    return {
        "provider": it.account,
        "reference": it.reference,
        "transaction_id": it.transaction_id,
        "amount": it.amount,
        "currency": it.currency,
        "source": it.source,
        "paid_at": time(it.paid_at),
        "received_at": rfc3339(it.received_at),
        "moved": sum(r.amount for r in refunds if (r.payment_id, r.kind) == (it.id, model.RefundKind.MOVED)),
        "reported_as": it.reported_as,
    }


def _refund(it: model.Refund) -> Refund:
    return {
        "id": it.id,
        "kind": it.kind,
        "cause": it.cause,
        "state": it.state,
        "amount": it.amount,
        "currency": it.currency,
        "requested_at": rfc3339(it.requested_at),
        "detail": it.detail,
    }


def case(entry: queue.Entry) -> Case:
    it = entry.case
    return {
        "id": it.id or 0,
        "reason": it.reason,
        "number": entry.order.number if entry.order else None,
        "amount": it.amount,
        "currency": it.currency,
        "sums": it.sums,
        "detail": it.detail,
        "owner": it.owner,
        "opened_at": rfc3339(it.opened_at),
        "ended_at": time(it.ended_at),
        "transaction": _transaction(entry.payment) if entry.payment else None,
    }


def level(it: stock.Level) -> Stock:
    return {"sku": it.sku, "on_hand": it.on_hand, "held": it.held, "available": it.available}
