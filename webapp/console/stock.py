"""Stock: what there is, who holds it, and recounting."""

from typing import Any

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import ROLE_FOR, Role
from webapp.actions.stock import recount
from webapp.console import forms, guard
from webapp.console.formats import count
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.limits import LARGEST_ID, LONGEST_SKU, MOST_ON_HAND, is_printable
from webapp.orders import stock
from webapp.queries import listing, stock_listing
from webapp.web import services

blueprint = Blueprint("stock", __name__)

PAGE_SIZE = 50


@blueprint.get("/stock")
@needs(Role.VIEWER)
@live("stock/list.html")
def stock_list() -> dict[str, Any]:
    start, after = forms.text("q"), request.args.get("after", "").replace("\x00", "")
    with services().database.read() as tx:
        levels = stock_listing.levels(tx, start, after, PAGE_SIZE + 1)
    return {"levels": levels[:PAGE_SIZE], "more": len(levels) > PAGE_SIZE, "start": start}


@blueprint.get("/stock/<name:sku>")
@needs(Role.VIEWER)
@live("stock/holders.html")
def holders(sku: str) -> dict[str, Any]:
    after = forms.whole_number("after", 0, LARGEST_ID) if "after" in request.args else 0
    with services().database.read() as tx:
        level = stock.levels(tx, [sku]).get(sku) or abort(404)
        holds = stock_listing.holds_on(tx, sku, after, PAGE_SIZE + 1)
        orders = listing.by_id(tx, holds)
    shown = [(orders[order_id], quantity) for order_id, quantity in holds.items()]
    return {"level": level, "holds": shown[:PAGE_SIZE], "more": len(shown) > PAGE_SIZE}


@blueprint.route("/stock-count", methods=["GET", "POST"])
@needs(ROLE_FOR["set_stock"])
def set_count() -> ResponseReturnValue:
    """Of the SKU in the query, or else of a new one."""
    sku = forms.exact("sku") if "sku" in request.args else None
    if request.method != "POST":
        with services().database.read() as tx:
            return render_template(
                "stock/count.html", level=stock.levels(tx, [sku]).get(sku) if sku else None
            )
    on_hand = forms.whole_number("on_hand", 0, MOST_ON_HAND)
    expected = request.form.get("expected", type=int)  # negative once more was sold than counted
    if expected is None:
        abort(400)
    level = recount(
        services(), guard.person().actor, _valid_sku(sku or forms.text("name")), on_hand, expected
    )
    said = [gettext("%(sku)s: %(count)s on hand.", sku=level.sku, count=count(level.on_hand))]
    if level.held:
        said.append(gettext("Orders hold %(count)s.", count=count(level.held)))
    if level.available < 0:
        said.append(gettext("That is %(count)s too few.", count=count(-level.available)))
    return forms.done(" ".join(said), tone="warn" if level.available < 0 else "good")


def _valid_sku(sku: str) -> str:
    if 0 < len(sku) <= LONGEST_SKU and is_printable(sku) and sku not in (".", ".."):
        return sku
    raise forms.invalid(gettext("Use a SKU of 1 to 128 printable characters."))
