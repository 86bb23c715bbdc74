"""The orders that one transaction has locked, and all that it has decided about them.

The rules change plain objects. `Book.write` then stores the lot with a few set-based statements, so a batch
of a thousand orders and a single click share one code path.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select

from webapp.clock import MINUTE, Instant
from webapp.orders import case_counts, case_endings, outcomes, pauses, search, stock, tallies
from webapp.orders.model import Actor, Order, StaffKey
from webapp.orders.pauses import Pause, PauseKind
from webapp.orders.records import CASES, ORDERS, RECORDS, Changes, Mapping, load_records
from webapp.orders.rules import Rules
from webapp.orders.rules import current as current_rules
from webapp.orders.timers import Alarm, Timer
from webapp.orders.watching import SHOP_IS_ASKED, Watch
from webapp.providers.protocol import State
from webapp.refusals import Refusal
from webapp.store import restores
from webapp.store.database import Transaction
from webapp.store.sets import among, insert_columns, listed
from webapp.store.tables.orders import attempts, events, orders

EARLIEST: Instant = -(2**62)
DUE_AT: dict[Timer, ColumnElement[Any]] = {
    Timer.PAY: orders.c.close_due_at,
    Timer.CONFIRM: orders.c.confirm_due_at,
}
# FOR NO KEY UPDATE, in the order of ids, so that two batches never wait for each other.
_LOCKED = ORDERS.select.order_by(orders.c.id).with_for_update(key_share=True)
_BY_ID = _LOCKED.where(among(orders.c.id, listed("keys")))
_BY_NUMBER = _LOCKED.where(among(orders.c.number, listed("keys")))
# A locked order is in someone's hands. They wake the step again when they commit.
_DUE = {
    timer: ORDERS.select.where(due_at > bindparam("after"), due_at <= bindparam("now"))
    .order_by(due_at)
    .limit(bindparam("limit"))
    .with_for_update(key_share=True, skip_locked=True)
    for timer, due_at in DUE_AT.items()
}
_LIVE_ATTEMPT = select(attempts.c.id).where(
    attempts.c.order_id == orders.c.id, attempts.c.state != State.PAID, attempts.c.state != State.CLOSED
)
_DUE_IN_GRACE = _DUE[Timer.PAY].where(_LIVE_ATTEMPT.limit(1).scalar_subquery().is_not(None))
_DUE_BY_ID = {timer: _BY_ID.where(due_at <= bindparam("now")) for timer, due_at in DUE_AT.items()}
_SWITCHES = select(SHOP_IS_ASKED, pauses.LAST_ENDS_AT)
_EVENT_COLUMNS = ("order_id", "type", "at", "actor", "by_staff", "status", "version", "details")
_INTAKE = frozenset({"order.created", "attempt.registered"})
_MAPPINGS = {mapping.kind: mapping for mapping in RECORDS}


class Book:
    def __init__(
        self,
        tx: Transaction,
        actor: Actor,
        floors: restores.Floors = restores.NEVER_RESTORED,
        watch: Watch | None = None,
    ) -> None:
        self.tx = tx
        self.floors = floors
        self._watch = watch
        self.actor = actor
        self._staff_key = actor if isinstance(actor, StaffKey) else None
        self.orders: dict[int, Order] = {}
        self.stock_changes = stock.StockChanges(tx)
        self.counts: Counter[str] = Counter()
        self.ended: outcomes.Amounts = defaultdict(list)
        self.undone: outcomes.Amounts = defaultdict(list)
        self.findable = search.Additions()
        self.events: list[tuple[Any, ...]] = []
        # For the caller to act on once the transaction has committed.
        self.alarms: list[Alarm] = []
        self.accounts_to_call: set[str] = set()
        self.shop_to_ask = False
        self.more_due = False
        self._changes: dict[Mapping[Any], Changes[Any]] = {m: Changes(m) for m in (ORDERS, *RECORDS)}
        self._timers_before: dict[int, tuple[Instant | None, Instant | None]] = {}

    @property
    def now(self) -> Instant:
        return self.tx.now

    @cached_property
    def _switches(self) -> Sequence[Any]:
        """Each close needs both, and would wait for a round trip for each."""
        return self.tx.one_with_now(_SWITCHES)

    @cached_property
    def asks_shop(self) -> bool:
        return bool(self._switches[0])

    @cached_property
    def watching(self) -> bool:
        return self._watch is not None and self._watch.applies(self.tx)

    def refuse_if_watching(self) -> None:
        if self.watching:
            raise Refusal("watching_only", "Orderwatch only watches: it closes, reopens and refunds nothing.")

    @cached_property
    def rules(self) -> Rules:
        return current_rules(self.tx)

    @cached_property
    def pause(self) -> Pause | None:
        last_ends_at = self._switches[1]
        return pauses.current(self.tx) if last_ends_at and last_ends_at > self.now else None

    @cached_property
    def paused_through(self) -> Instant:
        """Timers do not close an order whose deadline is this or earlier."""
        if self.pause and self.pause.kind == PauseKind.ADMIN:
            return self.now
        return (self.pause and self.pause.last_deadline) or EARLIEST

    @cached_property
    def in_grace(self) -> bool:
        """Then timers close no order that has nobody to ask."""
        return self.pause is not None and self.pause.kind == PauseKind.GRACE and not self.asks_shop

    def lock(self, ids: Iterable[int]) -> dict[int, Order]:
        wanted = set(ids)
        if missing := wanted - self.orders.keys():
            self._open(ORDERS.load(self.tx, _BY_ID, keys=missing))
        return {id: self.orders[id] for id in wanted if id in self.orders}

    def lock_numbers(self, numbers: Iterable[str]) -> dict[str, Order]:
        return {order.number: order for order in self._open(ORDERS.load(self.tx, _BY_NUMBER, keys=numbers))}

    def claim_due(
        self, timer: Timer, limit: int, only: Sequence[int] | None = None, since: Instant | None = None
    ) -> list[Order]:
        if only is None:
            after = self.paused_through if timer is Timer.PAY else EARLIEST
            after = after if since is None else max(after, since - 1)
            statement = _DUE_IN_GRACE if timer is Timer.PAY and self.in_grace else _DUE[timer]
            due = ORDERS.load(self.tx, statement, after=after, now=self.now, limit=limit)
        else:
            due = ORDERS.load(self.tx, _DUE_BY_ID[timer], now=self.now, keys=only)
        left = stock.beyond_one_move(self.tx, [order.id for order in due if order.has_related_rows])
        self.more_due = len(due) == limit or bool(left)
        return self._open([order for order in due if order.id not in left] if left else due)

    def _open(self, loaded: Sequence[Order]) -> list[Order]:
        fresh = [order for order in loaded if order.id not in self.orders]
        self.track(fresh)
        for mapping, records in load_records(self.tx, fresh).items():
            self._changes[mapping].track(records)
        return [self.orders[order.id] for order in loaded]

    def track(self, fresh: Sequence[Order], *, armed: bool = True) -> None:
        self._changes[ORDERS].track(fresh)
        for order in fresh:
            self.orders[order.id] = order
            self._timers_before[order.id] = (order.close_due_at if armed else None, order.confirm_due_at)

    def track_records(self, records: Sequence[Any]) -> None:
        for record in records:
            self._changes[_MAPPINGS[type(record)]].track([record])

    def add(self, order: Order | None, record: Any) -> None:
        """A new attempt, payment, refund, acceptance, case or question."""
        mapping = _MAPPINGS[type(record)]
        self._changes[mapping].add(record)
        if order:
            order.has_related_rows = True
            getattr(order, mapping.table.name).append(record)

    def record(self, order: Order | None, type: str, actor: Actor | None = None, /, **details: Any) -> None:
        """Append to history, with the order's status and version as they are now."""
        # Subclasses of str take several times as long to serialise, and a burst has thousands of events.
        name = str(actor or self.actor)
        by_staff = name.startswith("user:") or (name == self._staff_key and type not in _INTAKE)
        id, status, version = (
            (order.id, order.status, self.version_to_tell(order)) if order else (None, None, None)
        )
        self.events.append((id, type, self.now, name, by_staff, status, version, details or None))

    def version_to_tell(self, order: Order) -> int:
        """After a restore, the shop may have seen later versions than the one that is stored."""
        if order.version < self.floors.version:
            order.version = self.floors.version
        return order.version

    def write(self) -> None:
        case_endings.note(self._changes[CASES].after(), self.events, self.now, self.actor)
        with self.tx.together():
            self._write_rows()
        self._collect_alarms()

    def _write_rows(self) -> None:
        for changes in self._changes.values():
            changes.write(self.tx)
        self.findable.write(self.tx)
        if self.events:
            columns = dict(zip(_EVENT_COLUMNS, zip(*self.events, strict=True), strict=True))
            ids = restores.next_event_ids(self.tx, self.floors.event_id, len(self.events))
            insert_columns(self.tx, events, {**columns, "id": ids} if ids else columns)
        # Last, because every order for a popular SKU waits for its row until we commit.
        self.stock_changes.write()
        self.counts["units_released"] += self.stock_changes.released
        self.counts.update(case_counts.of(self._changes[CASES].after()))
        self.counts.subtract(case_counts.of(self._changes[CASES].before()))
        self._count_outcomes()
        tallies.append(self.tx, self.counts)

    def _count_outcomes(self) -> None:
        for minute, counts in outcomes.by_minute(self.ended, self.undone).items():
            if minute <= self.now < minute + MINUTE:
                self.counts.update(counts)
            else:
                tallies.append(self.tx, counts, minute)

    def _collect_alarms(self) -> None:
        for order in self.orders.values():
            pay_before, confirm_before = self._timers_before[order.id]
            if order.close_due_at != pay_before or (pay_before and pay_before <= self.now):
                self._set_alarm(Timer.PAY, order, pay_before, order.close_due_at)
            if order.confirm_due_at != confirm_before or (confirm_before and confirm_before <= self.now):
                self._set_alarm(Timer.CONFIRM, order, confirm_before, order.confirm_due_at)

    def _set_alarm(self, timer: Timer, order: Order, before: Instant | None, due_at: Instant | None) -> None:
        has_rung = before is not None and before <= self.now
        if due_at is not None or not has_rung:
            self.alarms.append(Alarm(timer, order.number, due_at))
