"""Counting the open orders that are overdue or fall due soon, a slice at a time."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Row, bindparam, case, func, select

from webapp.clock import MINUTE, Instant
from webapp.orders.book import EARLIEST
from webapp.orders.model import Status
from webapp.orders.outcomes import NO_PROVIDER
from webapp.queries.sums import Sums
from webapp.store.database import Transaction
from webapp.store.tables.orders import attempts, orders, status_time

SOON, AHEAD = 5 * MINUTE, 30 * MINUTE
SLICE = 250

_LATEST_ATTEMPT = (
    select(attempts.c.account).where(attempts.c.order_id == orders.c.id).order_by(attempts.c.id.desc())
)
latest_account = func.coalesce(
    case((orders.c.has_related_rows, _LATEST_ATTEMPT.limit(1).scalar_subquery())), NO_PROVIDER
)
_ROWS = (
    select(orders.c.deadline, orders.c.id, latest_account, orders.c.currency, orders.c.amount)
    .where(orders.c.status == bindparam("status"))
    .limit(bindparam("limit"))
)
# Apart, so that each seeks: in a sale, thousands of orders have the same deadline.
_SAME_DEADLINE = _ROWS.where(status_time == bindparam("at"), orders.c.id > bindparam("id")).order_by(
    orders.c.id
)
_LATER = _ROWS.where(status_time > bindparam("at"), status_time <= bindparam("until")).order_by(
    status_time, orders.c.id
)


class Cell(NamedTuple):
    minute: Instant
    account: str
    overdue: bool


class Count:
    def __init__(self, now: Instant) -> None:
        self.began_at = now
        self.cells: defaultdict[Cell, Sums] = defaultdict(Sums)
        self.soon, self.ahead = Sums(), Sums()
        self._statuses = [Status.CLOSING, Status.PENDING]
        self._after = (EARLIEST, 0)

    @property
    def complete(self) -> bool:
        return not self._statuses

    def read_on(self, tx: Transaction) -> None:
        room = SLICE
        while room and self._statuses:
            rows = self._next_rows(tx, room)
            self._add(rows, tx.now)
            if room := room - len(rows):
                self._statuses, self._after = self._statuses[1:], (EARLIEST, 0)
            else:
                self._after = rows[-1].deadline, rows[-1].id

    def _next_rows(self, tx: Transaction, limit: int) -> list[Row[*tuple[Any, ...]]]:
        (at, id), status = self._after, self._statuses[0].value
        same = {"status": status, "at": at, "id": id, "limit": limit}
        rows = list(tx.execute(_SAME_DEADLINE, same)) if id else []
        later = {"status": status, "at": at, "until": self.began_at + AHEAD, "limit": limit - len(rows)}
        return [*rows, *tx.execute(_LATER, later)]

    def _add(self, rows: Sequence[Row[*tuple[Any, ...]]], now: Instant) -> None:
        alike: defaultdict[tuple[int, str, str, bool, bool], list[int]] = defaultdict(list)
        soon = self.began_at + SOON
        for deadline, _, account, currency, amount in rows:
            alike[deadline // MINUTE, account, currency, deadline <= now, deadline <= soon].append(amount)
        for (minute, account, currency, overdue, is_soon), amounts in alike.items():
            windows = [] if overdue else [self.ahead, self.soon] if is_soon else [self.ahead]
            for sums in (self.cells[Cell(minute * MINUTE, account, overdue)], *windows):
                sums.add(currency, len(amounts), sum(amounts))
