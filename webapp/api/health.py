from flask import Blueprint

from webapp.orders import pauses
from webapp.web import services

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
def alive() -> dict[str, str]:
    return {"status": "ok"}


@blueprint.get("/readyz")
def ready() -> dict[str, str]:
    """Orders need only the database; without Redis they close on the sweep."""
    with services().database.read() as tx:
        pauses.current(tx)
    return {"status": "ok"}
