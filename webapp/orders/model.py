"""An order and its records, as the rules see them. A field with a column's name is stored in that column."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple, TypedDict

from webapp.clock import DAY, SECOND, Duration, Instant
from webapp.providers.protocol import RefundState, State

LONGEST_LIFE = 90 * DAY
LONGEST_REFUND = 7 * DAY


class Status(StrEnum):
    PENDING = "pending"
    CLOSING = "closing"
    PAID = "paid"
    CONFIRMED = "confirmed"
    CLOSED = "closed"


OPEN = frozenset({Status.PENDING, Status.CLOSING})
HOLDING = OPEN | {Status.PAID}  # the statuses in which an order holds its stock


class Call(StrEnum):
    QUERY = "query"
    CLOSE = "close"


class Priority(IntEnum):
    WAITED_FOR = 0  # a person or an API call is waiting
    DEADLINE = 1
    STUCK = 2  # a deadline check that has failed often enough for its order to show as stuck
    ROUTINE = 3


class Source(StrEnum):
    """How we heard of money."""

    CALLBACK = "callback"
    CHECK = "check"
    REPORT = "report"
    SHOP = "shop"  # it answered "paid" and named no payment: this stands in until one is named
    MOVED = "moved"  # from another order, or the trace of what has gone to one


class RefundKind(StrEnum):
    OURS = "orderwatch"
    AT_PROVIDER = "provider"  # made in the provider's own dashboard
    ELSEWHERE = "elsewhere"
    SHOP = "shop"  # the shop says that it gave the money back
    MOVED = "moved"  # no refund: this part of the payment went to another order


class Actor(str):
    """Who or what makes a change, as `kind:name`: user, key, timer, provider, shop, rule or system."""

    __slots__ = ()

    @property
    def kind(self) -> str:
        return self.partition(":")[0]

    @property
    def name(self) -> str:
        return self.partition(":")[2]


class StaffKey(Actor):
    """An API key that is not the shop's. What it does is audited as a person's actions are."""

    __slots__ = ()


SHOPS_ANSWER = Actor("shop:answer")


def is_the_shop(actor: Actor) -> bool:
    return actor.kind == "shop" or (actor.kind == "key" and not isinstance(actor, StaffKey))


class Item(TypedDict):
    sku: str
    quantity: int


class Sum(NamedTuple):
    amount: int
    currency: str


@dataclass(slots=True)
class Attempt:
    id: int | None
    order_id: int
    account: str
    reference: str
    created_at: Instant
    expires_at: Instant
    poll_at: Instant  # the next routine check
    late: bool = False  # registered when the order was no longer pending
    state: str = State.UNKNOWN
    found: bool = False
    closed_unseen: bool = False  # told to close while the provider had not heard of it, so it may yet be paid
    tried_at: Instant | None = None
    answered_at: Instant | None = None
    requery_at: Instant | None = None
    checks: int = 0
    failures: int = 0  # queries in a row with no usable answer
    refusals: int = 0  # closes that did not take
    error: str | None = None  # of the last call
    next_call: str = Call.QUERY
    priority: int = Priority.ROUTINE
    due_at: Instant | None = None
    leased_until: Instant | None = None  # a call about it is under way
    withdrawn_at: Instant | None = None  # it is to be closed at its provider, though the order stays open

    @property
    def finished(self) -> bool:
        return self.state in (State.PAID, State.CLOSED)

    @property
    def payable(self) -> bool:
        """Money could still come through it."""
        lapsed = self.state != State.PROCESSING and (self.answered_at or 0) >= self.expires_at
        return not (self.finished or lapsed)

    def awaits_requery(self, now: Instant) -> bool:
        """One that is put off until a refund has ended is nothing to wait for."""
        return self.requery_at is not None and self.requery_at <= now + SECOND  # `now` may lag a little

    def answered_since(self, moment: Instant) -> bool:
        return self.answered_at is not None and self.answered_at >= moment

    def tried_since(self, moment: Instant) -> bool:
        return self.tried_at is not None and self.tried_at >= moment


@dataclass(slots=True)
class Question:
    """Asking the shop whether an order may close."""

    id: int | None
    order_id: int
    waiting: bool = False  # only the shop's word is missing
    unanswered: bool = False  # it may have reached the shop, which may then have cancelled the order
    tried_at: Instant | None = None
    requery_at: Instant | None = None
    failures: int = 0  # tries in a row with no usable answer
    error: str | None = None
    priority: int = Priority.DEADLINE
    due_at: Instant | None = None
    leased_until: Instant | None = None


@dataclass(slots=True)
class Payment:
    id: str
    order_id: int | None
    account: str | None
    transaction_id: str
    reference: str
    amount: int
    currency: str
    source: str
    received_at: Instant
    paid_at: Instant | None = None
    reported_as: str | None = None  # the reference under which the shop or staff told us of it
    dismissed_at: Instant | None = None
    subtotal: int | None = None  # what a checkout page was asked for
    adjustment: int | None = None  # and what it added as tax and shipping, less its discounts
    unsized_refund: bool | None = None  # its provider says only "refunded"; False once a person has sized it
    reported_amount: int | None = None  # as the report gave it, which may not be what counts
    stands_for: str | None = None  # the account that the report says took it; empty for none
    unclear: bool | None = None  # the report may be this payment, or another of the same amount
    moved_from: str | None = None  # the payment, on another order, that this is a part of

    @property
    def made_at(self) -> Instant:
        return self.paid_at or self.received_at

    @property
    def awaits_provider(self) -> bool:
        """A report that a provider's payment may yet replace."""
        return self.source == Source.REPORT and self.reported_as is not None

    @property
    def unclear_amount(self) -> int:
        """A bare "paid" has given way by that much, and keeps the sum as its `reported_amount`."""
        if not self.unclear:
            return 0
        return (self.reported_amount or 0) if self.source == Source.SHOP else self.amount


