from enum import StrEnum
from typing import NamedTuple

from webapp.clock import Instant


class Timer(StrEnum):
    PAY = "pay"
    CONFIRM = "confirm"


class Trigger(StrEnum):
    EXPIRY_EVENT = "expiry_event"
    DELAY_QUEUE = "delay_queue"
    SWEEP = "sweep"


class Alarm(NamedTuple):
    timer: Timer
    number: str
    due_at: Instant | None  # None takes the alarm off
