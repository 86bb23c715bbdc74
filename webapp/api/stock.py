from webapp.access.keys import Caller
from webapp.access.roles import ROLE_FOR, Role
from webapp.actions.stock import recount
from webapp.api import answers, fields, requests
from webapp.api.routing import Routes
from webapp.orders import stock
from webapp.refusals import Refusal
from webapp.web import services

routes = Routes()


@routes.add("GET /stock/<text:sku>", Role.VIEWER, "not_found")
def get_stock(sku: fields.Sku) -> answers.Stock:
    """Read a SKU's stock."""
    with services().database.read() as tx:
        level = stock.levels(tx, [sku]).get(sku)
    if level is None:
        raise Refusal("not_found", f"The SKU {sku} is not tracked.")
    return answers.level(level)


@routes.add("PUT /stock/<text:sku>", ROLE_FOR["set_stock"], "stale")
def set_stock(caller: Caller, sku: fields.Sku, body: requests.Recount) -> answers.Stock:
    """Set how many units are on hand, held ones included. From then on the SKU is tracked.

    Orders that already contain a new SKU, and are neither closed nor confirmed, hold their units.
    """
    return answers.level(recount(services(), caller.actor, sku, body.on_hand, body.expected))
