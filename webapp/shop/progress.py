"""How far the shop's table has been read, which instance reads it, and the rows that could not be used."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass

from sqlalchemy import Row, delete, func, select, update

from webapp.clock import SECOND, Duration, Instant
from webapp.orders.model import Status
from webapp.store.database import Transaction
from webapp.store.sets import among, insert_rows, listed
from webapp.store.tables.following import bad_rows, followed_orders, following
from webapp.store.tables.orders import orders
from webapp.verbs.following import RowState

LEASE = 15 * SECOND
STALE_AFTER = 10 * SECOND
_followed = followed_orders.c
_WITH_ORDERS = followed_orders.join(orders, _followed.order_id == orders.c.id)
_IS_UNPAID = _followed.state == RowState.UNPAID
_OLDEST_OPEN = (
    select(func.min(_followed.created_at))
    .select_from(_WITH_ORDERS)
    .where(_IS_UNPAID, orders.c.status == Status.PENDING)
)
_DIGESTS = (
    select(orders.c.number, _followed.digest)
    .join_from(orders, followed_orders, _followed.order_id == orders.c.id)
    .where(among(orders.c.number, listed("numbers")))
    # One that was reopened here, and is still cancelled there, needs another look.
    .where((_followed.state != RowState.CANCELLED) | (orders.c.status == Status.CLOSED))
)


class NotOurTurn(Exception):
    """Another instance follows the table."""


@dataclass
class Progress:
    id: int
    source: str
    since: Instant
    found_start: bool = False
    first_position: str | None = None
    last_position: str | None = None
    read_through: Instant | None = None
    caught_up: bool = False
    read_at: Instant | None = None
    unpaid_read_at: Instant | None = None
    error: str | None = None
    runner: str | None = None
    leased_until: Instant = 0

    def is_stale(self, now: Instant) -> bool:
        return self.error is not None or (self.read_at is not None and self.read_at < now - STALE_AFTER)

    def percent_read(self, now: Instant) -> int:
        done = (self.read_through or self.since) - self.since
        return 100 if self.caught_up else max(min(100 * done // max(now - self.since, 1), 99), 0)


def current(tx: Transaction, *, lock: bool = False) -> Progress | None:
    row = tx.execute(select(following).with_for_update() if lock else select(following)).first()
    return Progress(*row) if row else None


def take_turn(tx: Transaction, runner: str, source: str, look_back: Duration) -> Progress:
    fresh = Progress(1, source, tx.now - look_back)
    insert_rows(tx, following, [asdict(fresh)], skip_known=True)
    progress = current(tx, lock=True) or fresh
    # One process serves a SQLite file, so any lease on it was left by a crash.
    if tx.on_postgres and progress.runner != runner and progress.leased_until > tx.now:
        raise NotOurTurn
    if progress.source != source:
        tx.execute(delete(bad_rows))
        progress = fresh
        # An open order that the new settings do not find counts as gone, so each must be looked for.
        progress.since = min(progress.since, tx.execute(_OLDEST_OPEN).scalar() or progress.since)
    progress.runner = runner
    tx.execute(update(following).values(runner=runner))
    save(tx, progress)
    return progress


def save(tx: Transaction, progress: Progress, lease: Duration = LEASE) -> None:
    """In each transaction that acts on rows, so that an instance that has lost its turn changes nothing."""
    values = asdict(progress) | {"leased_until": tx.now + lease}
    if not tx.execute(update(following).where(following.c.runner == progress.runner), values).rowcount:
        raise NotOurTurn


def digests(tx: Transaction, numbers: Collection[str]) -> dict[str, str]:
    return dict(tx.execute(_DIGESTS, {"numbers": numbers}).all())


def known_numbers(tx: Transaction, numbers: Collection[str]) -> set[str]:
    return set(tx.execute(select(orders.c.number).where(among(orders.c.number, numbers))).scalars())


def position_before(tx: Transaction, source: str, moment: Instant) -> str | None:
    older = select(_followed.position).where(_followed.source == source, _followed.created_at < moment)
    return tx.execute(older.order_by(_followed.created_at.desc()).limit(1)).scalar()


def in_state(tx: Transaction, state: RowState, after_id: int, limit: int) -> list[Row[int, str, str, str]]:
    found = select(_followed.order_id, orders.c.number, _followed.position, _followed.source)
    found = found.select_from(_WITH_ORDERS).where(_followed.state == state, _followed.order_id > after_id)
    return list(tx.execute(found.order_by(_followed.order_id).limit(limit)))


def problems_of(tx: Transaction, names: Collection[str]) -> dict[str, str]:
    return dict(tx.execute(select(bad_rows).where(among(bad_rows.c.name, names))).all())


def replace_problems(tx: Transaction, names: Collection[str], problems: Mapping[str, str]) -> None:
    tx.execute(delete(bad_rows).where(among(bad_rows.c.name, names)))
    insert_rows(tx, bad_rows, [{"name": name, "problem": problem} for name, problem in problems.items()])


def some_problems(tx: Transaction, limit: int | None) -> tuple[int, dict[str, str]]:
    """How many there are, and the first."""
    count = tx.execute(select(func.count()).select_from(bad_rows)).scalar_one()
    return count, dict(tx.execute(select(bad_rows).order_by(bad_rows.c.name).limit(limit)).all())
