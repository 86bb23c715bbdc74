"""News of a refund has no time, so it is dated when we hear of it. A statement says when it really was."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import select, update

from webapp.clock import Instant
from webapp.orders.model import Refund, RefundKind
from webapp.orders.records import REFUNDS
from webapp.providers.protocol import RefundState
from webapp.providers.statements.protocol import REFUND
from webapp.statements.model import LINES, Found, Statement, StoredLine
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.orders import payments, refund_time, refunds
from webapp.store.tables.statements import statement_lines

AT_ONCE = 200


def undated(tx: Transaction, statement: Statement) -> list[str]:
    """The ids of payments with a refund that was made at the provider, and heard of on that day or later."""
    heard = refunds.c.account == statement.account, refund_time >= statement.starts_at
    its = refunds.c.kind == RefundKind.AT_PROVIDER, refunds.c.settled_at.is_(None)
    return sorted(set(tx.execute(select(refunds.c.payment_id).where(*heard, *its)).scalars()))


def times(tx: Transaction, statement: Statement, payment_ids: list[str]) -> dict[str, Instant]:
    """By refund id."""
    named = select(*payments.c["transaction_id", "id"]).where(among(payments.c.id, payment_ids))
    ids = dict(tx.execute(named).all())
    lines, known = defaultdict(list), defaultdict(list)
    for line in LINES.load(tx, LINES.select.where(among(statement_lines.c.transaction_id, list(ids)))):
        if (line.statement_id, line.kind) == (statement.id, REFUND) and line.found != Found.ONLY_OURS:
            lines[ids[line.transaction_id]].append(line)
    for refund in REFUNDS.load(tx, REFUNDS.select.where(among(refunds.c.payment_id, list(lines)))):
        known[refund.payment_id].append(refund)
    return {id: at for key in lines for id, at in _paired(lines[key], known[key])}


def _paired(lines: list[StoredLine], known: list[Refund]) -> Iterator[tuple[str, Instant]]:
    """By id, or else by amount, since a running total names no refund."""
    by_id = {refund.id.removeprefix(f"{refund.account}:"): refund for refund in known}
    named = {line.refund_id for line in lines}
    unnamed = [refund for id, refund in by_id.items() if id not in named]
    for line in sorted(lines, key=lambda line: line.at):
        alike = (r for r in unnamed if r.amount == line.amount and _may_be(r, line))
        refund = by_id.get(line.refund_id) or min(alike, key=_likeliest, default=None)
        if refund in unnamed:
            unnamed.remove(refund)
        if refund and _is_undated(refund):
            yield refund.id, line.at


def _may_be(refund: Refund, line: StoredLine) -> bool:
    return refund.settled_at == line.at or _is_undated(refund)


def _likeliest(refund: Refund) -> tuple[bool, Instant]:
    """One that this line has dated before, or else the oldest."""
    return refund.settled_at is None, refund.requested_at


def _is_undated(refund: Refund) -> bool:
    """A dispute is listed when it opens, but its money goes when it is lost."""
    is_done = (refund.kind, refund.state) == (RefundKind.AT_PROVIDER, RefundState.SUCCEEDED)
    return is_done and refund.settled_at is None and refund.cause is None


def save(tx: Transaction, found: dict[str, Instant]) -> None:
    for id, at in found.items():
        tx.execute(
            update(refunds).where(refunds.c.id == id, refunds.c.settled_at.is_(None)).values(settled_at=at)
        )
