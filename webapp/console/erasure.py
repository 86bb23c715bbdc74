"""The dialog that erases a buyer's details."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import ROLE_FOR
from webapp.console import forms, guard
from webapp.console.formats import count
from webapp.console.guard import needs
from webapp.erasure import on_request
from webapp.queries import listing
from webapp.web import services

blueprint = Blueprint("erasure", __name__)


@blueprint.route("/admin/erase", methods=["GET", "POST"])
@needs(ROLE_FOR["erase"])
def erase() -> ResponseReturnValue:
    with services().database.read() as tx:
        order = listing.get(tx, forms.exact("order"))
    if request.method != "POST":
        return render_template("orders/dialogs/erase.html", order=order)
    actor = guard.person().actor
    if forms.text("scope") != "customer":
        on_request.erase_order(services(), actor, order.number)
        return forms.done(gettext("The buyer's details were erased from this order."))
    if not order.customer:
        raise forms.invalid(gettext("This order no longer names a customer. Start from another of theirs."))
    erased, skipped = on_request.erase_customer(services(), actor, order.customer)
    if skipped:
        return forms.show(
            render_template("orders/dialogs/erase_skipped.html", erased=erased, skipped=skipped)
        )
    return forms.done(gettext("Orders erased: %(count)s.", count=count(len(erased))))
