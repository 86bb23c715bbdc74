"""What one running instance works with: its database, its Redis and its provider accounts."""

import secrets
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from gevent.lock import BoundedSemaphore

from webapp.clock import MILLISECOND, SECOND, Instant
from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.orders.timers import Timer, Trigger
from webapp.orders.watching import Watch
from webapp.queries import pending_work
from webapp.queries.feed import Feed
from webapp.redis.broadcast import Broadcast
from webapp.redis.link import Link
from webapp.redis.private import PrivateRedis
from webapp.redis.rate_limit import RateLimit
from webapp.runtime import clock_steps, presence
from webapp.runtime.accounts import Account, Callee, find_account, open_account
from webapp.settings import Settings
from webapp.store import restores
from webapp.store.database import Database, Transaction
from webapp.timers.alarms import Alarms
from webapp.timers.wakeup import Wakeup

T = TypeVar("T")
Given = TypeVarTuple("Given")

CALLS_A_BATCH = 1_000  # so many at once keep one transaction at a time busy; more only take memory

# What instances broadcast to each other.
CHANGED = "changed"  # orders, stock, cases or pauses
ACCESS_CHANGED = "access"  # people, keys or sessions
WEBHOOKS_CHANGED = "webhooks"  # endpoints, or what they have to send
DELIVERIES_CHANGED = "deliveries"  # the delivery log


def open_database(settings: Settings) -> Database:
    if settings.database_url is None:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Database(settings.database)


def watch_of(settings: Settings) -> Watch:
    return Watch(by_setting=settings.watch_only, follows=settings.shop.query is not None)


class _Overtaken(Exception):
    """The clock stepped, or the store was replaced, and this transaction may not have known."""


class Services:
    def __init__(self, settings: Settings, triggers: Collection[Trigger] = tuple(Trigger)) -> None:
        self.settings = settings
        self.triggers = triggers
        self.watch = watch_of(settings)
        self.database = open_database(settings)
        self.feed = Feed(self.database)
        self.may_call_out = True  # False in the demo: no new webhook endpoints, and no alerts
        self.private_redis = None if settings.redis_url else PrivateRedis(settings.data_dir)
        self.link = Link(
            self.private_redis.url if self.private_redis else settings.redis_url, settings.redis_prefix
        )
        self.broadcast = Broadcast(self.link)
        self.pending_work = pending_work.UNKNOWN  # as of the last sweep
        self.wakeups = {timer: Wakeup(self.database.clock) for timer in Timer}
        self.alarms = Alarms(self.link, self.database, self.wakeups, triggers)
        # However many calls and clicks arrive at once, they leave database connections for the timers.
        self.action_slots = BoundedSemaphore(3)
        self.instance_id = secrets.token_hex(8)
        self.instances = 1
        self._present_at = float("-inf")
        self._floors = restores.NEVER_RESTORED
        self._breaks_met = -1  # as a start is one too
        self._steps_met = 0
        self._catching_up = BoundedSemaphore()
        # With two under way, PostgreSQL works on one while Python works on the other.
        self.batches_at_once = 1 if self.database.file else 2
        most_calls = CALLS_A_BATCH * self.batches_at_once
        self.accounts = {
            name: open_account(name, account, self.link, lambda: self.instances, most_calls)
            for name, account in settings.providers.items()
        }
        # No account's name has a colon.
        rate_limit = RateLimit(self.link, "shop:questions", settings.shop.rate, lambda: self.instances)
        pool = settings.shop.calls_at_once(most_calls)
        self.shop = Callee(rate_limit=rate_limit, rate=settings.shop.rate, pool=pool)

    @property
    def callees(self) -> dict[str | None, Callee]:
        """The accounts by name, and the shop under None."""
        return dict([*self.accounts.items(), (None, self.shop)])

    def now(self) -> Instant:
        return self.database.clock.now()

    def deadline_is_close(self) -> bool:
        """Whether a slice of other work, begun now, would be in the closer's way."""
        expected_at = self.wakeups[Timer.PAY].expected_at
        return expected_at is not None and expected_at - self.now() < 2 * MILLISECOND

    def change(self, actor: Actor, work: Callable[[Book, *Given], T], *given: *Given) -> T:
        """One transaction; then its timers are armed and it is announced. `work` may run more than once."""

        def transact(tx: Transaction) -> tuple[Book, T]:
            met = self._breaks_met
            book = Book(tx, actor, self._floors, self.watch)
            result = work(book, *given)
            book.write()
            if self.database.breaks.count != met:
                raise _Overtaken
            return book, result

        while True:
            self._meet_breaks()
            with suppress(_Overtaken):
                book, result = self.database.write(transact)
                break
        if book.alarms:
            self.alarms.set(book.alarms)
        for name in book.accounts_to_call & self.accounts.keys():
            self.accounts[name].work_arrived.set()
        if book.shop_to_ask:
            self.shop.work_arrived.set()
        if book.orders or book.events:
            self.broadcast.send(CHANGED)
        return result

    def write_and_broadcast(self, work: Callable[[Transaction], T], *topics: str) -> T:
        """For a change that touches no order."""
        result = self.database.write(work)
        for topic in topics:
            self.broadcast.send(topic)
        return result

    def account(self, name: str) -> Account:
        return find_account(self.accounts, name)

    def show_presence(self) -> None:
        """Cheap when done recently. After an outage it starts the grace, so it comes before any closing."""
        if time.monotonic() - self._present_at >= presence.BEAT_EVERY / SECOND:
            self._meet_breaks(unseen_too=True)
            alive = self.database.write(lambda tx: presence.beat(tx, self.instance_id))
            self.instances, self._present_at = 1 if self.database.file else alive, time.monotonic()

    def _meet_breaks(self, *, unseen_too: bool = False) -> None:
        """After a clock step this starts the grace, and after a restore it raises the floors."""
        breaks = self.database.breaks

        def meet(tx: Transaction) -> tuple[restores.Floors, int, int]:
            _ = tx.now  # reading it is what shows a break
            count, steps = breaks.count, breaks.steps[:]
            floors = restores.floors(tx)
            clock_steps.meet(tx, steps[self._steps_met :])
            return floors, count, len(steps)

        if unseen_too or breaks.count != self._breaks_met:
            with self._catching_up:
                if unseen_too or breaks.count != self._breaks_met:
                    self._floors, self._breaks_met, self._steps_met = self.database.write(meet)
