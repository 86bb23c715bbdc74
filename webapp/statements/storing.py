"""Storing a statement's lines, each with what it was found to be."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from sqlalchemy import text

from webapp.clock import Instant
from webapp.providers.statements.protocol import PAYMENT, PENDING
from webapp.runtime.accounts import Account
from webapp.runtime.services import Services
from webapp.runtime.turns import let_others_run
from webapp.statements import accounts, sums
from webapp.statements.files import packing
from webapp.statements.kinds import matcher
from webapp.statements.matching import Verdict
from webapp.statements.model import LINES, Found, Outcome, Statement, StoredLine, Sums
from webapp.store.database import Transaction
from webapp.store.sets import insert_columns
from webapp.store.tables.statements import statement_lines

BATCHES_CACHED = 10  # SQLite would fill its cache with lines that are never read again


def store_lines(
    services: Services, account: Account, new: Statement, batches: Iterator[list[tuple[int, Any]]]
) -> tuple[Counter[str], Sums]:
    """Each line comes with its position. Return how many were found to be of each kind, and their sums."""
    counts: Counter[str] = Counter()
    added: Sums = {}
    with services.database.read() as tx:
        began_at = accounts.began_at(tx, account.name)
    for number, batch in enumerate(batches, 1):
        lines = [StoredLine(new.id, place, *given[:-1]) for place, given in batch]
        with services.database.read() as tx:
            books = matcher(services, tx, new)
            paid = Counter(line.transaction_id for line in lines if line.kind == PAYMENT)
            for name in books.repeats(paid) or [name for name, times in paid.items() if times > 1]:
                raise packing.unreadable(f"It has the payment {name} twice.")
            verdicts = books.judge(lines)
            unknown = [
                line.transaction_id for line, it in zip(lines, verdicts, strict=True) if not it.payment
            ]
            deleted = books.deleted(unknown)
        for line, (_, given), verdict in zip(lines, batch, verdicts, strict=True):
            line.found, line.order_id = verdict.found, verdict.order_id
            if verdict.found != Found.MATCHED:
                excuse = Outcome.DELETED if line.transaction_id in deleted else given[-1]
                _set_apart(line, verdict, excuse, account, began_at)
        counts.update(line.found for line in lines)
        sums.add(added, lines)
        let_others_run()
        services.database.write(partial(insert_lines, lines=lines))
        if services.database.file and number % BATCHES_CACHED == 0:
            services.database.write(lambda tx: tx.execute(text("PRAGMA shrink_memory")))
        let_others_run()
    return counts, added


def _set_apart(
    line: StoredLine, verdict: Verdict, excuse: str | None, account: Account, began_at: Instant
) -> None:
    line.our_amount, line.our_currency = verdict.ours or (None, None)
    is_ours = verdict.order_id is not None
    if excuse == PENDING and not verdict.payment:
        line.found, line.outcome = Found.PENDING, Outcome.PENDING
    elif not is_ours and account.policy.shared:
        line.outcome = Outcome.SHARED
    elif not (is_ours or verdict.payment) and (excuse or line.at < began_at):
        line.outcome = excuse or Outcome.BEFORE
    else:
        line.outcome, line.due_at = Outcome.ASKING, 0


def insert_lines(tx: Transaction, lines: Sequence[StoredLine]) -> None:
    if lines:
        columns = zip(LINES.names, zip(*map(LINES.values, lines), strict=True), strict=True)
        filled = {name: values for name, values in columns if values.count(None) < len(values)}
        insert_columns(tx, statement_lines, filled)
