"""What people add to cases: an owner, and notes. Notes are only ever appended."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, insert, or_, select, update

from webapp.clock import Instant
from webapp.orders.book import Book
from webapp.orders.model import Actor, Case, Order
from webapp.queries import queue
from webapp.queries.paging import NEWEST
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.notes import notes
from webapp.store.tables.orders import case_is_open, cases

MOST_NOTES_READ = 200


class Note(NamedTuple):
    id: int
    order_id: int | None
    case_id: int | None
    at: Instant
    actor: str
    text: str


def assign(book: Book, case_id: int, owner: str, seen_owner: str | None) -> None:
    """`seen_owner`: who had the case when the person decided. Of two who claim at once, one is told."""
    case = queue.get(book.tx, case_id).case
    order = book.lock([case.order_id])[case.order_id] if case.order_id else None
    this_case = (cases.c.id == case_id, case_is_open)
    present = book.tx.execute(select(cases.c.owner).where(*this_case).with_for_update()).first()
    if present is None:
        raise Refusal("case_ended", "This case has already ended.")
    if present.owner == owner:
        return
    if present.owner not in (None, seen_owner):
        raise Refusal("case_taken", f"{present.owner} has taken this case.", owner=present.owner)
    book.tx.execute(update(cases).where(*this_case).values(owner=owner))
    book.record(order, "case.assigned", case_id=case_id, reason=case.reason, owner=owner)


def assign_order(book: Book, order: Order, owner: str) -> None:
    """All of its open cases, whoever has them."""
    for case in order.open_cases:
        if case.owner != owner:
            case.owner = owner
            book.record(order, "case.assigned", case_id=case.id, reason=case.reason, owner=owner)


def add_note(tx: Transaction, actor: Actor, text: str, order_id: int | None, case_id: int | None) -> None:
    tx.execute(insert(notes).values(order_id=order_id, case_id=case_id, at=tx.now, actor=actor, text=text))


def notes_on_order(tx: Transaction, order_id: int, before: int = NEWEST) -> list[Note]:
    return _newest_first(tx, (notes.c.order_id == order_id) & (notes.c.id < before))


def notes_on_case(tx: Transaction, case: Case) -> list[Note]:
    """Notes stay with the order, from one of its cases to the next."""
    return (
        notes_on_order(tx, case.order_id) if case.order_id else _newest_first(tx, notes.c.case_id == case.id)
    )


def latest_notes(tx: Transaction, some: Collection[Case]) -> dict[int | None, Note]:
    """By case."""

    def latest(column: ColumnElement[int], ids: list[int]) -> list[Note]:
        last = select(func.max(notes.c.id)).where(among(column, ids)).group_by(column)
        return _newest_first(tx, notes.c.id.in_(last)) if ids else []

    by_order = {n.order_id: n for n in latest(notes.c.order_id, [c.order_id for c in some if c.order_id])}
    alone = latest(notes.c.case_id, [case.id for case in some if case.id and not case.order_id])
    found = {note.case_id: note for note in alone}
    return found | {case.id: by_order[case.order_id] for case in some if case.order_id in by_order}


def notes_around(tx: Transaction, some: Collection[Case]) -> dict[int | None, list[Note]]:
    """By case: every note on it or on its order, oldest first."""
    on_cases = among(notes.c.case_id, [case.id for case in some if case.id])
    on_orders = among(notes.c.order_id, [case.order_id for case in some if case.order_id])
    found = [Note(*row) for row in tx.execute(select(notes).where(or_(on_cases, on_orders)))]
    return {
        case.id: sorted(n for n in found if n.case_id == case.id or (n.order_id or 0) == case.order_id)
        for case in some
    }


def _newest_first(tx: Transaction, condition: ColumnElement[bool]) -> list[Note]:
    rows = tx.execute(select(notes).where(condition).order_by(notes.c.id.desc()).limit(MOST_NOTES_READ))
    return [Note(*row) for row in rows]
