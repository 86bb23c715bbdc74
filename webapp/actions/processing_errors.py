import logging

from webapp.orders.model import Actor
from webapp.runtime.services import Services
from webapp.store.database import DatabaseUnavailable
from webapp.verbs import processing_errors

log = logging.getLogger(__name__)


def set_aside(services: Services, order_id: int, error: Exception) -> None:
    log.error("Setting aside the order with id %d", order_id, exc_info=error)
    summary = f"{type(error).__name__}: {error}".partition("\n")[0][:300]
    try:
        services.change(
            Actor("system:closer"), lambda book: processing_errors.set_aside(book, order_id, summary)
        )
    except DatabaseUnavailable:
        raise
    except Exception:
        log.exception("The order with id %d could not be set aside", order_id)
