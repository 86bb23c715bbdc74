"""Outages: runs of cases about one provider account, or the shop, that did not answer."""

from dataclasses import dataclass

from sqlalchemy import Select, select

from webapp.clock import MINUTE, SECOND, Instant
from webapp.orders.reasons import OUTAGE_CASES, Reason
from webapp.orders.records import Mapping
from webapp.queries import queue
from webapp.queries.paging import read_cursor, write_cursor
from webapp.refusals import Refusal
from webapp.store.database import Transaction
from webapp.store.tables.operations import outages as table
from webapp.store.tables.orders import case_is_open, cases

LONGEST_GAP = 30 * MINUTE  # between two cases of one outage
COMMITTED_AFTER = 2 * SECOND
BATCH = 2_000


@dataclass(slots=True)
class Outage:
    id: int
    reason: str
    account: str
    first_at: Instant
    last_at: Instant
    last_case_id: int
    cases: int


OUTAGES = Mapping(Outage, table)
_LATEST_FIRST = OUTAGES.select.order_by(table.c.last_at.desc(), table.c.last_case_id.desc())


def latest(tx: Transaction, limit: int) -> list[Outage]:
    return OUTAGES.load(tx, _LATEST_FIRST.limit(limit))


def get(tx: Transaction, id: int) -> Outage:
    for outage in OUTAGES.load(tx, OUTAGES.select.where(table.c.id == id)):
        return outage
    raise Refusal("not_found", "There is no such outage.")


def page(tx: Transaction, outage: Outage, limit: int, cursor: str | None = None) -> queue.Page:
    """Its cases, ended or not, the oldest first."""
    its = _cases_of(outage, *(read_cursor(cursor) if cursor else (outage.first_at, 0)))
    keys = [(row.opened_at, row.id) for row in tx.execute(its.limit(limit + 1))]
    next_cursor = write_cursor(*keys[limit - 1]) if len(keys) > limit else None
    return queue.Page(queue.by_id(tx, [id for _, id in keys[:limit]]), next_cursor, True)


def still_open(tx: Transaction, some: list[Outage]) -> set[int]:
    """Those for which an order still waits."""
    reasons = queue.open_by_reason(tx)
    return {
        each.id
        for each in some
        if each.reason in reasons
        and tx.execute(_cases_of(each, each.first_at, 0).where(case_is_open).limit(1)).first()
    }


def _cases_of(outage: Outage, at: Instant, id: int) -> Select[int, int, str | None]:
    its = _after(outage.reason, at, id).where(cases.c.opened_at.between(outage.first_at, outage.last_at))
    return its.where(queue.waits_for(outage.account)) if outage.account else its


def grown(tx: Transaction) -> list[Outage]:
    """The outages that the next cases begin or add to, as they should now be stored."""
    changed: dict[int, Outage] = {}
    for reason in OUTAGE_CASES:
        known = OUTAGES.load(tx, _LATEST_FIRST.where(table.c.reason == reason).limit(100))
        by_account = {each.account: each for each in reversed(known)}
        fresh = _after(reason, *((known[0].last_at, known[0].last_case_id) if known else (0, 0)))
        fresh = fresh.where(cases.c.opened_at <= tx.now - COMMITTED_AFTER).limit(BATCH)
        for at, id, detail in tx.execute(fresh).all():
            account = (detail or "").partition(":")[0] if reason == Reason.PROVIDER_UNREACHABLE else ""
            outage = by_account.get(account)
            if outage is None or at > outage.last_at + LONGEST_GAP:
                outage = by_account[account] = Outage(id, reason.value, account, at, at, id, 0)
            outage.last_at, outage.last_case_id, outage.cases = at, id, outage.cases + 1
            changed[outage.id] = outage
    return list(changed.values())


def _after(reason: str, at: Instant, id: int) -> Select[int, int, str | None]:
    later = (cases.c.opened_at >= at, (cases.c.opened_at > at) | (cases.c.id > id))
    found = select(cases.c.opened_at, cases.c.id, cases.c.detail).where(cases.c.reason == reason, *later)
    return found.order_by(cases.c.opened_at, cases.c.id)
