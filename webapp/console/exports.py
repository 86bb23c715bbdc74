"""Each list as a CSV download, under its page's filter. No transaction stays open while a client reads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from flask import Blueprint, Response, abort, stream_with_context
from flask_babel import gettext

from webapp.access import audit
from webapp.access.roles import Role
from webapp.bulk import jobs
from webapp.bulk.jobs import Item, Outcome
from webapp.bulk.starting import search_cut_short
from webapp.clock import SECOND, Instant, to_datetime
from webapp.console import audit as audit_page
from webapp.console import csv_file, filters, forms, frozen_list, guard, orders, payments, stuck
from webapp.console.bulk import JOB
from webapp.console.csv_file import Cell, Rows
from webapp.console.guard import needs
from webapp.console.viewer import viewer
from webapp.console.words.audit import sentence
from webapp.console.words.bulk import OUTCOMES
from webapp.console.words.money import LABELS
from webapp.console.words.refusals import explain
from webapp.console.words.terms import next_step, who
from webapp.currencies import in_major_units
from webapp.limits import LONGEST_TEXT
from webapp.orders import figures
from webapp.orders.model import FullOrder
from webapp.orders.reasons import Reason
from webapp.queries import listing, payment_listing, queue, stock_listing
from webapp.queries.listing import Filter
from webapp.store.database import Transaction
from webapp.verbs import casework
from webapp.verbs.casework import Note
from webapp.web import services

blueprint = Blueprint("exports", __name__, url_prefix="/export")

PAGE = 100
_FURTHER_FIGURES = ("going_back", "written_off", "kept", "still_to_pay", "to_give_back")


def download(name: str, headings: Sequence[str], pages: Iterable[Rows]) -> Response:
    actor, address = guard.person().actor, guard.this_page()[:LONGEST_TEXT]
    services().database.write(lambda tx: audit.record(tx, actor, "export.started", address=address))
    response = Response(stream_with_context(csv_file.stream(headings, pages)), mimetype="text/csv")
    stamp = to_datetime(services().now()).astimezone(viewer().zone)
    response.headers.set("Content-Disposition", "attachment", filename=f"{name}-{stamp:%Y%m%d-%H%M}.csv")
    return response


def time_cell(at: Instant | None) -> str | None:
    return None if at is None else to_datetime(at - at % SECOND).astimezone(viewer().zone).isoformat()


@blueprint.get("/orders.csv")
@needs(Role.VIEWER)
def order_list() -> Response:
    filter = orders.whole_filter()
    with services().database.read() as tx:
        if listing.page(tx, filter, 1).truncated:
            raise search_cut_short()
    headings = [
        *(gettext("Order number"), gettext("Status"), gettext("Amount"), gettext("Received")),
        *(gettext("Refunded"), gettext("Currency"), gettext("Customer"), gettext("Items")),
        *(gettext("Payment references"), gettext("Transaction ids"), gettext("Stuck")),
        *(gettext("Created at"), gettext("Deadline"), gettext("Paid at"), gettext("Confirmed at")),
        *(gettext("Closed at"), gettext("Closed by"), gettext("Provider")),
        *(str(LABELS[name]) for name in _FURTHER_FIGURES),
        gettext("In other currencies"),
    ]
    return download("orders", headings, _order_pages(filter))


def _order_pages(filter: Filter) -> Iterator[Rows]:
    # No index has the stuck orders in the list's order, so each stride would sort them all.
    with services().database.read() as tx:
        sift = filter.stuck and queue.open_count(tx) > frozen_list.STRIDE
    walked = replace(filter, stuck=False) if sift else filter

    def sort_keys(tx: Transaction, limit: int, cursor: str | None) -> list[tuple[int, int]]:
        keys, truncated = listing.sort_keys(tx, walked, limit, cursor)
        if truncated:  # since the download began. Breaking it off is the only way left to say so.
            raise search_cut_short()
        return keys

    for ids in frozen_list.ids(services().database, sort_keys, PAGE, queue.stuck_among if sift else None):
        with services().database.read() as tx:
            found = listing.by_id(tx, ids)
        yield [_order_row(found[id]) for id in ids]


def _order_row(order: FullOrder) -> list[Cell]:
    times = (order.created_at, order.deadline, order.paid_at, order.confirmed_at, order.closed_at)
    own, *others = figures.of(order)
    return [
        *(order.number, order.status),
        *(in_major_units(each, order.currency) for each in (order.amount, own.received, own.gone_back)),
        *(order.currency, order.customer),
        ", ".join(f"{item['quantity']} × {item['sku']}" for item in order.items),
        ", ".join(attempt.reference for attempt in order.attempts),
        ", ".join(payment.transaction_id for payment in order.payments),
        ", ".join(order.stuck),
        *map(time_cell, times),
        order.closed_by,
        ", ".join(order.providers),
        *(in_major_units(getattr(own, name), order.currency) for name in _FURTHER_FIGURES),
        "; ".join(
            f"{label} {in_major_units(getattr(each, name), each.currency)} {each.currency}"
            for each in others
            for name, label in LABELS.items()
            if getattr(each, name)
        ),
    ]


def _payment_filter() -> payment_listing.Filter:
    filter = payments.current_filter()
    if filter.truncated:
        raise search_cut_short()
    if filter.matches:
        filters.refuse_while_indexing()
    return filter


@blueprint.get("/payments.csv")
@needs(Role.VIEWER)
def payment_list() -> Response:
    headings = [
        *(gettext("When"), gettext("Kind"), gettext("Status"), gettext("Provider"), gettext("Amount")),
        *(gettext("Currency"), gettext("Order number"), gettext("Transaction id")),
        *(gettext("Payment reference"), gettext("Refund id"), gettext("Details")),
    ]
    return download("payments", headings, _payment_pages(_payment_filter()))


def _payment_pages(filter: payment_listing.Filter) -> Iterator[Rows]:
    cursor: str | None = ""
    while cursor is not None:
        with services().database.read() as tx:
            entries, cursor = payment_listing.page(tx, filter, 5 * PAGE, cursor)
        yield [_payment_row(entry) for entry in entries]


def _payment_row(it: payment_listing.Entry) -> list[Cell]:
    is_refund = it.kind == payment_listing.REFUND
    amount = in_major_units(-it.amount if is_refund else it.amount, it.currency) if it.currency else None
    return [
        *(time_cell(it.at), it.kind, it.state, it.account, amount, it.currency),
        *(it.number, it.transaction_id, it.reference, it.refund_id, it.cause),
    ]


@blueprint.get("/payment-totals.csv")
@needs(Role.VIEWER)
def payment_totals() -> Response:
    headings = [
        *(gettext("Day"), gettext("Provider"), gettext("Currency"), gettext("Payments"), gettext("Refunds")),
        *(gettext("Received"), gettext("Refunded"), gettext("Net")),
    ]
    days = payments.days(_payment_filter())
    return download("payment-totals", headings, ([_total_row(each) for each in day] for day, _ in days))


def _total_row(it: payment_listing.Total) -> list[Cell]:
    sums = (in_major_units(each, it.currency) for each in (it.received, it.refunded, it.net))
    return [str(it.day), it.account, it.currency, it.payments, it.refunds, *sums]


@blueprint.get("/stuck.csv")
@needs(Role.VIEWER)
def stuck_queue() -> Response:
    headings = [
        *(gettext("Order number"), gettext("Case"), gettext("Money at risk"), gettext("Currency")),
        *(gettext("Status"), gettext("Customer"), gettext("Transaction ids"), gettext("Opened at")),
        *(gettext("Owner"), gettext("Next step"), gettext("Details"), gettext("Notes")),
    ]
    return download("stuck", headings, _case_pages(stuck.current_filter()))


def _case_pages(filter: queue.Filter) -> Iterator[Rows]:
    def sort_keys(tx: Transaction, limit: int, cursor: str | None) -> list[tuple[int, int]]:
        return queue.sort_keys(tx, filter, limit, cursor)[0]

    for ids in frozen_list.ids(services().database, sort_keys, PAGE):
        with services().database.read() as tx:
            entries = queue.by_id(tx, ids)
            notes = casework.notes_around(tx, [entry.case for entry in entries])
        yield [_case_row(entry, code, notes[entry.case.id]) for entry in entries for code in entry.case.sums]


def _case_row(entry: queue.Entry, currency: str, written: Sequence[Note]) -> list[Cell]:
    case, order, payment = entry
    payments = order.payments if order else [payment] if payment else []
    return [
        *(
            order.number if order else None,
            case.reason,
            in_major_units(case.sums[currency], currency),
            currency,
        ),
        *((order.status, order.customer) if order else (None, None)),
        ", ".join(payment.transaction_id for payment in payments),
        *(time_cell(case.opened_at), case.owner),
        *(next_step(case, order if case.reason == Reason.REFUND_FAILED else None), case.detail),
        "\n".join(f"{time_cell(note.at)} {who(note.actor)}: {note.text}" for note in written),
    ]


@blueprint.get("/stock.csv")
@needs(Role.VIEWER)
def stock_levels() -> Response:
    headings = ["SKU", gettext("On hand"), gettext("Held"), gettext("Available")]
    return download("stock", headings, _stock_pages(forms.text("q")))


def _stock_pages(start: str) -> Iterator[Rows]:
    after = ""
    while True:
        with services().database.read() as tx:
            levels = stock_listing.levels(tx, start, after, PAGE)
        if not levels:
            return
        after = levels[-1].sku
        yield [[level.sku, level.on_hand, level.held, level.available] for level in levels]


@blueprint.get(f"/bulk{JOB}.csv")
@needs(Role.VIEWER)
def bulk_results(job_id: int) -> Response:
    with services().database.read() as tx:
        job = jobs.get(tx, job_id)
    outcomes = [each for each in Outcome if forms.text("outcome") in ("", each)] or abort(404)
    headings = [
        *(gettext("Order number"), gettext("Result"), gettext("Code"), gettext("Details"), gettext("When")),
        *(gettext("Status now"), gettext("Amount"), gettext("Currency"), gettext("Deadline")),
    ]
    return download(f"bulk-{job.action}-{job.id}", headings, _result_pages(job_id, outcomes))


def _result_pages(job_id: int, outcomes: Sequence[Outcome]) -> Iterator[Rows]:
    """The ids are read first, so that a running job cannot move an item past the reader."""
    with services().database.read() as tx:
        ids = [id for outcome in outcomes for id in jobs.ids_of(tx, job_id, outcome)]
    for at in range(0, len(ids), PAGE):
        with services().database.read() as tx:
            items = jobs.items_by_id(tx, ids[at : at + PAGE])
            found = listing.by_number(tx, [item.number for item in items if item.version is not None])
        yield [_result_row(item, found.get(item.number)) for item in items]


def _result_row(item: Item, order: FullOrder | None) -> list[Cell]:
    refusal = item.refusal
    why = (refusal.code, explain(refusal)) if refusal else (None, str(OUTCOMES[item.outcome].meaning))
    row: list[Cell] = [item.number, item.outcome, *why, time_cell(item.at)]
    if order is None:
        return [*row, None, None, None, None]
    return [
        *row,
        order.status,
        in_major_units(order.amount, order.currency),
        order.currency,
        time_cell(order.deadline),
    ]


@blueprint.get("/audit.csv")
@needs(Role.ADMIN)
def audit_log() -> Response:
    headings = [gettext("When"), gettext("Who"), gettext("Code"), gettext("Order number"), gettext("What")]
    strides = audit_page.walk(audit_page.current_start(), forms.text("q"))
    return download("audit", headings, ([_audit_row(each) for each, _ in found] for found, _ in strides))


def _audit_row(entry: audit.Entry) -> list[Cell]:
    number = entry.event.number if entry.event else None
    return [time_cell(entry.at), entry.actor, entry.action, number, sentence(entry)]
