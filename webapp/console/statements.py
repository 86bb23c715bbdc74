"""Statements: each day and account at a glance, down to the line."""

from collections import Counter
from datetime import date, timedelta
from functools import partial
from typing import Any, NamedTuple

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import ROLE_FOR, Role
from webapp.clock import rfc3339, to_datetime
from webapp.console import forms, guard
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.console.viewer import viewer
from webapp.console.words import statements as words
from webapp.limits import LARGEST_ID, LONGEST_REFERENCE
from webapp.statements import accounts, cases, fetching, listing, loading, sums
from webapp.statements.files import packing
from webapp.statements.model import Statement
from webapp.store.database import Transaction
from webapp.web import services

blueprint = Blueprint("statements", __name__)

DAYS_SHOWN = 14
PAGE_SIZE = 100
ROOM_FOR_FIELDS = 64 * 1024


class Row(NamedTuple):
    day: str
    account: str
    statement: Statement | None = None
    unsettled: Counter[str] | None = None
    error: str | None = None  # of the last try to fetch it
    is_late: bool = False


@blueprint.get("/statements")
@needs(Role.VIEWER)
@live("statements/list.html")
def statement_list() -> dict[str, Any]:
    before = forms.text("before", 10) or None
    with services().database.read() as tx:
        missing = [row for row in _missing(tx) if row.day < (before or "9")]
        days = sorted(
            {*listing.days(tx, before, DAYS_SHOWN + 1), *(row.day for row in missing)}, reverse=True
        )
        shown = days[:DAYS_SHOWN]
        rows = {(row.day, row.account): row for row in missing if row.day in shown}
        for it in listing.of_days(tx, shown):
            rows[it.day, it.account] = Row(it.day, it.account, it, listing.unsettled(tx, it))
    return {
        "rows": sorted(rows.values(), key=lambda row: (shown.index(row.day), row.account)),
        "older": shown[-1] if len(days) > DAYS_SHOWN else None,
        "has_accounts": bool(services().accounts),
        "words": words,
    }


def _missing(tx: Transaction) -> list[Row]:
    rows = []
    for name in services().accounts:
        if days := fetching.missing_days(services(), tx, name):
            late, account = (
                fetching.missing_days(services(), tx, name, fetching.LATE_AFTER),
                accounts.read(tx, name),
            )
            error = account and account.fetch_error
            rows += [Row(str(day), name, error=error, is_late=bool(error) and day in late) for day in days]
    return rows


@blueprint.get(f"/statements/<int(max={LARGEST_ID}):statement_id>")
@needs(Role.VIEWER)
@live("statements/lines.html")
def statement_lines(statement_id: int) -> dict[str, Any]:
    start = forms.whole_number("start", 0, 2**31 - 1) if "start" in request.args else 0
    shown, wanted = forms.text("show"), forms.text("q", LONGEST_REFERENCE)
    if shown and shown not in words.TABS:
        abort(404)
    with services().database.read() as tx:
        statement = listing.get(tx, statement_id)
        unsettled = listing.unsettled(tx, statement)
        shown = shown or ("open" if unsettled.total() and not wanted else "all")
        if wanted:
            lines = listing.with_transaction(tx, statement, wanted)[:PAGE_SIZE]
        else:
            lines = listing.lines(tx, statement, shown, start, PAGE_SIZE + 1)
        numbers = listing.numbers(tx, lines)
        open_sums = listing.open_sums(tx, statement, unsettled)
    following = lines.pop() if len(lines) > PAGE_SIZE else None
    return {
        "statement": statement,
        "unsettled": unsettled,
        "sums": sums.by_currency(statement.sums),
        "open_sums": open_sums,
        "lines": lines,
        "numbers": numbers,
        "period": {"from": rfc3339(statement.starts_at), "to": rfc3339(statement.ends_at)},
        "shown": shown,
        "wanted": wanted,
        "next_start": following and (start + PAGE_SIZE if shown == "open" else following.position),
        "words": words,
    }


@blueprint.get(f"/cases/<int(max={LARGEST_ID}):case_id>/statement")
@needs(Role.VIEWER)
def statement_of_case(case_id: int) -> ResponseReturnValue:
    with services().database.read() as tx:
        return redirect(
            url_for(".statement_lines", statement_id=cases.statement_of(tx, case_id) or abort(404))
        )


@blueprint.route("/statements/upload", methods=["GET", "POST"])
@needs(ROLE_FOR["upload"])
def upload() -> ResponseReturnValue:
    if request.method != "POST":
        yesterday = to_datetime(services().now()).astimezone(viewer().zone).date() - timedelta(days=1)
        sizes = {
            "sent": packing.MOST_SENT // packing.MEGABYTE,
            "unpacked": packing.MOST_UNPACKED // packing.MEGABYTE,
        }
        choices = [(name, name) for name in services().accounts]
        day, account = forms.text("date") or yesterday, forms.text("account")
        return render_template("statements/upload.html", choices=choices, day=day, account=account, **sizes)
    request.max_content_length = packing.MOST_SENT + ROOM_FOR_FIELDS
    if not (file := request.files.get("file")):
        raise forms.invalid(gettext("Choose a file."))
    try:
        day = date.fromisoformat(forms.text("date"))
    except ValueError:
        raise forms.invalid(gettext("Choose the day that the statement covers.")) from None
    pieces = iter(partial(file.stream.read, packing.PIECE), b"")
    statement, is_new = loading.upload(services(), guard.person().actor, forms.text("account"), day, pieces)
    message = (
        gettext("Statement received.") if is_new else gettext("We had these lines already. Nothing changed.")
    )
    return forms.done(message, go=url_for(".statement_lines", statement_id=statement.id))
