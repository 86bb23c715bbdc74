"""The shop as a buyer sees it, beside what Orderwatch makes of the purchase."""

from typing import Any

from flask import Blueprint, abort, jsonify, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import Role
from webapp.console import forms
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.demo.catalog import PRODUCTS, Basket
from webapp.demo.gateway import Payment
from webapp.demo.pages.current import demo
from webapp.demo.shop import PROVIDER
from webapp.orders import stock
from webapp.queries import history, listing
from webapp.queries.listing import Filter
from webapp.web import services

blueprint = Blueprint("storefront", __name__, url_prefix="/demo/shop")

PREFIX = "SHOP-"
SECONDS_TO_PAY = 30
PURCHASES_SHOWN = 8


@blueprint.get("")
@needs(Role.VIEWER)
@live("demo/shelf.html")
def shelf() -> dict[str, Any]:
    with services().database.read() as tx:
        return {
            "products": PRODUCTS.values(),
            "levels": stock.levels(tx, PRODUCTS),
            "orders": listing.page(tx, Filter(text=PREFIX), PURCHASES_SHOWN).orders,
            "seconds": SECONDS_TO_PAY,
        }


@blueprint.post("/buy/<sku>")
@needs(Role.VIEWER)
def buy(sku: str) -> ResponseReturnValue:
    product, serial = PRODUCTS.get(sku) or abort(404), next(demo().purchases)
    if not _available(sku):
        raise forms.invalid(gettext("Sold out"))
    demo().world.shop.order(f"{PREFIX}{serial}", Basket("Demo visitor", product), SECONDS_TO_PAY)
    return jsonify(ok=True, go=url_for(".pay_page", serial=serial))


def _available(sku: str) -> bool:
    with services().database.read() as tx:
        return stock.levels(tx, [sku])[sku].available > 0


@blueprint.get("/pay/<int:serial>")
@needs(Role.VIEWER)
@live("demo/pay.html")
def pay_page(serial: int) -> dict[str, Any]:
    payment = _payment(serial)
    with services().database.read() as tx:
        order = listing.get(tx, payment.reference)
        events = history.timeline(tx, order.id)
    product = next((PRODUCTS[item["sku"]] for item in order.items if item["sku"] in PRODUCTS), None)
    shown = {"serial": serial, "payment": payment, "order": order, "events": events, "product": product}
    return shown | {"unheard": any(each is payment for each in demo().world.shop.unheard)}


@blueprint.post("/pay/<int:serial>")
@needs(Role.VIEWER)
def pay(serial: int) -> ResponseReturnValue:
    payment = _payment(serial)
    if demo().world.shop.pay(payment.reference, callback="lose" not in request.args) or payment.paid_at:
        return forms.done(gettext("DemoPay took your payment."))
    raise forms.invalid(gettext("Too late: this payment was cancelled. No money was taken."))


def _payment(serial: int) -> Payment:
    return demo().world.gateways[PROVIDER].payments.get(f"{PREFIX}{serial}") or abort(404)
