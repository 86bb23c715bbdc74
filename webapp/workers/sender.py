"""Delivers one endpoint's webhooks while it has some, under a lease that keeps other instances off."""

import logging
import secrets
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import gevent
from gevent.event import Event
from gevent.pool import Pool

from webapp.calls import watching
from webapp.clock import MILLISECOND, SECOND, Instant
from webapp.logs import warn_sparingly
from webapp.queries import stats
from webapp.refusals import Refusal
from webapp.runtime.services import DELIVERIES_CHANGED, Services
from webapp.store.database import Transaction
from webapp.webhooks import endpoints, outbox, pacing
from webapp.webhooks.client import AT_ONCE, WebhookClient
from webapp.webhooks.endpoints import Endpoint
from webapp.webhooks.outbox import BATCH, DeliveryResult, DueDelivery

log = logging.getLogger(__name__)

LEASE = 10 * SECOND
LINGER_SECONDS = 3.0
# Outcomes and events gather for this long, so that each transaction handles many.
GATHER_SECONDS = 0.02
TRICKLE_GATHER_SECONDS = 0.08  # with few in hand, a round costs more than its deliveries
CLOSING_IS_BEHIND = 30 * MILLISECOND
GIVE_WAY_SECONDS = 0.2
# Only so much of the time: without Redis, some order is nearly always waiting for the next sweep.
GIVE_WAY_FOR, GIVE_WAY_EVERY = 3 * SECOND, 10 * SECOND
_PROGRESS = (
    *("queued_through", "disabled_at", "failing_since", "failures", "last_error"),
    *("quiet_until", "probe_at", "leased_by", "leased_until"),
)


class Round(NamedTuple):
    endpoint: Endpoint
    jobs: list[DueDelivery]
    look_again_at: Instant
    giving_way: bool = False


def is_free(services: Services, endpoint: Endpoint, now: Instant) -> bool:
    # One process serves a SQLite file, so any lease on it was left by a crash.
    return bool(services.database.file) or (endpoint.leased_until or 0) <= now


