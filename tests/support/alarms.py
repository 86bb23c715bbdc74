import bisect
import itertools
import re
from collections import Counter
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path

import pytest

from tests.support.waiting import eventually
from webapp.clock import host_now, seconds
from webapp.orders.timers import Alarm, Timer, Trigger
from webapp.queries import stats
from webapp.redis import subscription
from webapp.redis.link import Link
from webapp.store.database import DatabaseUnavailable
from webapp.timers import alarms, delay_queue, expiry
from webapp.timers.alarms import Alarms
from webapp.timers.wakeup import Wakeup


class RecordedWakeup(Wakeup):
    """Answered at once, as by a closer with nothing to do."""

    def __init__(self, instance, timer):
        super().__init__(instance.clock)
        self.instance, self.timer = instance, timer

    def wake(self, trigger):
        super().wake(trigger)
        self.instance.wakes.append((self.instance.now(), self.timer, self.wait()))


class Instance:
    """Alarms, with a list for a database and a record of each wake for a closing step."""

    def __init__(self, link, triggers, clock_ahead):
        self.link = link
        self.clock_ahead = clock_ahead
        self.index = {timer: [] for timer in Timer}
        self.database_up = True
        self.wakes = []
        self._ids = itertools.count(1)
        self.clock = self
        self.alarms = Alarms(link, self, {timer: RecordedWakeup(self, timer) for timer in Timer}, triggers)

    def now(self):
        return host_now() + self.clock_ahead

    def skip_to(self, instant):
        """Move the database's clock on, so that nothing falls due while a test is still setting up."""
        self.clock_ahead += instant - self.now()

    def read(self):
        if not self.database_up:
            raise DatabaseUnavailable("the database is down")
        return nullcontext(self)

    def upcoming(self, timer, after, until, limit):
        start = bisect.bisect_right(self.index[timer], after, key=lambda row: row[:2])
        return [row for row in self.index[timer][start : start + limit] if until is None or row[0] <= until]

    def store(self, numbers, due_in, timer=Timer.PAY):
        """Commit orders, and arm nothing."""
        due_at = self.now() + seconds(due_in)
        for number in numbers:
            bisect.insort(self.index[timer], (due_at, next(self._ids), number))
        return due_at

    def arm(self, numbers, due_in, timer=Timer.PAY):
        """Arm alarms that the database knows nothing of, so that no re-arming can stand in for them."""
        due_at = self.now() + seconds(due_in)
        self.alarms.set(Alarm(timer, number, due_at) for number in numbers)
        return due_at

    def trigger_of(self, number):
        """Which trigger serves an order that is committed and armed, and soon due."""
        due_at = self.store([number], 0.03)
        self.alarms.set([Alarm(Timer.PAY, number, due_at)])
        return self.woken_by(due_at)

    def woken_by(self, due_at, timer=Timer.PAY):
        """Wait for the wake that would close an order due then."""
        return eventually(
            lambda: next((by for at, woken, by in self.wakes if woken == timer and at >= due_at), None),
            every=0.002,
        )

    def triggers_of(self, count):
        """Which triggers serve that many alarms, one after another, each with a key of its own."""
        return Counter(self.trigger_of(f"n{next(self._ids)}") for _ in range(count))

    def health(self):
        return self.alarms.health()

    def hearing(self):
        eventually(lambda: self.health().events_arrive)
        return self


@pytest.fixture
def frequent_checks(monkeypatch):
    monkeypatch.setattr(expiry, "CANARY_EVERY_SECONDS", 0.2)
    monkeypatch.setattr(alarms, "CHECK_SECONDS", 0.1)
    monkeypatch.setattr(subscription, "QUIET_SECONDS", 0.3)
    # Which trigger wins should not depend on how soon Redis gets the processor.
    monkeypatch.setattr(delay_queue, "EVENT_WAIT_SECONDS", 0.5)


@pytest.fixture
def documented_acl():
    manual = (Path(__file__).parents[2] / "docs/redis.md").read_text()
    return re.search(r"ACL SETUSER orderwatch on >PASSWORD (.*?)```", manual, re.DOTALL)[1]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def connect(stack):
    return lambda url, **options: stack.enter_context(closing(Link(url, **options)))


@pytest.fixture
def instance(stack, connect, monkeypatch):
    monkeypatch.setattr(stats, "upcoming", Instance.upcoming)

    def start(url, triggers=tuple(Trigger), clock_ahead=0, **options):
        started = Instance(connect(url, **options), triggers, clock_ahead)
        stack.callback(started.alarms.stop)
        started.alarms.start()
        return started

    return start
