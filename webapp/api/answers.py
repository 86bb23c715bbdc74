"""What the API says, with the shapes that /openapi.json describes."""

from typing import Annotated, Any, NotRequired

from pydantic import WithJsonSchema
from typing_extensions import TypedDict

from webapp.api.requests import Item
from webapp.clock import Instant, rfc3339
from webapp.orders import model, money, queue, stock

Time = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]


class Attempt(TypedDict):
    provider: str
    reference: str
    state: str
    expires_at: Time
    answered_at: Time | None
    next_check_at: Time | None
    error: str | None


class Transaction(TypedDict):
    provider: str | None
    reference: str
    transaction_id: str
    amount: int
    currency: str
    source: str
    paid_at: Time | None
    received_at: Time


class Refund(TypedDict):
    id: str
    kind: str
    state: str
    amount: int
    currency: str
    requested_at: Time
    detail: str | None


class Event(TypedDict):
    id: int
    type: str
    timestamp: Time
    actor: str
    data: dict[str, Any]


class Order(TypedDict):
    number: str
    status: str
    amount: int
    currency: str
    received: int
    refunded: int
    balance: int
    customer: str | None
    items: list[Item]
    url: str | None
    metadata: dict[str, Any]
    version: int
    created_at: Time
    deadline: Time
    paid_at: Time | None
    confirmed_at: Time | None
    closed_at: Time | None
    closed_by: str | None
    still_payable: bool
    payments: list[Attempt]
    transactions: list[Transaction]
    refunds: list[Refund]
    stuck: list[str]
    timeline: NotRequired[list[Event]]


class OrderPage(TypedDict):
    orders: list[Order]
    next_cursor: str | None
    truncated: bool


class BatchResult(TypedDict):
    number: str | None
    status_code: int
    code: NotRequired[str]
    detail: NotRequired[str]


class BatchResults(TypedDict):
    results: list[BatchResult]


class Case(TypedDict):
    id: int
    reason: str
    number: str | None
    amount: int
    currency: str
    detail: str | None
    owner: str | None
    opened_at: Time
    ended_at: Time | None
    transaction: Transaction | None


class CasePage(TypedDict):
    cases: list[Case]
    next_cursor: str | None


class Stock(TypedDict):
    sku: str
    on_hand: int
    held: int
    available: int


class Pause(TypedDict):
    paused_until: Time | None


class Stats(Pause):
    orders: dict[str, int]
    stuck: int
    open_cases: int
    closed_by: dict[str, int]
    rescued: int
    units_released: int


def time(instant: Instant | None) -> str | None:
    return None if instant is None else rfc3339(instant)


def order(it: model.FullOrder) -> Order:
    return {
        "number": it.number,
        "status": it.status,
        "amount": it.amount,
        "currency": it.currency,
        "received": it.received,
        "refunded": it.refunded,
        "balance": money.balance(it),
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
        "transactions": [_transaction(each) for each in it.payments],
        "refunds": [_refund(each) for each in it.refunds],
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


def _transaction(it: model.Payment) -> Transaction:
    return {
        "provider": it.account,
        "reference": it.reference,
        "transaction_id": it.transaction_id,
        "amount": it.amount,
        "currency": it.currency,
        "source": it.source,
        "paid_at": time(it.paid_at),
        "received_at": rfc3339(it.received_at),
    }


def _refund(it: model.Refund) -> Refund:
    return {
        "id": it.id,
        "kind": it.kind,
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
        "detail": it.detail,
        "owner": it.owner,
        "opened_at": rfc3339(it.opened_at),
        "ended_at": time(it.ended_at),
        "transaction": _transaction(entry.payment) if entry.payment else None,
    }


def level(it: stock.Level) -> Stock:
    return {"sku": it.sku, "on_hand": it.on_hand, "held": it.held, "available": it.available}
