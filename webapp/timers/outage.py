"""Logging a lasting fault once, however often it is met."""

import logging

log = logging.getLogger(__name__)


class Outage:
    def __init__(self, consequence: str) -> None:
        self._consequence = consequence
        self.cause: str | None = None

    def met(self, cause: Exception | str) -> None:
        if self.cause is None:
            log.warning("%s: %s", self._consequence, cause)
        self.cause = str(cause)

    def over(self) -> None:
        self.cause = None
