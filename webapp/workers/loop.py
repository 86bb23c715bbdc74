"""The loop around every background step: it survives failures, and finishes its step when told to stop."""

import logging
from collections.abc import Callable

from gevent.event import Event

from webapp.store.database import DatabaseUnavailable

log = logging.getLogger(__name__)


def repeat(name: str, step: Callable[[], object], stopping: Event, every_seconds: float = 0) -> None:
    """With no interval given, the step does its own waiting."""
    waiting_for_database = False
    while not stopping.is_set():
        try:
            step()
        except DatabaseUnavailable as error:
            if not waiting_for_database:
                log.warning("%s is waiting for the database: %s", name, error)
            waiting_for_database = True
            stopping.wait(0.5)
        except Exception:
            log.exception("%s failed, and will try again", name)
            stopping.wait(1)
        else:
            waiting_for_database = False
            if every_seconds:
                stopping.wait(every_seconds)
