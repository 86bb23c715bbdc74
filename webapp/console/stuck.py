"""The stuck queue, and what people do to a case: claim it, hand it over, write on it, place its money."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access import users
from webapp.access.roles import ROLE_FOR, Role
from webapp.actions import casework as case_actions
from webapp.actions import unmatched_money
from webapp.console import forms, guard
from webapp.console.formats import count
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.console.words import cases as words
from webapp.limits import LARGEST_ID
from webapp.orders.model import Status
from webapp.orders.reasons import Reason
from webapp.queries import outages, queue, resolved, restocking
from webapp.statements import cases as statement_cases
from webapp.verbs import casework
from webapp.web import services

blueprint = Blueprint("stuck", __name__)

PAGE_SIZE = 50
CASE = f"/cases/<int(max={LARGEST_ID}):case_id>"
DIALOG = ["GET", "POST"]
FILTERS = ("reason", "owner", "unowned", "currency", "provider", "sort")
OUTAGES_LISTED = 20


def current_filter() -> queue.Filter:
    """From the FILTERS, in the query or the form."""
    reason, providers = forms.text("reason"), forms.text("provider")
    if reason and reason not in tuple(Reason):
        abort(404)
    return queue.Filter(
        reason=reason,
        currency=forms.text("currency").upper(),
        owner=forms.text("owner"),
        unowned=forms.text("unowned") == "true",
        providers=providers.split(",") if providers else (),
        by_age=forms.text("sort") != "amount",
    )


@blueprint.get("/stuck")
@needs(Role.VIEWER)
@live("stuck/queue.html")
def stuck_queue() -> dict[str, Any]:
    chosen = {name: forms.text(name) or None for name in FILTERS}
    filter, cursor = current_filter(), forms.text("cursor") or None
    at_risk: Counter[str] = Counter()
    with services().database.read() as tx:
        for risk in queue.at_risk(tx, replace(filter, currency=None)):
            at_risk[risk.currency] += risk.amount
        narrowed = filter.reason or filter.providers or filter.owner or filter.currency
        open_outages = [] if narrowed else queue.open_outages(tx)
        page = queue.page(tx, PAGE_SIZE, cursor, replace(filter, without={it.reason for it in open_outages}))
        notes = casework.latest_notes(tx, [entry.case for entry in page.entries])
        closed = [order.id for _, order, _ in page.entries if order and order.status == Status.CLOSED]
        supplies = restocking.supplies(tx, closed)
        by_owner = queue.open_by_owner(tx)
        by_reason = queue.open_by_reason(tx)
    return {
        "page": page,
        "notes": notes,
        "open_outages": open_outages,
        "supplies": supplies,
        "words": words,
        "by_owner": {name: count(number) for name, number in by_owner.items()},
        "by_reason": by_reason,
        "at_risk": at_risk,
        "oldest_first": page.oldest_first,
        "chosen": chosen,
        **chosen,
    }


@blueprint.get("/stuck/resolved")
@needs(Role.VIEWER)
@live("stuck/resolved.html")
def resolved_cases() -> dict[str, Any]:
    cursor = forms.text("cursor") or None
    with services().database.read() as tx:
        latest = [] if cursor else outages.latest(tx, OUTAGES_LISTED)
        page, still_open = resolved.page(tx, PAGE_SIZE, cursor), outages.still_open(tx, latest)
    return {"page": page, "outages": latest, "still_open": still_open, "words": words}


@blueprint.get(f"/stuck/outages/<int(max={LARGEST_ID}):outage_id>")
@needs(Role.VIEWER)
@live("stuck/resolved.html")
def outage_cases(outage_id: int) -> dict[str, Any]:
    with services().database.read() as tx:
        outage = outages.get(tx, outage_id)
        page = outages.page(tx, outage, PAGE_SIZE, forms.text("cursor") or None)
    return {"page": page, "outage": outage, "words": words}


@blueprint.post(f"{CASE}/claim")
@needs(ROLE_FOR["assign"])
def claim(case_id: int) -> ResponseReturnValue:
    person = guard.person()
    case_actions.assign(services(), person.actor, case_id, person.name, None)
    return forms.done(gettext("The case is yours."))


@blueprint.route(f"{CASE}/hand-over", methods=DIALOG)
@needs(ROLE_FOR["assign"])
def hand_over(case_id: int) -> ResponseReturnValue:
    if request.method != "POST":
        return _dialog("hand_over", case_id, colleagues=colleagues())
    owner, seen_owner = chosen_owner(), forms.text("owner") or None
    case_actions.assign(services(), guard.person().actor, case_id, owner, seen_owner, forms.text("note"))
    return forms.done(gettext("Handed over to %(name)s.", name=owner))


def chosen_owner() -> str:
    if (owner := forms.text("to")) not in colleagues():
        raise forms.invalid(gettext("Choose an agent, a lead or an admin."))
    return owner


def colleagues() -> Sequence[str]:
    roles = {role for role in Role if role.may(ROLE_FOR["assign"])}
    with services().database.read() as tx:
        return [member.name for member in users.everyone(tx) if member.role in roles]


@blueprint.get(f"{CASE}/notes")
@needs(Role.VIEWER)
def case_notes(case_id: int) -> ResponseReturnValue:
    with services().database.read() as tx:
        notes = casework.notes_on_case(tx, queue.get(tx, case_id).case)
    return _dialog("notes", case_id, notes=notes)


@blueprint.post(f"{CASE}/notes")
@needs(ROLE_FOR["note"])
def add_case_note(case_id: int) -> ResponseReturnValue:
    case_actions.note_on_case(services(), guard.person().actor, case_id, forms.note())
    return forms.done(gettext("Note added."))


@blueprint.route(f"{CASE}/dismiss", methods=DIALOG)
@needs(ROLE_FOR["dismiss"])
def dismiss(case_id: int) -> ResponseReturnValue:
    if request.method != "POST":
        return _dialog("dismiss", case_id)
    statement_cases.dismiss_either(services(), guard.person().actor, case_id, forms.text("reason") or None)
    return forms.done(gettext("Dismissed."))


@blueprint.route(f"{CASE}/settle", methods=DIALOG)
@needs(ROLE_FOR["settle"])
def settle(case_id: int) -> ResponseReturnValue:
    if request.method != "POST":
        return _dialog("settle", case_id)
    unmatched_money.settle_elsewhere(services(), guard.person().actor, case_id, forms.reference())
    return forms.done(gettext("Recorded as returned another way."))


def _dialog(name: str, case_id: int, **values: object) -> str:
    with services().database.read() as tx:
        entry = queue.get(tx, case_id)
    return render_template(f"stuck/{name}.html", entry=entry, **values)
