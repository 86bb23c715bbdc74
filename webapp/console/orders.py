"""The list of orders, and the page of one."""

import re
from typing import Any

from flask import Blueprint, abort, redirect, request, url_for

from webapp.access.roles import Role
from webapp.clock import SECOND
from webapp.console import filters, forms, timeline
from webapp.console.formats import order_url
from webapp.console.guard import needs
from webapp.console.live.views import in_frame, live
from webapp.console.words import money as money_words
from webapp.orders import money, search, stock, tallies, terms
from webapp.orders.model import OPEN, FullOrder, Status
from webapp.queries import listing, matching, payment_listing
from webapp.queries.listing import Filter, Page
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.web import services
from webapp.webhooks import log

blueprint = Blueprint("orders", __name__)

PAGE_SIZE = 50
LINGER = 10 * SECOND
MOST_LINGERING = PAGE_SIZE
MOST_NEWER_ORDERS = 5
MOST_UNMATCHED = 10
NO_ATTEMPT = "-"  # as `via`; no account can have this name
# As buyers copy it from a receipt: `订单号：1001`, `Transaction ID: pi_1`, `Order no. 1001`.
_LABELLED = re.compile(r"(?i)(?:[^\d:：]+[:：]|order (?:number|no\.?|id)?|订单(?:编?号)?)\s*(\S.*)")
TABS: dict[str, tuple[Status, ...]] = {
    "open": (Status.PENDING, Status.CLOSING),
    **{status.value: (status,) for status in Status},
    "all": (),
}


def current_tab() -> str:
    """A search or a filter looks in every status, unless one is chosen."""
    tab = forms.text("status") or (
        "all" if filters.typed("q", *filters.NAMES) or request.values.get("sku") else "open"
    )
    return tab if tab in TABS else abort(404)


def _from_the_runway() -> dict[str, str]:
    """Only open orders are found by their deadline."""
    is_open = current_tab() in ("open", "pending", "closing")
    return filters.typed("due_from", "due_to", "via") if is_open else {}


def current_filter() -> Filter:
    """From `status`, `q`, `sku`, `stuck` and the filter bar, in the query or the form."""
    sku = forms.exact("sku") if request.values.get("sku") else ""
    runway = _from_the_runway()
    since, until = filters.period("due_from", "due_to") if runway else (None, None)
    return Filter(
        TABS[current_tab()],
        forms.text("stuck") == "true",
        forms.text("q"),
        sku,
        since,
        until,
        facts=filters.current_facts(),
        latest_account="" if runway.get("via") == NO_ATTEMPT else runway.get("via"),
    )


def whole_filter() -> Filter:
    """For an export or a bulk action, which must miss no order."""
    filter = current_filter()
    if filter.text or filter.facts:
        filters.refuse_while_indexing()
    return filter


@blueprint.get("/orders")
@needs(Role.VIEWER)
@live("orders/list.html")
def order_list() -> Any:
    tab, cursor = current_tab(), forms.text("cursor") or None
    narrowing = filters.typed("q", *filters.NAMES) | _from_the_runway()
    narrowing |= {"sku": forms.exact("sku")} if request.values.get("sku") else {}
    narrowing |= {"stuck": "true"} if forms.text("stuck") == "true" else {}
    values = {"tab": tab, "narrowing": narrowing, "form": None if in_frame() else filters.form_values()}
    try:
        filter = current_filter()
    except Refusal as mistake:
        return values | {"mistake": str(mistake)}
    with services().database.read() as tx:
        page = listing.page(tx, filter, PAGE_SIZE, cursor)
        shown = page.orders
        if tab in ("open", "pending") and filter == Filter(TABS[tab]) and not cursor:
            shown = _with_lingering(tx, page)
        elif filter.text and filter == Filter((), text=filter.text) and not cursor:
            shown = _exact_match_first(tx, filter, shown)
        totals = tallies.totals(tx)
        indexing = bool(filter.text or filter.facts) and search.is_incomplete(tx)
        unmatched = []
        if (filter.text or filter.facts.typed_amount is not None) and not cursor:
            unmatched = payment_listing.unmatched(tx, filter.text, filter.facts, MOST_UNMATCHED + 1)
    if filter.text and not (unmatched or indexing) and set(request.args) == {"q"} and not in_frame():
        if len(shown) == 1:
            return redirect(order_url(shown[0].number))
        if not shown and (labelled := _LABELLED.fullmatch(filter.text)):
            return redirect(url_for(".order_list", q=labelled[1]))
    return values | {
        "orders": shown,
        "page": page,
        "chosen": filter,
        "unmatched": unmatched[:MOST_UNMATCHED],
        "more_unmatched": len(unmatched) > MOST_UNMATCHED,
        "in_payments": filters.for_payments(filter.facts),
        "indexing": indexing,
        "counts": {name: sum(totals[f"status:{each}"] for each in TABS[name] or Status) for name in TABS},
    }


def _with_lingering(tx: Transaction, page: Page) -> list[FullOrder]:
    """Orders just closed or paid keep their places for a while, so that people see it happen."""
    since = tx.now - LINGER
    settled = Filter(set(Status) - OPEN, since=since)
    last_deadline = page.orders[-1].deadline if page.next_cursor else float("inf")
    lingering = [
        order
        for order in listing.page(tx, settled, MOST_LINGERING).orders
        if (order.closed_at or order.paid_at or 0) >= since and order.deadline <= last_deadline
    ]
    return sorted([*page.orders, *lingering], key=lambda order: (order.deadline, order.id))


def _exact_match_first(tx: Transaction, filter: Filter, found: list[FullOrder]) -> list[FullOrder]:
    """Order 1001 must not be lost behind the newer 10010 to 10019."""
    exact = listing.by_number(tx, forms.spellings(filter.text))
    return [*exact.values(), *(order for order in found if order.number not in exact)]


@blueprint.get("/orders/<name:number>")
@needs(Role.VIEWER)
@live("orders/page.html")
def order_page(number: str) -> dict[str, Any]:
    with services().database.read() as tx:
        order = listing.get(tx, number)
        return {
            "order": order,
            "balance": money.balance(order),
            "sums": money_words.sums(order),
            "labels": money_words.LABELS,
            "timeline": timeline.page(tx, order.id, forms.text("timeline")),
            "deliveries": log.of_order(tx, order.id, forms.text("deliveries")),
            "held": stock.held_by(tx, order.id),
            "levels": stock.levels(tx, [item["sku"] for item in order.items]),
            "newer_orders": _newer_orders(tx, order),
        }


def _newer_orders(tx: Transaction, order: FullOrder) -> list[FullOrder]:
    """A buyer whose order closed may have ordered again, and should not be sent both."""
    ids = matching.newer_orders(tx, order.customer, order.id, MOST_NEWER_ORDERS) if order.customer else []
    found = listing.by_id(tx, ids)
    customer = terms.joined(order.customer or "")
    return [found[id] for id in ids if terms.joined(found[id].customer or "") == customer]
