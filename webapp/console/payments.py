"""The list of payments and refunds, with its totals by day. It is not live: adding up is too much work."""

from collections.abc import Iterator

from flask import Blueprint, render_template

from webapp.access.roles import Role
from webapp.clock import rfc3339
from webapp.console import filters, forms
from webapp.console.guard import needs
from webapp.console.viewer import viewer
from webapp.orders import search
from webapp.queries import payment_amounts, payment_listing
from webapp.queries.payment_listing import Filter, Total
from webapp.refusals import Refusal
from webapp.runtime.turns import let_others_run
from webapp.web import services

blueprint = Blueprint("payments", __name__)

PAGE_SIZE = 50
MOST_DAYS = 7
MOST_MATCHES_ADDED = 200  # each day reads all of a search's matches
MOST_ADDED = 5_000  # once a page has added up so many payments, it begins no further day


def current_filter() -> Filter:
    facts = filters.facts_in("")
    with services().database.read() as tx:
        matches = payment_listing.search(tx, forms.text("q"), services().accounts)
        amounts = payment_amounts.meant_by(tx, facts)
    return Filter(facts.provider, facts.created_from, facts.created_before, matches, amounts)


def days(filter: Filter) -> Iterator[tuple[list[Total], Filter]]:
    """Each day's totals, latest first, with the filter for the days before it."""
    while True:
        with services().database.read() as tx:
            found = payment_listing.latest_day(tx, filter, viewer().zone)
        if found is None:
            return
        yield found
        filter = found[1]
        let_others_run()


@blueprint.get("/payments")
@needs(Role.VIEWER)
def payment_list() -> str:
    narrowing, cursor = filters.typed("q", "from", "to", "amount", "provider"), forms.text("cursor")
    values = {"narrowing": narrowing, "form": filters.form_values()}
    try:
        filter = current_filter()
    except Refusal as mistake:
        return render_template("payments/list.html", mistake=str(mistake), **values)
    with services().database.read() as tx:
        page = payment_listing.page(tx, filter, PAGE_SIZE, cursor)
        indexing = filter.matches is not None and search.is_incomplete(tx)
    matched = len(filter.matches.order_ids) + len(filter.matches.payment_ids) if filter.matches else 0
    totals, earlier = ([], None) if cursor or matched > MOST_MATCHES_ADDED else _latest_totals(filter)
    return render_template(
        "payments/list.html",
        page=page,
        totals=totals,
        earlier=earlier,
        truncated=filter.truncated,
        indexing=indexing,
        **values,
    )


def _latest_totals(filter: Filter) -> tuple[list[Total], str | None]:
    """With the `to` that shows the days before them, if there are any."""
    totals: list[Total] = []
    for count, (day, rest) in enumerate(days(filter), 1):
        totals += day
        if count == MOST_DAYS or sum(each.payments for each in totals) >= MOST_ADDED:
            with services().database.read() as tx:
                more = payment_listing.page(tx, rest, 1).entries
            return totals, rfc3339(rest.until) if more and rest.until is not None else None
    return totals, None
