"""What each channel has been told, and what it is due to hear next. The instances share this record."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, or_, select, update

from webapp.alerts import open_cases
from webapp.alerts.channels import TIMEOUT_SECONDS, Message
from webapp.alerts.wording import Trouble, Wording
from webapp.clock import HOUR, MINUTE, SECOND, Instant
from webapp.orders.reasons import Reason
from webapp.store.database import Transaction
from webapp.store.sets import insert_rows
from webapp.store.tables.alerts import alert_channels as table
from webapp.store.tables.orders import cases, events

LEASE = (TIMEOUT_SECONDS + 15) * SECOND
RETRY_AFTER = 15 * SECOND
OVER_AFTER = 20 * SECOND  # for which no instance has seen the trouble
# A digest waits for a lull in new cases, so that a burst makes one message.
LULL, LONGEST_GATHERING = 10 * SECOND, MINUTE
DIGEST_GAP = 5 * MINUTE
MOST_EVENTS_SCANNED = 200_000
REMIND_EVERY = HOUR

_REASON = func.coalesce(events.c.details["reason"].as_string(), Reason.UNMATCHED_PAYMENT.value)
_OPENS_A_CASE = events.c.type.in_(("order.stuck", "payment.unmatched")) & _REASON.not_in(
    [reason.value for reason in Reason if not reason.about.alerts]
)
# An outage has an alert of its own, and its cases need no owner.
_NEEDS_AN_OWNER = cases.c.reason.in_(
    [reason.value for reason in Reason if reason.about.alerts and reason != Reason.PROVIDER_UNREACHABLE]
)


class Notice(NamedTuple):
    message: Message
    trouble: str | None = None  # its key, unless this is about cases
    through: int = 0  # the last event that a digest covers; 0 for a reminder


def enrol(tx: Transaction, channel_id: str, horizon: int) -> None:
    """A new channel hears of the cases that open from now on."""
    fresh = {"id": channel_id, "told_through": horizon, "digest_at": 0, "troubles": {}, "leased_until": 0}
    insert_rows(tx, table, [fresh], skip_known=True)


def claim(
    tx: Transaction,
    channel_id: str,
    seen: Sequence[Trouble],
    has_mended: Callable[[str, Instant], bool],
    horizon: int,
    wording: Wording,
) -> Notice | None:
    """Note what this instance sees, and lease the channel if it has something to hear."""
    row = _lock(tx, channel_id)
    troubles = dict(row.troubles)
    for trouble in seen:
        if trouble.part_of in troubles and trouble.key not in troubles:
            continue
        told = troubles.get(trouble.key, {}).get("told", False)
        troubles[trouble.key] = {**trouble._asdict(), "seen_at": tx.now, "told": told}
    if seen:
        _save(tx, channel_id, troubles=troubles)
    if row.leased_until > tx.now:
        return None
    notice = _about_troubles(troubles, has_mended, tx.now, wording)
    if notice is None and row.digest_at <= tx.now and row.told_through < horizon:
        notice = _digest(tx, channel_id, row.told_through, horizon, wording)
    if notice is None and not 0 <= tx.now - (row.reminded_at or 0) < REMIND_EVERY:
        notice = _reminder(tx, wording)
    if notice:
        _save(tx, channel_id, leased_until=tx.now + LEASE)
    return notice


def sent(tx: Transaction, channel_id: str, notice: Notice) -> None:
    troubles = _lock(tx, channel_id).troubles
    if notice.trouble is None and not notice.through:
        _save(tx, channel_id, reminded_at=tx.now)
    elif notice.trouble is None:
        _save(tx, channel_id, told_through=notice.through, digest_at=tx.now + DIGEST_GAP)
    elif notice.message.is_good_news:
        troubles.pop(notice.trouble, None)
    elif notice.trouble in troubles:
        troubles[notice.trouble]["told"] = True
    _save(tx, channel_id, troubles=troubles, leased_until=0)


def failed(tx: Transaction, channel_id: str) -> None:
    _save(tx, channel_id, leased_until=tx.now + RETRY_AFTER)


def _about_troubles(
    troubles: dict[str, Any], has_mended: Callable[[str, Instant], bool], now: Instant, wording: Wording
) -> Notice | None:
    for key, it in troubles.items():
        if not it["told"]:
            return Notice(Message(it["title"], it["body"]), key)
        if it["seen_at"] < now - OVER_AFTER and has_mended(key, it["seen_at"]):
            return Notice(wording.all_clear(it["all_clear"]), key)
    return None


def _digest(tx: Transaction, channel_id: str, after: int, horizon: int, wording: Wording) -> Notice | None:
    following = tx.execute(select(func.min(events.c.id)).where(events.c.id > after)).scalar()  # ids can leap
    through = min(horizon, (following or horizon) + MOST_EVENTS_SCANNED - 1)
    opened = (events.c.id > after, events.c.id <= through, _OPENS_A_CASE)
    rows = select(_REASON.label("reason"), events.c.at).where(*opened).subquery()
    summary = select(rows.c.reason, func.min(rows.c.at), func.max(rows.c.at))
    groups = tx.execute(summary.group_by(rows.c.reason)).all()
    if not groups:
        _save(tx, channel_id, told_through=through)
        return None
    _, firsts, lasts = zip(*groups, strict=True)
    if min(firsts) - LULL < tx.now < min(max(lasts) + LULL, min(firsts) + LONGEST_GATHERING):
        return None
    then = ((cases.c.reason == each) & cases.c.opened_at.between(first, last) for each, first, last in groups)
    still_open = open_cases.summarise(tx, or_(*then))
    if not still_open.by_reason:
        _save(tx, channel_id, told_through=through)
        return None
    return Notice(wording.digest(still_open), through=through)


def _reminder(tx: Transaction, wording: Wording) -> Notice | None:
    long_open = cases.c.opened_at <= tx.now - REMIND_EVERY
    unowned = open_cases.summarise(tx, _NEEDS_AN_OWNER, long_open, cases.c.owner.is_(None))
    return Notice(wording.reminder(unowned)) if unowned.by_reason else None


def _lock(tx: Transaction, channel_id: str) -> Any:
    return tx.execute(select(table).where(table.c.id == channel_id).with_for_update()).one()


def _save(tx: Transaction, channel_id: str, **values: Any) -> None:
    tx.execute(update(table).where(table.c.id == channel_id).values(values))