class Sender:
    def __init__(self, services: Services, client: WebhookClient) -> None:
        self.wake = Event()
        self.done = Event()
        self._services = services
        self._client = client
        self._name = secrets.token_hex(8)
        self._lease_ends: float | None = None
        self._busy_at = time.monotonic()
        self._posters = Pool(AT_ONCE)
        self._ready: deque[DueDelivery] = deque()
        self._in_hand: set[int] = set()  # ready, on the way or not yet recorded
        self._outcomes: list[DeliveryResult] = []
        self._failed_in_a_row = 0
        self._gave_way_at: Instant = 0

    def step(self) -> None:
        self.wake.clear()
        horizon = self._services.feed.horizon(wait_seconds=GATHER_SECONDS)
        outcomes, began = self._outcomes[:], time.monotonic()
        round = self._services.database.write(lambda tx: self._record_and_plan(tx, outcomes, horizon))
        if round is None:
            self.done.set()
            return
        self._lease_ends = began + LEASE / SECOND
        self._start(round, outcomes)
        gather = GATHER_SECONDS if len(self._in_hand) > AT_ONCE else TRICKLE_GATHER_SECONDS
        gevent.sleep(GIVE_WAY_SECONDS if round.giving_way else gather)
        if self._in_hand or round.endpoint.queued_through < horizon:
            self._busy_at = time.monotonic()
        if time.monotonic() - self._busy_at > LINGER_SECONDS:
            self.done.set()
        elif not self.done.is_set():
            self.wake.wait(min(max(round.look_again_at - self._services.now(), 0) / SECOND, 1))

    def finish(self, within_seconds: float) -> None:
        self._put_back()
        self._posters.join(within_seconds)
        self._posters.kill()
        self._client.close()
        self._services.database.write(self._hand_over)

    def _record_and_plan(
        self, tx: Transaction, outcomes: Sequence[DeliveryResult], horizon: int
    ) -> Round | None:
        if (endpoint := self._hold(tx)) is None:
            return None
        outbox.record(tx, endpoint, outcomes)
        may_go = watching.may_deliver if self._services.watch.applies(tx) else lambda event_type: True
        outbox.fill(tx, endpoint, horizon, may_go)
        round = self._plan(tx, endpoint, self._in_hand - {job.id for job, _ in outcomes})
        round = round._replace(jobs=[job for job in round.jobs if may_go(job.event.type)])
        endpoint.leased_by, endpoint.leased_until = self._name, tx.now + LEASE
        endpoints.save(tx, endpoint, *_PROGRESS)
        return round._replace(look_again_at=tx.now) if endpoint.queued_through < horizon else round

    def _hold(self, tx: Transaction) -> Endpoint | None:
        """None if it was removed or moved, or another instance has it or has had it since we did."""
        try:
            endpoint = endpoints.get(tx, self._client.endpoint.id, lock=True)
        except Refusal:
            return None
        if endpoint.url != self._client.endpoint.url:
            return None
        may_take = self._lease_ends is None and is_free(self._services, endpoint, tx.now)
        return endpoint if may_take or endpoint.leased_by == self._name else None

    def _plan(self, tx: Transaction, endpoint: Endpoint, in_hand: set[int]) -> Round:
        times = (endpoint.quiet_until, endpoint.probe_at, outbox.next_due(tx, endpoint))
        again_at = min([tx.now + SECOND, *(at for at in times if at and at > tx.now)])
        if endpoint.disabled_at or tx.now < (endpoint.quiet_until or 0):
            return Round(endpoint, [], again_at)
        if pacing.is_down(endpoint):
            return Round(endpoint, outbox.probes(tx, endpoint, in_hand), again_at)
        giving_way = self._should_give_way(tx)
        wanted = AT_ONCE if giving_way else BATCH
        jobs = outbox.due(tx, endpoint, wanted, in_hand) if len(self._ready) <= wanted // 2 else []
        return Round(endpoint, jobs, again_at, giving_way)

    def _should_give_way(self, tx: Transaction) -> bool:
        if stats.closing_lag(tx) <= CLOSING_IS_BEHIND:
            return False
        if not 0 <= tx.now - self._gave_way_at <= GIVE_WAY_EVERY:
            self._gave_way_at = tx.now
        return tx.now - self._gave_way_at < GIVE_WAY_FOR

    def _start(self, round: Round, recorded: Sequence[DeliveryResult]) -> None:
        self._client.endpoint = round.endpoint
        del self._outcomes[: len(recorded)]
        self._in_hand -= {job.id for job, _ in recorded}
        if recorded:
            self._services.broadcast.send(DELIVERIES_CHANGED)
        if any(pacing.asks_to_stop(result) for _, result in self._outcomes):
            return  # it asked while this round was being planned
        self._ready += round.jobs
        self._in_hand |= {job.id for job in round.jobs}
        for _ in range(min(self._posters.free_count(), len(self._ready))):
            self._posters.spawn(self._send_all)

    def _send_all(self) -> None:
        while self._ready and time.monotonic() < (self._lease_ends or 0):
            job = self._ready.popleft()
            result = self._client.post(job.event)
            if result.error:
                warn_sparingly(log, f"A webhook to {self._client.endpoint.label} failed: {result.error}")
            self._outcomes.append((job, result))
            self.wake.set()
            self._failed_in_a_row = self._failed_in_a_row + 1 if result.error else 0
            if pacing.asks_to_stop(result) or self._failed_in_a_row == pacing.FAILURES_UNTIL_DOWN:
                self._failed_in_a_row = 0
                self._put_back()

    def _put_back(self) -> None:
        self._in_hand -= {job.id for job in self._ready}
        self._ready.clear()

    def _hand_over(self, tx: Transaction) -> None:
        if endpoint := self._hold(tx):
            outbox.record(tx, endpoint, self._outcomes)
            endpoint.leased_by = endpoint.leased_until = None
            endpoints.save(tx, endpoint, *_PROGRESS)
