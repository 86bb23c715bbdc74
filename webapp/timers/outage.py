"""Outlasting faults, and logging each once, however often it is met."""

import logging
from collections.abc import Callable

import gevent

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


def keep_running(job: Callable[[], None]) -> None:
    """Start an endless job again after an error that nobody foresaw, such as a proxy's odd reply."""
    logged = None
    while True:
        try:
            job()
        except Exception as error:
            if type(error) is not logged:
                log.exception("A Redis job failed, and will be started again")
            logged = type(error)
        gevent.sleep(1)
