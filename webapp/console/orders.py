"""The list of orders, and the page of one."""

from dataclasses import replace
from typing import Any

from flask import Blueprint, abort, redirect, request

from webapp.access.roles import Role
from webapp.clock import SECOND
from webapp.console import forms
from webapp.console.formats import order_url
from webapp.console.guard import needs
from webapp.console.live.views import in_frame, live
from webapp.orders import listing, tallies
from webapp.orders.listing import Filter, Page
from webapp.orders.model import OPEN, FullOrder, Status
from webapp.store.database import Transaction
from webapp.web import services

blueprint = Blueprint("orders", __name__)

PAGE_SIZE = 50
LINGER = 10 * SECOND
MOST_LINGERING = 25
TABS: dict[str, tuple[Status, ...]] = {
    "open": (Status.PENDING, Status.CLOSING),
    **{status.value: (status,) for status in Status},
    "all": (),
}


def current_tab() -> str:
    """A search looks in every status, unless one is chosen."""
    tab = forms.text("status") or ("all" if forms.text("q") or request.values.get("sku") else "open")
    return tab if tab in TABS else abort(404)


def current_filter() -> Filter:
    """From `status`, `q`, `sku` and `stuck`, in the query or the form."""
    sku = forms.exact("sku") if request.values.get("sku") else ""
    return Filter(TABS[current_tab()], forms.text("stuck") == "true", forms.text("q"), sku)


@blueprint.get("/orders")
@needs(Role.VIEWER)
@live("orders/list.html")
def order_list() -> Any:
    filter, tab, cursor = current_filter(), current_tab(), forms.text("cursor") or None
    with services().database.read() as tx:
        page = listing.page(tx, filter, PAGE_SIZE, cursor)
        shown = (
            _with_lingering(tx, filter, page) if tab in ("open", "pending") and not cursor else page.orders
        )
        totals = tallies.totals(tx)
    if filter.text and len(shown) == 1 and set(request.args) == {"q"} and not in_frame():
        return redirect(order_url(shown[0].number))
    narrowing = {"q": filter.text, "sku": filter.sku, "stuck": "true" if filter.stuck else ""}
    return {
        "orders": shown,
        "page": page,
        "tab": tab,
        "narrowing": {name: value for name, value in narrowing.items() if value},
        "counts": {name: sum(totals[f"status:{each}"] for each in TABS[name] or Status) for name in TABS},
    }


def _with_lingering(tx: Transaction, filter: Filter, page: Page) -> list[FullOrder]:
    """Orders just closed or paid keep their places for a while, so that people see it happen."""
    since = tx.now - LINGER
    settled = replace(filter, statuses=set(Status) - OPEN, since=since)
    last_deadline = page.orders[-1].deadline if page.next_cursor else float("inf")
    lingering = [
        order
        for order in listing.page(tx, settled, MOST_LINGERING).orders
        if (order.closed_at or order.paid_at or 0) >= since and order.deadline <= last_deadline
    ]
    return sorted([*page.orders, *lingering], key=lambda order: (order.deadline, order.id))
