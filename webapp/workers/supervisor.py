"""Starts and stops an instance's background greenlets."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from gevent.event import Event
from gevent.pool import Group

from webapp.actions import clock_repair, rules
from webapp.actions.unmatched_money import attend_to_unmatched
from webapp.actions.webhooks import prune_log
from webapp.bulk.starting import prune_previews
from webapp.calls import leases
from webapp.calls.queue import CallQueue
from webapp.calls.to_providers import ProviderCalls
from webapp.calls.to_shop import ShopCalls
from webapp.erasure import retention
from webapp.orders import tallies
from webapp.orders.timers import Timer, Trigger
from webapp.runtime.accounts import missing_account
from webapp.runtime.services import Services
from webapp.statements.loading import discard_unfinished
from webapp.store.database import DatabaseUnavailable
from webapp.workers import alerter, going_live, outages
from webapp.workers.bulk_runner import BulkRunner
from webapp.workers.calls import CallRecorder, CallStarter
from webapp.workers.closer import settle_when_woken
from webapp.workers.dispatcher import Dispatcher
from webapp.workers.follower import Follower
from webapp.workers.indexer import index_older_orders
from webapp.workers.loop import repeat
from webapp.workers.pool import CallPool
from webapp.workers.reporter import count_for_reports
from webapp.workers.shortcut import Shortcut
from webapp.workers.statements import FETCH_EVERY_SECONDS, StatementWorker
from webapp.workers.sweep import SWEEP_EVERY_SECONDS, sweep

DRAIN_SECONDS = 1.5


class Workers:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.stopping = Event()
        self._greenlets = Group()
        self._calling: dict[str, CallPool[Any, Any]] = {}
        self._pools: list[CallPool[Any, Any]] = []  # those that the shortcut may use

    def start(self) -> None:
        services, write = self.services, self.services.database.write
        if services.private_redis:
            services.private_redis.start()
            self.repeat("The private Redis", services.private_redis.start, 3)
        services.broadcast.start()
        services.alarms.start()
        for timer in list(Timer) * services.batches_at_once:
            settle = partial(settle_when_woken, Shortcut(services, self._pools), timer, self.stopping)
            self.repeat(f"The {timer} timer", settle)
        for account in services.accounts.values():
            self._call(account.name, ProviderCalls(services, account))
            statements = StatementWorker(services, account, self.stopping)
            self.repeat(f"Fetching statements of {account.name}", statements.fetch, FETCH_EVERY_SECONDS)
            self.repeat(f"Checking statements of {account.name}", statements.check)
        self._call("the shop", ShopCalls(services))
        self.repeat("The search for missing accounts", self._call_missing_accounts, 30)
        self._greenlets.spawn(Dispatcher(services, self.stopping).run)
        for url in services.settings.alert_urls if services.may_call_out else ():
            self.repeat("Alerting", alerter.Alerter(services, url).step, alerter.LOOK_EVERY_SECONDS)
        self.repeat("Going live", going_live.GoingLive(services).step, going_live.LOOK_EVERY_SECONDS)
        if services.settings.shop.query:
            self._greenlets.spawn(Follower(services, self.stopping).run)
        self.repeat("The sweep", partial(sweep, services), SWEEP_EVERY_SECONDS)
        self.repeat("Housekeeping", self._keep_house, 2)
        self.repeat("Repairing times", partial(clock_repair.repair, services), 2)
        self.repeat("The rules", partial(rules.attend_to_late_money, services), rules.LOOK_EVERY_SECONDS)
        self.repeat("Listing outages", partial(outages.list_outages, services), outages.LOOK_EVERY_SECONDS)
        self.repeat("Bulk jobs", BulkRunner(services, self.stopping).step)
        self.repeat("Indexing older orders", partial(index_older_orders, services, self.stopping))
        self.repeat("Counting for reports", partial(count_for_reports, services, self.stopping))
        self.repeat("Pruning previews", partial(prune_previews, services), 3600)
        self.repeat("Pruning webhook deliveries", partial(prune_log, services), 600)
        if rest := retention.seconds_between_rounds(services.settings):
            self.repeat(
                "Removing old data", partial(retention.remove_what_is_old, services, self.stopping), rest
            )
        self.repeat("Pruning unfinished statements", partial(discard_unfinished, services), 3600)
        self.repeat("Pruning counts", partial(write, tallies.prune), 3600)

    def repeat(self, name: str, step: Callable[[], object], every_seconds: float = 0) -> None:
        self._greenlets.spawn(repeat, name, step, self.stopping, every_seconds)

    def stop(self) -> None:
        services = self.services
        self.stopping.set()
        self._pools.clear()
        for wakeup in services.wakeups.values():
            wakeup.wake(Trigger.SWEEP)
        for pool in self._calling.values():
            pool.finished.set()
            pool.callee.work_arrived.set()
        self._greenlets.join(DRAIN_SECONDS)
        self._greenlets.kill(timeout=0.5)
        services.alarms.stop()
        services.broadcast.stop()
        services.link.close()
        if services.private_redis:
            services.private_redis.stop()

    def _keep_house(self) -> None:
        if self.services.pending_work.counts_to_fold:
            self.services.database.write(tallies.fold)
        if self.services.pending_work.money_to_match:
            attend_to_unmatched(self.services)

    def _call(self, name: str, queue: CallQueue[Any, Any]) -> None:
        pool = self._calling[name] = CallPool(queue)
        self._pools.append(pool)
        recorders = [
            CallRecorder(pool, Shortcut(self.services, self._pools))
            for _ in range(self.services.batches_at_once)
        ]
        self.repeat(f"Calling {name}", CallStarter(pool).step)
        for recorder in recorders:
            self._greenlets.spawn(self._keep_recording, name, recorder)

    def _keep_recording(self, name: str, recorder: CallRecorder[Any, Any]) -> None:
        repeat(f"Recording calls to {name}", recorder.step, self.stopping)
        with suppress(DatabaseUnavailable):  # the leases run out, and the calls are made again
            recorder.finish(DRAIN_SECONDS - 0.5)

    def _call_missing_accounts(self) -> None:
        with self.services.database.read() as tx:
            names = leases.accounts_with_work(tx)
        for name in names - self._calling.keys():
            self._call(name, ProviderCalls(self.services, missing_account(name)))
