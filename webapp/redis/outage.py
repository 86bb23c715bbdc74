"""Outlasting faults, and logging each once, however often it is met."""

import logging
import time
from collections.abc import Callable

import gevent

log = logging.getLogger(__name__)

CALM_SECONDS = 60.0


class Outage:
    """A fault that spares some calls, as a full Cluster shard does, is one outage until a calm spell."""

    def __init__(self, consequence: str) -> None:
        self._consequence = consequence
        self._failing = False
        self._last_met = float("-inf")

    def met(self, cause: Exception | str) -> None:
        now = time.monotonic()
        if not self._failing and now - self._last_met >= CALM_SECONDS:
            log.warning("%s: %s", self._consequence, cause)
        self._failing, self._last_met = True, now

    def over(self) -> None:
        self._failing = False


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
