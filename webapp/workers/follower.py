"""Follows the shop's table: its new rows twice a second, and a bounded share of the others every second.

Many tables have no usable `updated_at`, and rows commit out of order. So the unpaid rows are read in rounds,
and so are three stretches at the table's end. However large the table is, a second costs the shop the same.
"""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass

from gevent.event import Event

from webapp.actions.following import row_reader, take_in, take_out
from webapp.clock import DAY, MINUTE, SECOND, Duration, Instant
from webapp.runtime.services import CHANGED, Services
from webapp.runtime.turns import let_others_run
from webapp.shop import progress
from webapp.shop.connections import Row
from webapp.shop.progress import NotOurTurn, Progress
from webapp.shop.rows import by_order
from webapp.shop.table import Position, ShopTable, TableError, position_from, position_text
from webapp.store.database import DatabaseUnavailable
from webapp.verbs.following import RowState
from webapp.workers.loop import repeat

log = logging.getLogger(__name__)

NEW_ROWS = 500
UNPAID_ROWS = 500
STRETCH_ROWS = 200
GONE_ROWS = 200
REST_SECONDS = 0.5
REST_AFTER_ERROR_SECONDS = 2.0


@dataclass
class _Stretch:
    """The rows that were created within this time, and how far the present round of them has come."""

    length: Duration
    reached: Position = None


class Follower:
    def __init__(self, services: Services, stopping: Event) -> None:
        shop = services.settings.shop
        self._services = services
        self._stopping = stopping
        self._table = ShopTable(shop.database_url or "", shop.query or "")
        self._reader = row_reader(shop, services.account)
        self._look_back = max(round(shop.look_back_days * DAY), self._reader.timeout)
        lengths = (15 * SECOND, 15 * MINUTE, max(self._look_back, DAY))
        self._stretches = [_Stretch(length) for length in lengths]
        self._turn: Progress | None = None
        self._columns_checked = False
        self._walked_back_to: Position = None
        self._unpaid_after = 0
        self._gone_after = 0
        self._round_began: Instant = 0
        self._read_again_at = 0.0

    def run(self) -> None:
        try:
            repeat("Following the shop's table", self._step, self._stopping)
        finally:
            self._table.close()
        if turn := self._turn:
            with suppress(NotOurTurn, DatabaseUnavailable):  # so that the next instance need not wait
                self._services.database.write(lambda tx: progress.save(tx, turn, 0))

    def _step(self) -> None:
        services = self._services
        try:
            turn = self._turn = self._turn or services.write_and_broadcast(
                lambda tx: progress.take_turn(tx, services.instance_id, self._reader.source, self._look_back),
                CHANGED,
            )
            rest_seconds = self._follow(turn)
        except NotOurTurn:
            self._turn, self._walked_back_to, rest_seconds = None, None, 1
            self._table.close()
        self._stopping.wait(rest_seconds)

    def _follow(self, turn: Progress) -> float:
        """Return how long to rest."""
        now, began = self._services.now(), time.monotonic()
        shown = turn.is_stale(now), turn.error, turn.caught_up, turn.read_through
        try:
            more = self._read(turn)
        except TableError as error:
            if turn.error != str(error):
                log.warning("The shop's table cannot be read: %s", error)
            turn.error, self._columns_checked = str(error), False
            # A query that ran into its timeout is not started again at once.
            rest_seconds = max(REST_AFTER_ERROR_SECONDS, min(time.monotonic() - began, 5))
        else:
            turn.error, turn.read_at, rest_seconds = None, now, 0 if more else REST_SECONDS
        changed = shown != (turn.is_stale(now), turn.error, turn.caught_up, turn.read_through)
        self._services.write_and_broadcast(lambda tx: progress.save(tx, turn), *[CHANGED] * changed)
        return rest_seconds

    def _read(self, turn: Progress) -> bool:
        """Return whether more is waiting."""
        if not self._columns_checked:
            self._table.columns()
            self._columns_checked = True
        if not turn.found_start:
            self._walk_back(turn)
            return True
        more = self._read_new(turn)
        if turn.caught_up and time.monotonic() >= self._read_again_at:
            self._read_again_at = time.monotonic() + 1
            for stretch in self._stretches:
                self._read_stretch(turn, stretch)
            self._read_unpaid(turn)
            self._read_gone(turn)
        return more

    def _walk_back(self, turn: Progress) -> None:
        """From the table's end to a page of older orders. Asking by `created_at` might scan the table."""
        rows = self._table.before(self._walked_back_to, NEW_ROWS, "q.position, q.created_at")
        times = [at for at in map(self._reader.created_at, rows) if at is not None]
        if rows and not times and self._walked_back_to is None:
            problem = self._reader.time_problem(rows[0])
            raise TableError(f"No row has a usable time. At position {rows[0]['position']}, {problem}.")
        if max(times, default=0) >= turn.since:
            self._walked_back_to = rows[-1]["position"]
            let_others_run()
            return
        turn.found_start = True
        turn.first_position = turn.last_position = position_text(rows[0]["position"]) if rows else None

    def _read_new(self, turn: Progress) -> bool:
        rows, more = self._table.after(position_from(turn.last_position), NEW_ROWS)
        self._take_in(turn, rows)
        if rows:
            turn.last_position = position_text(rows[-1]["position"])
            if not turn.caught_up:
                turn.read_through = self._reader.created_at(rows[-1]) or turn.read_through
        turn.caught_up = turn.caught_up or not more
        return more

    def _read_stretch(self, turn: Progress, stretch: _Stretch) -> None:
        if stretch.reached is None:
            with self._services.database.read() as tx:
                start = progress.position_before(tx, turn.source, tx.now - stretch.length)
            stretch.reached = position_from(start or turn.first_position)
        rows, more = self._table.after(stretch.reached, STRETCH_ROWS)
        self._take_in(turn, rows)
        stretch.reached = rows[-1]["position"] if more and rows else None

    def _read_unpaid(self, turn: Progress) -> None:
        with self._services.database.read() as tx:
            self._round_began = self._round_began if self._unpaid_after else tx.now
            unpaid = progress.in_state(tx, RowState.UNPAID, self._unpaid_after, UNPAID_ROWS)
            # The look back is over, so the present query either lacks these or gives them unreadable.
            earlier = [each.number for each in unpaid if each.source != turn.source]
            unreadable = progress.problems_of(tx, earlier) if earlier else {}
        positions = {each.position for each in unpaid if each.source == turn.source}
        rows = self._table.at([position_from(text) for text in positions])
        self._take_in(turn, rows)
        present = {*by_order(rows), *unreadable}
        take_out(self._services, turn, [each.order_id for each in unpaid if each.number not in present])
        self._unpaid_after = unpaid[-1][0] if len(unpaid) == UNPAID_ROWS else 0
        if not self._unpaid_after:
            turn.unpaid_read_at = self._round_began

    def _read_gone(self, turn: Progress) -> None:
        """A row may come back after the look back has passed it, as when a bank transfer arrives."""
        with self._services.database.read() as tx:
            gone = progress.in_state(tx, RowState.GONE, self._gone_after, GONE_ROWS)
        positions = {each.position for each in gone if each.source == turn.source}
        self._take_in(turn, self._table.at([position_from(text) for text in positions]))
        self._gone_after = gone[-1].order_id if len(gone) == GONE_ROWS else 0

    def _take_in(self, turn: Progress, rows: list[Row]) -> None:
        take_in(self._services, self._reader, turn, rows)
