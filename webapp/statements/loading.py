"""Taking a statement in. All of it is read before any is stored, and it shows only once all is stored."""

import hashlib
import marshal
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import date, timedelta
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

from sqlalchemy import delete, insert, select

from webapp.access import audit
from webapp.clock import HOUR, to_datetime
from webapp.orders.model import Actor
from webapp.providers.statements.protocol import Line
from webapp.refusals import Refusal
from webapp.runtime.accounts import Account
from webapp.runtime.services import CHANGED, Services
from webapp.runtime.turns import let_others_run
from webapp.statements import accounts
from webapp.statements.asking import Asker
from webapp.statements.files import packing
from webapp.statements.files.layout import Layout
from webapp.statements.kinds import KINDS
from webapp.statements.model import (
    COUNTED,
    STATEMENTS,
    STATEMENTS_CHANGED,
    Stage,
    Statement,
    is_current,
    save,
    start_of,
)
from webapp.statements.storing import store_lines
from webapp.store.database import Transaction
from webapp.store.tables.statements import statement_lines, statements

BATCH = 400
BATCHES_SORTED = 8
GIVEN_UP_AFTER = 6 * HOUR


def layout_for(services: Services, account: Account, day: date) -> Layout[Any]:
    settings = services.settings.providers[account.name]
    return KINDS[settings.kind].layout(settings, day, Asker(services, account).pace)


def upload(
    services: Services, actor: Actor, name: str, day: date, body: Iterable[bytes]
) -> tuple[Statement, bool]:
    account = services.account(name)
    if not date(2000, 1, 1) <= day <= to_datetime(services.now()).date() + timedelta(days=2):
        raise Refusal("statement_of_no_day", f"date: there can be no statement of {day}.", day=str(day))
    layout = layout_for(services, account, day)
    with packing.spooled(body) as file:
        return load(services, actor, account, layout, layout.lines(file))


def load(
    services: Services, actor: Actor, account: Account, layout: Layout[Any], lines: Iterator[Line]
) -> tuple[Statement, bool]:
    """Return the statement, and whether it is new. With the same lines as before, it is not."""
    with TemporaryFile() as kept:
        digest, length = _keep(lines, kept)
        starts_at, covers = start_of(layout.day, layout.zone), (layout.has_payments, layout.has_refunds)
        new = Statement(
            0, account.name, str(layout.day), starts_at, Stage.LOADING, digest, actor, 0, *covers, length
        )
        new.passed_over = dict(layout.passed_over)
        if same := services.database.write(lambda tx: _begin(tx, new)):
            return same, False
        try:
            counts, new.sums = store_lines(services, account, new, _by_transaction(_kept_lines(kept)))
        except Refusal:
            _discard(services, new.id)
            raise
    result = services.write_and_broadcast(lambda tx: _show(tx, new, counts), STATEMENTS_CHANGED, CHANGED)
    return result, result.id == new.id


def discard_unfinished(services: Services) -> None:
    """What an instance was loading when it stopped. Its sender got no answer, and a fetch is made again."""
    with services.database.read() as tx:
        old = statements.c.stage == Stage.LOADING, statements.c.received_at < tx.now - GIVEN_UP_AFTER
        ids = tx.execute(select(statements.c.id).where(*old)).scalars().all()
    for id in ids:
        _discard(services, id)


def _keep(lines: Iterator[Line], kept: IO[bytes]) -> tuple[str, int]:
    digest, length = hashlib.sha256(), 0
    while batch := list(islice(lines, BATCH)):
        if (length := length + len(batch)) > packing.MOST_LINES:
            raise packing.too_large()
        # Without the times, whose seconds a spreadsheet drops.
        digest.update(repr([(line.kind, *line[2:]) for line in batch]).encode())
        marshal.dump(marshal.dumps(list(map(tuple, batch))), kept)
    return digest.hexdigest(), length


def _kept_lines(kept: IO[bytes]) -> Iterator[Any]:
    end = kept.tell()
    kept.seek(0)
    while kept.tell() < end:
        yield from marshal.loads(marshal.load(kept))


def _by_transaction(lines: Iterator[Any]) -> Iterator[list[tuple[int, Any]]]:
    """Batches, with each line's position. In the file's order, each would touch another page of an index."""
    placed, transaction = enumerate(lines), Line._fields.index("transaction_id")
    while run := sorted(islice(placed, BATCHES_SORTED * BATCH), key=lambda each: each[1][transaction]):
        while run:
            yield run[:BATCH]
            del run[:BATCH]


def _current_of_day(tx: Transaction, new: Statement) -> Statement | None:
    accounts.lock(tx, new.account)
    of_day = STATEMENTS.select.where(statements.c.account == new.account, statements.c.day == new.day)
    return next(iter(STATEMENTS.load(tx, of_day.where(is_current))), None)


def _is_same(old: Statement, new: Statement) -> bool:
    """One that came before its day was over has not seen all that we have of that day."""
    ended_since = old.received_at < old.ends_at <= new.received_at
    alike = (old.digest, old.has_payments, old.has_refunds) == (new.digest, new.has_payments, new.has_refunds)
    return alike and not ended_since


def _begin(tx: Transaction, new: Statement) -> Statement | None:
    new.received_at = tx.now
    if (old := _current_of_day(tx, new)) and _is_same(old, new):
        if new.passed_over and new.passed_over != old.passed_over:  # such as a report's fees, after a fetch
            old.passed_over = new.passed_over
            save(tx, old.id, passed_over=old.passed_over)
        return old
    values = {name: value for name, value in asdict(new).items() if name != "id"}
    new.id = tx.execute(insert(statements).values(values).returning(statements.c.id)).scalar_one()
    return None


def _show(tx: Transaction, new: Statement, counts: Counter[str]) -> Statement:
    if old := _current_of_day(tx, new):
        if _is_same(old, new):  # it came twice at once
            return old
        save(tx, old.id, replaced_by=new.id, stage=Stage.DONE, done_at=old.done_at or tx.now)
    save(
        tx, new.id, stage=Stage.COMPARING, sums=new.sums, **{found.value: counts[found] for found in COUNTED}
    )
    if Actor(new.actor).kind != "provider":
        audit.record(tx, Actor(new.actor), "statement.uploaded", account=new.account, day=new.day)
    return STATEMENTS.load(tx, STATEMENTS.select.where(statements.c.id == new.id))[0]


def _discard(services: Services, statement_id: int) -> None:
    its = statement_lines.c.statement_id == statement_id
    some = select(statement_lines.c.position).where(its).limit(BATCH)
    removal = delete(statement_lines).where(its, statement_lines.c.position.in_(some))
    while services.database.write(lambda tx: tx.execute(removal).rowcount):
        let_others_run()
    services.database.write(lambda tx: tx.execute(delete(statements).where(statements.c.id == statement_id)))
