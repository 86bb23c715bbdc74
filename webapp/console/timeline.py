"""An order's events and notes together, a page at a time."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from webapp.queries import history
from webapp.queries.history import Event
from webapp.queries.paging import NEWEST, read_cursor, write_cursor
from webapp.store.database import Transaction
from webapp.verbs import casework
from webapp.verbs.casework import Note

PAGE_SIZE = 60


class Page(NamedTuple):
    entries: Sequence[Event | Note]  # newest first
    next_cursor: str | None

    @property
    def events(self) -> list[Event]:
        """Oldest first."""
        return [entry for entry in reversed(self.entries) if isinstance(entry, Event)]


def page(tx: Transaction, order_id: int, cursor: str) -> Page:
    event_id, note_id = read_cursor(cursor) if cursor else (NEWEST, NEWEST)
    sources: list[Sequence[Event | Note]] = [
        casework.notes_on_order(tx, order_id, note_id),
        history.timeline(tx, order_id, PAGE_SIZE + 1, event_id)[::-1],
    ]
    found = list(heapq.merge(*sources, key=lambda entry: -entry.at))
    shown = found[:PAGE_SIZE]
    event_id = min((each.id for each in shown if isinstance(each, Event)), default=event_id)
    note_id = min((each.id for each in shown if isinstance(each, Note)), default=note_id)
    return Page(shown, write_cursor(event_id, note_id) if len(found) > PAGE_SIZE else None)