@dataclass(slots=True)
class Refund:
    id: str
    order_id: int | None
    payment_id: str
    account: str | None
    kind: str
    amount: int
    currency: str
    requested_at: Instant
    state: str = RefundState.PENDING
    settled_at: Instant | None = None
    tried_at: Instant | None = None
    failures: int = 0
    detail: str | None = None
    due_at: Instant | None = None
    cause: str | None = None  # if it is no ordinary refund
    seen_at: Instant | None = None  # when a person acknowledged that

    @property
    def is_by_hand(self) -> bool:
        """It is not known to have left its account. One that was ever sent did: a person saw it paid."""
        return self.kind == RefundKind.SHOP or (self.kind == RefundKind.ELSEWHERE and self.tried_at is None)

    @property
    def overdue(self) -> bool:
        """When last asked, the provider had had it for longer than a refund takes."""
        return self.tried_at is not None and self.tried_at - self.requested_at >= LONGEST_REFUND


@dataclass(slots=True)
class Acceptance:
    id: int | None
    order_id: int
    currency: str
    amount: int
    withdrawn_at: Instant | None = None
    on_closing: bool | None = None  # it is kept though the order closes, and does not pay for it


@dataclass(slots=True)
class Case:
    id: int | None
    order_id: int | None
    reason: str
    amount: int
    currency: str
    opened_at: Instant
    detail: str | None = None
    payment_id: str | None = None
    ended_at: Instant | None = None
    owner: str | None = None
    other_sums: str | None = None  # at risk in further currencies, as JSON
    ruled_at: Instant | None = None
    ended_by: str | None = None
    outcome: str | None = None

    @property
    def sums(self) -> dict[str, int]:
        return {self.currency: self.amount, **(json.loads(self.other_sums) if self.other_sums else {})}


