"""The audit log's page."""

from collections.abc import Iterator

from flask import Blueprint, abort, render_template

from webapp.access import audit
from webapp.access.audit import Entry, Place
from webapp.access.roles import Role
from webapp.console import forms
from webapp.console.guard import needs
from webapp.console.words.audit import sentence
from webapp.console.words.terms import who
from webapp.orders import terms
from webapp.queries.paging import read_cursor, write_cursor
from webapp.runtime.turns import let_others_run
from webapp.web import services

blueprint = Blueprint("audit", __name__)

PAGE_SIZE = 50
STRIDE = 100
MOST_SEARCHED = 5_000  # for one page, since no index serves a search
STARTS = {"": Place(), "orders": Place(log_id=0), "access": Place(event_id=0)}


def current_start() -> Place:
    return STARTS.get(forms.text("kind")) or abort(404)


def walk(place: Place, text: str) -> Iterator[tuple[list[tuple[Entry, Place]], Place]]:
    """For each stride through the log, the entries that hold the text, and the place reached."""
    wanted = terms.plain(text).strip("#\"'“”‘’` ").split()
    while True:
        with services().database.read() as tx:
            stride = audit.page(tx, place, STRIDE)
        if not stride:
            return
        place = stride[-1][1]
        yield [each for each in stride if not wanted or _has(each[0], wanted)], place
        let_others_run()


def _has(entry: Entry, words: list[str]) -> bool:
    """In what its row reads, or in what is stored."""
    number = entry.event.number if entry.event else None
    parts = (
        sentence(entry),
        who(entry.actor),
        entry.actor.name,
        entry.action,
        number,
        *entry.details.values(),
    )
    text = terms.plain("\n".join(str(part) for part in parts if part is not None))
    return all(word in text for word in words)


@blueprint.get("/admin/audit")
@needs(Role.ADMIN)
def log() -> str:
    cursor = forms.text("cursor")
    found, next_place = _page(Place(*read_cursor(cursor)) if cursor else current_start(), forms.text("q"))
    narrowing = {name: forms.text(name) for name in ("kind", "q") if forms.text(name)}
    next_cursor = write_cursor(*next_place) if next_place else None
    return render_template(
        "admin/audit.html", entries=found, next_cursor=next_cursor, narrowing=narrowing, sentence=sentence
    )


def _page(start: Place, text: str) -> tuple[list[Entry], Place | None]:
    found: list[tuple[Entry, Place]] = []
    for strides, (matches, reached) in enumerate(walk(start, text), 1):
        found += matches
        if len(found) > PAGE_SIZE:
            return [entry for entry, _ in found[:PAGE_SIZE]], found[PAGE_SIZE - 1][1]
        if strides * STRIDE >= MOST_SEARCHED:
            return [entry for entry, _ in found], reached
    return [entry for entry, _ in found], None
