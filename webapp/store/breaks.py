"""What this process has seen of the two things that make stored facts misleading: a clock step and a restore.

Every reading of the database's clock passes through here, so neither costs a query of its own.
"""

import time

from webapp.clock import SECOND, Duration, Instant

SMALLEST_STEP = 5 * SECOND


def steady_now() -> Duration:
    """A clock that nobody can set."""
    return time.monotonic_ns() // 1_000


class Breaks:
    def __init__(self) -> None:
        self.count = 0
        self.steps: list[Duration] = []  # negative for a step back
        self._lead: tuple[Duration, Duration] | None = None  # over the steady clock, at least and at most
        self._stepped_at: Duration = 0
        self._store: str | None = None

    def see_time(self, asked_at: Duration, reading: Instant) -> None:
        if asked_at < self._stepped_at:  # it may be from before the last step
            return
        answered_at = steady_now()
        least, most = reading - answered_at, reading - asked_at
        least_before, most_before = self._lead or (least, most)
        step = max(least - most_before, 0) or min(most - least_before, 0)
        if stepped := abs(step) >= SMALLEST_STEP:
            self.count, self._stepped_at = self.count + 1, answered_at
            self.steps.append(step)
        if stepped or self._lead is None or most - least < SECOND:
            self._lead = least, most

    def see_store(self, identity: str) -> None:
        """It changes when PostgreSQL starts again, or its tables are replaced while we run."""
        self.count += self._store not in (None, identity)
        self._store = identity
