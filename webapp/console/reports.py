"""The report's page and its CSV files. It is not live: a range is read once, and then stays still."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple, cast

from flask import Blueprint, Response, abort, render_template
from flask_babel import gettext, lazy_gettext

from webapp.access.roles import Role
from webapp.clock import Instant, from_datetime
from webapp.console import exports, filters, forms
from webapp.console.csv_file import Cell
from webapp.console.guard import needs
from webapp.console.live.views import take_turns
from webapp.console.viewer import viewer
from webapp.currencies import in_major_units
from webapp.refusals import Refusal
from webapp.reports import timeouts
from webapp.reports.adding import day_of
from webapp.reports.entries import LONGER, STEPS
from webapp.web import services

blueprint = Blueprint("reports", __name__)

USUAL_DAYS = 30
SKUS_SHOWN = 15
ROWS_A_PIECE = 500
HEADINGS = {
    "day": lazy_gettext("Day"),
    "provider": lazy_gettext("Provider"),
    "sku": "SKU",
    "reason": lazy_gettext("Case"),
    "currency": lazy_gettext("Currency"),
    "created": lazy_gettext("Orders created"),
    "created_amount": lazy_gettext("Value created"),
    "paid": lazy_gettext("Orders paid"),
    "paid_amount": lazy_gettext("Value paid"),
    "timed_out": lazy_gettext("Orders timed out"),
    "timed_out_amount": lazy_gettext("Lost to timeouts"),
    "rescued": lazy_gettext("Orders rescued"),
    "rescued_amount": lazy_gettext("Money rescued"),
    "cancelled": lazy_gettext("Closed on request"),
    "unpaid": lazy_gettext("Not paid yet"),
    "units": lazy_gettext("Units not sold"),
    "orders_amount": lazy_gettext("Value of those orders"),
    "within_seconds": lazy_gettext("Up to (seconds)"),
    "timeout_seconds": lazy_gettext("Timeout (seconds)"),
    "lost": lazy_gettext("Orders paid later"),
    "lost_amount": lazy_gettext("Would have lost"),
    "opened": lazy_gettext("Cases opened"),
    "ended": lazy_gettext("Cases ended"),
    "mean_seconds": lazy_gettext("Mean time (seconds)"),
}
FILES = {
    "totals": timeouts.ReportTotal,
    "days": timeouts.ReportDay,
    "providers": timeouts.ReportProvider,
    "skus": timeouts.ReportSku,
    "time_to_pay": timeouts.ReportPayTime,
    "shorter_timeouts": timeouts.ReportShorterTimeout,
    "cases": timeouts.ReportCases,
    "case_times": timeouts.ReportCaseTime,
}


class DayChart(NamedTuple):
    first: date
    last: date
    length: int
    highest: int
    bars: list[tuple[int, timeouts.ReportDay]]  # with the number of days since the first


@blueprint.get("/reports")
@needs(Role.VIEWER)
def report() -> str:
    today = day_of(services().now(), viewer().zone)
    usual = _last_days(today, USUAL_DAYS)
    chosen = filters.typed("from", "to") or usual
    month_end = today.replace(day=1) - timedelta(days=1)
    ranges = [
        (gettext("Today"), _last_days(today, 1)),
        (gettext("7 days"), _last_days(today, 7)),
        (gettext("30 days"), usual),
        (gettext("Last month"), _last_days(month_end, month_end.day)),
        (gettext("365 days"), _last_days(today, 365)),
    ]
    values = {"chosen": chosen, "ranges": ranges, "headings": HEADINGS, "take_turns": take_turns}
    try:
        start, end = _range()
    except Refusal as mistake:
        return render_template("reports/page.html", mistake=str(mistake), **values)
    found = timeouts.report(services().database, start, end, viewer().zone)
    totals = sorted(found["totals"], key=lambda it: -it["created"])
    total = next(
        (it for it in totals if it["currency"] == forms.text("currency")), totals[0] if totals else None
    )
    days = [it for it in found["days"] if total and it["currency"] == total["currency"]]
    return render_template(
        "reports/page.html",
        report=found,
        totals=totals,
        total=total,
        chart=_chart(days, start, end, today) if days else None,
        step_before=dict(zip((None if it == LONGER else it for it in STEPS), (0, *STEPS), strict=False)),
        skus_shown=SKUS_SHOWN,
        **values,
    )


@blueprint.get("/export/report-<part>.csv")
@needs(Role.VIEWER)
def export(part: str) -> Response:
    if part not in FILES:
        abort(404)
    found = timeouts.report(services().database, *_range(), viewer().zone)
    if not found["complete"]:
        raise forms.invalid(
            gettext("Orders are still being counted, so figures are missing. Try again later.")
        )
    names = [name for name in HEADINGS if name in FILES[part].__annotations__]
    rows = cast(dict[str, list[dict[str, Any]]], found)[part]
    pieces = (
        [[_cell(row, name) for name in names] for row in rows[at : at + ROWS_A_PIECE]]
        for at in range(0, len(rows), ROWS_A_PIECE)
    )
    return exports.download(f"report-{part}", [str(HEADINGS[name]) for name in names], pieces)


def _cell(row: dict[str, Any], name: str) -> Cell:
    cell: Cell = in_major_units(row[name], row["currency"]) if name.endswith("_amount") else row[name]
    return cell


def _last_days(last: date, count: int) -> dict[str, str]:
    return {"from": str(last - timedelta(days=count - 1)), "to": str(last)}


def _range() -> tuple[Instant | None, Instant | None]:
    if filters.typed("from", "to"):
        return filters.period()
    first = day_of(services().now(), viewer().zone) - timedelta(days=USUAL_DAYS - 1)
    return from_datetime(datetime.combine(first, time(), viewer().zone)), None


def _chart(
    days: Sequence[timeouts.ReportDay], start: Instant | None, end: Instant | None, today: date
) -> DayChart:
    dates = [date.fromisoformat(it["day"]) for it in days]
    first = dates[0] if start is None else day_of(start, viewer().zone)
    last = max(dates[-1], today if end is None else min(today, day_of(end - 1, viewer().zone)))
    bars = [((day - first).days, it) for day, it in zip(dates, days, strict=True)]
    return DayChart(first, last, (last - first).days + 1, max(it["timed_out_amount"] for it in days), bars)
