"""Takes turns among the bulk jobs that no other instance holds, so that a slow one delays no other."""

import time

import gevent
from gevent.event import Event

from webapp.bulk import jobs, steps, waiting
from webapp.bulk.starting import BULK_STARTED
from webapp.runtime.services import Services
from webapp.runtime.turns import let_others_run

IDLE_SECONDS = 2.0  # finds the job of an instance that died, or one whose broadcast was lost


class BulkRunner:
    def __init__(self, services: Services, stopping: Event) -> None:
        self._services = services
        self._stopping = stopping
        self._started = Event()
        self._rest_until: dict[int, float] = {}
        self._settle_at = 0.0
        services.broadcast.listen(BULK_STARTED, self._started.set)

    def step(self) -> None:
        self._started.clear()
        jobs = self._available()
        self._rest_until = {job.id: self._rest_until.get(job.id, 0) for job in jobs}
        for job in jobs:
            if self._rest_until[job.id] <= time.monotonic():
                rest_seconds = steps.advance(self._services, job)
                self._rest_until[job.id] = time.monotonic() + rest_seconds
                let_others_run()
        if self._settle_at <= time.monotonic():
            while waiting.settle_some(self._services) and not self._stopping.is_set():
                let_others_run()
            self._settle_at = time.monotonic() + IDLE_SECONDS / 2
        now = time.monotonic()
        if (wake_at := min(self._rest_until.values(), default=now + IDLE_SECONDS)) > now:
            gevent.wait([self._started, self._stopping], wake_at - now, count=1)

    def _available(self) -> list[jobs.Job]:
        with self._services.database.read() as tx:
            me = self._services.instance_id
            return [job for job in jobs.running(tx) if job.runner == me or (job.leased_until or 0) <= tx.now]