@dataclass(slots=True)
class Order:
    id: int
    number: str
    status: str
    amount: int
    currency: str
    version: int
    created_at: Instant
    deadline: Instant
    confirm_after: Duration
    paid_at: Instant | None = None
    confirmed_at: Instant | None = None
    closed_at: Instant | None = None
    close_due_at: Instant | None = None
    confirm_due_at: Instant | None = None
    # A close that has to wait for a provider is stored in these four; Extend withdraws it.
    close_wanted_at: Instant | None = None
    close_source: str | None = None
    close_actor: str | None = None
    close_reason: str | None = None
    shop_agrees: bool | None = None  # the shop itself wants this close, or cancelled it after its timeout
    # Money was reported, and is counted once its providers have been asked.
    counting_until: Instant | None = None
    has_related_rows: bool = False  # it has some of those below, or a large basket: more than its row shows
    attempts: list[Attempt] = field(default_factory=list)
    payments: list[Payment] = field(default_factory=list)
    refunds: list[Refund] = field(default_factory=list)
    acceptances: list[Acceptance] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)  # one at most

    @property
    def question(self) -> Question | None:
        return self.questions[0] if self.questions else None

    @property
    def shop_may_have_cancelled(self) -> bool:
        return any(each.unanswered for each in self.questions)

    @property
    def awaits_payment_on_delivery(self) -> bool:
        return self.status == Status.CONFIRMED and self.paid_at is None

    @property
    def waits_its_turn(self) -> bool:
        """Its close needs a call that is due and queued, and none is under way."""
        calls: list[Attempt | Question] = [*self.attempts, *self.questions]
        if self.close_wanted_at is None or any(each.leased_until for each in calls):
            return False
        due = (each.due_at for each in calls if each.priority == Priority.DEADLINE)
        return any(due_at is not None and due_at <= self.close_wanted_at for due_at in due)

    @property
    def open_cases(self) -> list[Case]:
        return [case for case in self.cases if case.ended_at is None]

    @property
    def stuck(self) -> list[str]:
        return [case.reason for case in self.open_cases]

    @property
    def providers(self) -> list[str]:
        """The accounts of its payments, and then of its attempts."""
        accounts = [*(each.account for each in self.payments), *(each.account for each in self.attempts)]
        return list(dict.fromkeys(filter(None, accounts)))

    @property
    def closed_by(self) -> str | None:
        return self.close_source if self.status == Status.CLOSED else None

    @property
    def adjustment(self) -> int:
        """What a checkout page added to this order's amount, or took off it."""
        for payment in self.payments:
            if payment.adjustment and (payment.subtotal, payment.currency) == (self.amount, self.currency):
                # A checkout that was refunded whole is undone, and the next may come to another total.
                its = (r for r in self.refunds if r.payment_id == payment.id and r.cause is None)
                back = sum(refund.amount for refund in its if refund.state != RefundState.FAILED)
                if not back or back < payment.amount:
                    return payment.adjustment
        return 0

    @property
    def total(self) -> int:
        """What the buyer is to pay."""
        return self.amount + self.adjustment

    @property
    def received(self) -> int:
        return self.received_in(self.currency)

    def received_in(self, currency: str) -> int:
        moved = sum(r.amount for r in self.refunds if (r.kind, r.currency) == (RefundKind.MOVED, currency))
        return sum(payment.amount for payment in self.payments if payment.currency == currency) - moved

    @property
    def kept_on_closing(self) -> dict[str, int]:
        return {a.currency: a.amount for a in self.acceptances if a.on_closing and a.withdrawn_at is None}

    @property
    def refunded(self) -> int:
        done = (refund for refund in self.refunds if refund.state == RefundState.SUCCEEDED)
        return sum(
            refund.amount
            for refund in done
            if refund.currency == self.currency and refund.kind != RefundKind.MOVED
        )

    @property
    def still_payable(self) -> bool:
        return self.status not in OPEN and any(attempt.payable for attempt in self.attempts)

    def withdraw_acceptance(self, now: Instant) -> None:
        for acceptance in self.acceptances:
            if not acceptance.on_closing:
                acceptance.withdrawn_at = acceptance.withdrawn_at or now

    def withdraw_keeping(self, now: Instant) -> None:
        for acceptance in self.acceptances:
            if acceptance.on_closing:
                acceptance.withdrawn_at = acceptance.withdrawn_at or now


@dataclass(slots=True)
class CustomersOrder(Order):
    """Enough to name it in a list, without the basket, which may be large."""

    customer: str | None = None


@dataclass(slots=True)
class FullOrder(CustomersOrder):
    """With all that the shop said about it, which the rules never need."""

    url: str | None = None
    items: list[Item] = field(default_factory=list)
    metadata: dict[str, Any] | None = None
    erased_at: Instant | None = None
