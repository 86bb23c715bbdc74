"""What staff have typed away from the buyer's own orders: in jobs, exports, and notes on other things."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from sqlalchemy import Column, ColumnElement, exists, select, true, update

from webapp.clock import Instant
from webapp.erasure.buyers import ERASED, Buyer
from webapp.erasure.strides import batches
from webapp.store.database import Database, Transaction
from webapp.store.tables.access import audit_log
from webapp.store.tables.bulk import bulk_items, bulk_jobs
from webapp.store.tables.notes import notes
from webapp.store.tables.orders import by_staff, case_is_open, cases, events, orders

BATCH = 200
Rewrite = Callable[[str], str]


class _Place(NamedTuple):
    column: Column[Any]
    where: ColumnElement[bool]
    rewrite: Callable[[Any], Any]


def erase(database: Database, buyer: Buyer) -> None:
    if not buyer:
        return
    text = buyer.taken_out_of
    places = [
        _Place(notes.c.text, true(), text),
        _Place(events.c.details, by_staff & (events.c.type != "case.assigned"), partial(_in_details, text)),
        _Place(orders.c.close_reason, true(), text),
        *_in_jobs_and_exports(text, lambda typed: ERASED if buyer.is_hinted_at(typed) else typed, 2**62),
    ]
    for place in places:
        _rewrite(database, place)


def erase_older(database: Database, before: Instant) -> None:
    """Whoever it was about. What was typed on an order goes with that order's details."""

    def everything(_typed: str) -> str:
        return ERASED

    ended = ~exists().where(cases.c.id == notes.c.case_id, case_is_open)
    about_money = events.c.order_id.is_(None) & events.c.type.startswith("payment.")
    places = [
        _Place(notes.c.text, notes.c.order_id.is_(None) & (notes.c.at < before) & ended, everything),
        _Place(
            events.c.details,
            by_staff & about_money & (events.c.at < before),
            partial(_in_details, everything),
        ),
        *_in_jobs_and_exports(everything, everything, before),
    ]
    for place in places:
        _rewrite(database, place)


def _in_jobs_and_exports(text: Rewrite, fragment: Rewrite, before: Instant) -> Iterator[_Place]:
    """A fragment was searched for or pasted, so it may be only a part of a name."""
    in_time = bulk_jobs.c.created_at < before
    its_job = select(bulk_jobs.c.id).where(bulk_jobs.c.id == bulk_items.c.job_id, in_time).exists()
    logged = audit_log.c.at < before
    yield _Place(bulk_jobs.c.reason, in_time, text)
    yield _Place(bulk_jobs.c.preview, in_time, lambda it: it | {"headings": [*map(text, it["headings"])]})
    yield _Place(bulk_items.c.number, bulk_items.c.version.is_(None) & its_job, fragment)
    yield _Place(bulk_items.c.refusal, its_job, partial(_in_refusal, text))
    yield _Place(
        audit_log.c.details, logged & (audit_log.c.action == "bulk.started"), partial(_in_details, text)
    )
    yield _Place(
        audit_log.c.details, logged & (audit_log.c.action == "export.started"), partial(_in_export, fragment)
    )


def _in_details(rewrite: Rewrite, details: dict[str, Any]) -> dict[str, Any]:
    return details | {name: rewrite(details[name]) for name in ("reason", "settlement") if details.get(name)}


def _in_refusal(rewrite: Rewrite, stored: str) -> str:
    """It may quote a provider or the shop."""
    code, message, facts = json.loads(stored)
    quoted = {name: rewrite(facts[name]) for name in ("error", "detail") if facts.get(name)}
    return json.dumps([code, rewrite(message), facts | quoted]) if quoted else stored


def _in_export(rewrite: Rewrite, details: dict[str, Any]) -> dict[str, Any]:
    path, _, query = details["address"].partition("?")
    given = parse_qsl(query)
    kept = [(name, rewrite(value) if name == "q" else value) for name, value in given]
    return details if kept == given else details | {"address": f"{path}?{urlencode(kept, safe='[]')}"}


def _rewrite(database: Database, place: _Place) -> None:
    column, table = place.column, place.column.table

    def write(tx: Transaction, ids: list[int]) -> None:
        """Read again under its lock, so that two erasures cannot put back each other's buyer."""
        locked = select(table.c.id, column).where(table.c.id.in_(ids), column.is_not(None))
        for id, value in tx.execute(locked.order_by(table.c.id).with_for_update(key_share=True)).all():
            tx.execute(update(table).where(table.c.id == id).values({column: place.rewrite(value)}))

    for rows in batches(database, table, place.where & column.is_not(None), BATCH, column):
        if changed := [id for id, value in rows if place.rewrite(value) != value]:
            database.write(partial(write, ids=changed))
