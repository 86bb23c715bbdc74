"""What Orderwatch needs from a payment provider, in its own words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol, runtime_checkable

from webapp.clock import Duration, Instant


class State(StrEnum):
    UNKNOWN = "unknown"  # not asked yet; never a provider's answer
    OPEN = "open"
    PROCESSING = "processing"
    PAID = "paid"
    CLOSED = "closed"
    NOT_FOUND = "not_found"


class RefundState(StrEnum):
    PENDING = "pending"
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # definitely refused: this refund id will never pay out


class Cause(StrEnum):
    """Why money went back, where that was no ordinary refund."""

    DISPUTE = "dispute"  # pending while it is open; it succeeds if the buyer wins
    LAPSE = "lapse"  # an authorisation ended uncaptured
    CORRECTION = "correction"  # the provider now names a smaller payment


@dataclass(frozen=True, slots=True)
class Money:
    transaction_id: str
    amount: int  # ISO 4217 minor units
    currency: str  # upper case
    paid_at: Instant | None = None
    # A checkout page was asked for the subtotal, and added tax and shipping or took off a discount.
    subtotal: int | None = None
    adjustment: int | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """The state of one payment attempt, from a call or a callback."""

    reference: str
    state: State
    money: Money | None = None  # present exactly when the state is PAID
    # For providers that give a running total of refunds instead of a RefundNotice for each.
    refunded_total: int | None = None
    # For providers whose "closed" also means "paid, then refunded in full".
    closed_means_refunded: bool = False
    # The money may have been counted as a larger authorisation, whose rest has now been released.
    captured: bool = False
    authorised: bool = False  # and not yet captured
    released: bool = False  # what went back, by `refunded_total` or by closing, was an authorisation
    refunds: tuple["RefundNotice", ...] = ()  # and disputes, for providers that can list them
    unsized_refund: bool = False  # some of it went back, and the provider does not say how much
    replaces: str | None = None  # the reference of an expired attempt that the buyer took up again


@dataclass(frozen=True, slots=True)
class RefundRequest:
    refund_id: str  # 32 letters and digits; the same id pays out once
    reference: str
    transaction_id: str
    amount: int
    currency: str
    paid_amount: int
    repeated: bool  # an earlier call with this id may have reached the provider


@dataclass(frozen=True, slots=True)
class RefundAnswer:
    state: RefundState
    detail: str = ""


@dataclass(frozen=True, slots=True)
class RefundNotice:
    """News of a refund, ours or one made in the provider's own dashboard, or of a dispute."""

    transaction_id: str
    refund_id: str  # our id where the refund is ours, else the provider's
    state: RefundState
    amount: int
    detail: str | None = None
    cause: Cause | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """An HTTP response to a callback, in the form that its provider expects."""

    status: int
    body: bytes = b""
    content_type: str = "text/plain"


class NoAnswer(Exception):
    """The outcome is unknown. The message is shown to staff, so it holds no secret."""


class Unavailable(NoAnswer):
    """The whole account is in trouble (a timeout, 5xx, 429, bad credentials), not just one attempt."""


class OwnFault(NoAnswer):
    """Our own code failed during a call, which may have arrived."""

    def __init__(self, error: Exception) -> None:
        super().__init__(f"Orderwatch could not make the call ({type(error).__name__}).")


class BadCallback(Exception):
    """Forged, stale, malformed or meant for another merchant."""


@runtime_checkable
class HasCheckouts(Protocol):
    """A provider at which one payment has two references: its own, and that of its checkout page."""

    def may_have_checkout(self, reference: str) -> bool: ...

    def checkouts_of(self, reference: str) -> Sequence[str]: ...


class Provider(Protocol):
    @property
    def identity(self) -> str:
        """Changes when the settings point at another merchant or server. Holds no secret."""

    @property
    def longest_life(self) -> Duration:
        """How long an attempt can stay payable, when the shop gives no `expires_at`."""

    @property
    def refund_gap(self) -> Duration:
        """How long the provider wants between a refund and asking about it."""

    def reference_fault(self, reference: str) -> str | None:
        """Why this provider could not have such a reference, or None if it could."""

    def closes_safely(self, reference: str) -> bool:
        """Whether `close` itself spares a payment that is made or under way, and so needs no query."""

    def query(self, reference: str) -> Answer: ...

    def close(self, reference: str) -> Answer:
        """The state after trying. A refusal that leaves the state unsaid raises NoAnswer."""

    def refund(self, request: RefundRequest) -> RefundAnswer:
        """Start the refund or, when repeated, find out what became of it."""

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> Sequence[Answer | RefundNotice]:
        """Verify the raw bytes; header names are lower case. Empty for news that is no concern of ours."""

    def callback_reply(self, refusal: BadCallback | None) -> Reply: ...
