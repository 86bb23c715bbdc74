"""Instants and durations are whole microseconds, so both databases store and compare them exactly."""

import time
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

Instant: TypeAlias = int  # since the Unix epoch
Duration: TypeAlias = int

MILLISECOND: Duration = 1_000
SECOND: Duration = 1_000_000
MINUTE: Duration = 60 * SECOND
HOUR: Duration = 60 * MINUTE
DAY: Duration = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def host_now() -> Instant:
    """This machine's clock. What is due is decided by the database's: see `Transaction.now`."""
    return time.time_ns() // 1_000


def seconds(count: float) -> Duration:
    return round(count * SECOND)


def from_datetime(moment: datetime) -> Instant:
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH + instant * _MICROSECOND


def rfc3339(instant: Instant) -> str:
    return to_datetime(instant).isoformat(timespec="microseconds").replace("+00:00", "Z")
