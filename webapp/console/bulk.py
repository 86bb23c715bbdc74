"""Bulk actions: choosing the orders, the preview, and a job's progress and results."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.access.roles import ROLE_FOR, Role
from webapp.bulk import follow_ups, jobs
from webapp.bulk import starting as actions
from webapp.bulk.jobs import Action, Item, Job, Outcome
from webapp.bulk.pasted import EVERY_COLUMN, MOST_COLUMNS, Reading, WhichColumn
from webapp.console import forms, guard, orders, stuck
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.console.order_actions import chosen_minutes
from webapp.console.words import bulk as words
from webapp.console.words.refusals import explain
from webapp.limits import LARGEST_ID, is_printable
from webapp.orders import pauses
from webapp.orders.model import Status
from webapp.queries import listing
from webapp.queries.listing import Filter
from webapp.store.database import Transaction
from webapp.web import MOST_BODY_BYTES, services

blueprint = Blueprint("bulk", __name__, url_prefix="/bulk")

JOB = f"/<int(max={LARGEST_ID}):job_id>"
PAGE_SIZE = 50


@blueprint.context_processor
def _wording() -> dict[str, Any]:
    return {"words": words, "explain": explain}


@blueprint.get("")
@needs(Role.VIEWER)
@live("bulk/jobs.html")
def job_list() -> dict[str, Any]:
    with services().database.read() as tx:
        return {"jobs": jobs.recent(tx, PAGE_SIZE)}


def _ticked() -> Reading:
    return Reading([number for number in request.form.getlist("number") if is_printable(number)])


def _pasted() -> Reading:
    column = forms.whole_number("column", EVERY_COLUMN, MOST_COLUMNS) if forms.text("column") else None
    return actions.read_pasted(services(), request.form.get("list", ""), column)


def _due_during_the_pause() -> Reading:
    with services().database.read() as tx:
        until = pause.until if (pause := pauses.current(tx)) else tx.now
    return actions.matching(services(), Filter([Status.PENDING], until=until))


_SOURCES: dict[str, Callable[[], Reading]] = {
    "ticked": _ticked,
    "pasted": _pasted,
    "orders": lambda: actions.matching(services(), orders.whole_filter()),
    "stuck": lambda: actions.stuck(services(), stuck.current_filter().conditions()),
    "paused": _due_during_the_pause,
}


@blueprint.get("/of/<source>")
@needs(ROLE_FOR["bulk"])
def choose(source: str) -> str:
    return render_template("bulk/choose.html") if source in _SOURCES else abort(404)


@blueprint.post("/of/<source>")
@needs(ROLE_FOR["bulk"])
def preview(source: str) -> ResponseReturnValue:
    request.max_form_memory_size = MOST_BODY_BYTES  # for a pasted list
    if source not in _SOURCES:
        abort(404)
    if (action := forms.text("verb")) not in set(Action):
        raise forms.invalid(gettext("Choose what to do with the orders."))
    try:
        return _preview(Action(action), _SOURCES[source]())
    except WhichColumn as asked:
        return forms.show(render_template("bulk/column.html", samples=asked.samples, every=EVERY_COLUMN))


@blueprint.post(f"{JOB}/again/<kind>")
@needs(ROLE_FOR["bulk"])
def follow_up(job_id: int, kind: str) -> ResponseReturnValue:
    action, outcomes = follow_ups.of(_job(job_id)).get(kind) or abort(404)
    return _preview(action, actions.of_job(services(), job_id, outcomes))


def _preview(action: Action, reading: Reading) -> ResponseReturnValue:
    job_id = actions.preview(services(), guard.person().actor, action, reading)
    return forms.done(gettext("The preview is ready."), go=url_for(".job_page", job_id=job_id))


@blueprint.get(JOB)
@needs(Role.VIEWER)
@live("bulk/job.html")
def job_page(job_id: int) -> dict[str, Any]:
    outcome = forms.text("outcome")
    if outcome and outcome not in set(Outcome):
        abort(404)
    after = forms.whole_number("after", 0, LARGEST_ID) if outcome and forms.text("after") else 0
    with services().database.read() as tx:
        job = jobs.get(tx, job_id)
        items = _first_items(tx, job, outcome, after)
        found = listing.by_number(tx, [item.number for item in items if item.version is not None])
        offered = follow_ups.worth_offering(tx, job)
    return {
        "job": job,
        "outcome": outcome,
        "items": items[:PAGE_SIZE],
        "orders": found,
        "more": len(items) > PAGE_SIZE,
        "follow_ups": offered,
    }


def _first_items(tx: Transaction, job: Job, outcome: str, after: int) -> list[Item]:
    items: list[Item] = []
    for each in [outcome] if outcome else filter(job.count, Outcome):
        items += jobs.items_of(tx, job.id, each, PAGE_SIZE + 1 - len(items), after)
    return items


@blueprint.post(f"{JOB}/start")
@needs(ROLE_FOR["bulk"])
def start(job_id: int) -> ResponseReturnValue:
    duration = chosen_minutes() if _job(job_id).action in (Action.EXTEND, Action.REOPEN) else None
    actions.start(services(), guard.person().actor, job_id, duration, forms.text("reason") or None)
    return forms.done(gettext("Started. It goes on if you close this page."))


@blueprint.post(f"{JOB}/cancel")
@needs(ROLE_FOR["bulk"])
def cancel(job_id: int) -> ResponseReturnValue:
    actions.cancel(services(), guard.person().actor, job_id)
    return forms.done(gettext("No more orders will be touched."))


def _job(job_id: int) -> Job:
    with services().database.read() as tx:
        return jobs.get(tx, job_id)
