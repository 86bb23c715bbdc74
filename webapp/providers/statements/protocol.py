"""What checking statements needs from a provider."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta, timezone
from typing import NamedTuple, Protocol

from webapp.clock import Instant
from webapp.providers.protocol import Answer, NoAnswer, RefundNotice

BEIJING = timezone(timedelta(hours=8))
PAYMENT, REFUND = "payment", "refund"
# Why a line is no difference even if we lack it.
PENDING, OTHER_APP = "pending", "other_app"

News = Sequence[Answer | RefundNotice]
Pace = Callable[[], None]  # waits until the account's rate allows one more call


class Line(NamedTuple):
    """One payment or refund. It holds nothing about the buyer."""

    kind: str
    at: Instant
    reference: str
    transaction_id: str  # the payment's, on a refund too
    refund_id: str  # empty on a payment, and where the statement gives none
    amount: int
    currency: str
    excuse: str | None = None


class PassedOver(NamedTuple):
    """Something that the provider lists, and that moved no money."""

    kind: str


class Download(NamedTuple):
    url: str
    headers: Mapping[str, str]
    sha1: str | None = None  # of the unpacked file


class NoStatement(NoAnswer):
    """The provider has none for that day, as after a day without trade."""


class Source(Protocol):
    def statement(self, day: date, pace: Pace) -> Download | Iterator[Line | PassedOver]: ...

    def ask(self, line: Line, pace: Pace) -> News:
        """What the provider itself now says of this line's money."""
