"""The guided tour and the scoreboard."""

from typing import Any

from flask import Blueprint, abort
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import Role
from webapp.console import forms
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.demo import exhibits
from webapp.demo.pages.current import demo
from webapp.demo.stage import Interrupted, Stage
from webapp.demo.tour import SCENES
from webapp.orders import stock
from webapp.queries import history, listing
from webapp.statements import listing as statements
from webapp.store.database import Transaction
from webapp.web import services

blueprint = Blueprint("tour", __name__, url_prefix="/demo")

EVENTS_SHOWN = 3


@blueprint.get("")
@needs(Role.VIEWER)
@live("demo/tour.html")
def tour() -> dict[str, Any]:
    stage = demo().tour.on_show
    with services().database.read() as tx:
        shown = _exhibits(tx, stage) if stage else {"feed": history.latest(tx, EVENTS_SHOWN)}
        return {"scenes": SCENES, "stage": stage, "score": demo().world.scoreboard.read(tx), **shown}


def _exhibits(tx: Transaction, stage: Stage) -> dict[str, Any]:
    sku = stage.product and stage.product.sku
    return {
        "orders": sorted(listing.by_number(tx, stage.numbers).values(), key=lambda order: order.id),
        "level": sku and stock.levels(tx, [sku])[sku],
        "gateway": stage.provider and stage.world.gateways[stage.provider],
        "table": stage.shows_shop and stage.world.shop.table,
        "statement": stage.statement_id and statements.get(tx, stage.statement_id),
        "closes": (stage.crowd or stage.rounds) and exhibits.closes(tx, stage.prefix),
        "rounds": [(each.title, exhibits.closers(tx, each.prefix)) for each in stage.rounds],
    }


@blueprint.post("/scenes/<int:number>")
@needs(Role.VIEWER)
def play(number: int) -> ResponseReturnValue:
    if number not in SCENES:
        abort(404)
    try:
        demo().tour.play(number)
    except Interrupted as obstacle:
        raise forms.invalid(str(obstacle.args[0])) from None
    return forms.done(gettext("Scene %(number)s has begun.", number=number))
