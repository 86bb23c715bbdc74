import time

FAILURES_TO_OPEN = 10
REFERENCES_TO_OPEN = 3  # one attempt that always fails is not an outage
PROBE_EVERY_SECONDS = 1.0
MOST_REMEMBERED = 1_000


class Breaker:
    """While a provider is down, one call a second finds out whether it is back."""

    def __init__(self) -> None:
        self.last_error: str | None = None
        self._failures = 0
        self._references: set[str] = set()
        self._at_fault: set[str] = set()  # still failing when others were answered: no sign of an outage
        self._probed_at = 0.0
        self._answered_at = float("-inf")

    @property
    def open(self) -> bool:
        return self._failures >= FAILURES_TO_OPEN and len(self._references) >= REFERENCES_TO_OPEN

    def failed(self, reference: str, error: str) -> None:
        self._failures += 1
        self.last_error = error
        if reference not in self._at_fault and len(self._references) < MOST_REMEMBERED:
            self._references.add(reference)

    def succeeded(self, reference: str) -> None:
        self._failures, self.last_error = 0, None
        if len(self._at_fault) > MOST_REMEMBERED:
            self._at_fault.clear()
        self._at_fault |= self._references
        self._at_fault.discard(reference)
        self._references.clear()
        self._answered_at = time.monotonic()

    def answered_within(self, seconds: float) -> bool:
        return time.monotonic() - self._answered_at <= seconds

    def take_probe(self) -> bool:
        if time.monotonic() - self._probed_at < PROBE_EVERY_SECONDS:
            return False
        self._probed_at = time.monotonic()
        return True
