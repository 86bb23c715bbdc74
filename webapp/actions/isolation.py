"""One order that makes our code fail must not hold up its batch."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from webapp.actions.services import Services
from webapp.orders import quarantine
from webapp.orders.model import Actor
from webapp.store.database import DatabaseUnavailable

log = logging.getLogger(__name__)
T = TypeVar("T")


def in_halves(
    items: Sequence[T], work: Callable[[Sequence[T]], object], failed: Callable[[T, Exception], None]
) -> None:
    """Work on all the items; where it fails, on each half in turn, down to the one that is to blame."""
    try:
        work(items)
    except DatabaseUnavailable:
        raise
    except Exception as error:
        if len(items) == 1:
            failed(items[0], error)
        else:
            in_halves(items[: len(items) // 2], work, failed)
            in_halves(items[len(items) // 2 :], work, failed)


def set_aside(services: Services, order_id: int, error: Exception) -> None:
    log.error("Setting aside the order with id %d", order_id, exc_info=error)
    summary = f"{type(error).__name__}: {error}".partition("\n")[0][:300]
    try:
        services.change(Actor("system:closer"), lambda book: quarantine.set_aside(book, order_id, summary))
    except DatabaseUnavailable:
        raise
    except Exception:
        log.exception("The order with id %d could not be set aside", order_id)
