"""Starts a sender for each webhook endpoint that has work and that no instance is serving."""

from contextlib import suppress

from gevent.event import Event
from gevent.pool import Group

from webapp.clock import SECOND
from webapp.runtime.services import CHANGED, WEBHOOKS_CHANGED, Services
from webapp.store.database import DatabaseUnavailable
from webapp.webhooks import outbox
from webapp.webhooks.client import WebhookClient
from webapp.webhooks.endpoints import Endpoint
from webapp.workers.loop import repeat
from webapp.workers.sender import Sender, is_free

LOOK_EVERY = SECOND  # the command line broadcasts nothing
SHORTEST_REST_SECONDS = 0.1
FINISH_SECONDS = 0.8


class Dispatcher:
    def __init__(self, services: Services, stopping: Event) -> None:
        self._services = services
        self._stopping = stopping
        self._wake = Event()
        self._clients: dict[int, WebhookClient] = {}  # kept, since loading TLS certificates is slow
        self._senders: dict[int, Sender] = {}
        self._greenlets = Group()

    def run(self) -> None:
        self._services.broadcast.listen(CHANGED, self._hear_of_events)
        self._services.broadcast.listen(WEBHOOKS_CHANGED, self._hear_of_events)
        self._services.broadcast.listen(WEBHOOKS_CHANGED, self._wake.set)
        self._stopping.rawlink(lambda _: self._wake.set())
        try:
            repeat("Dispatching webhooks", self._step, self._stopping)
            for sender in self._senders.values():
                sender.done.set()
                sender.wake.set()
            self._greenlets.join()
        finally:
            self._greenlets.kill(block=False)

    def _hear_of_events(self) -> None:
        for sender in self._senders.values():
            sender.wake.set()
        if len(self._senders) < len(self._clients):
            self._wake.set()

    def _step(self) -> None:
        self._wake.clear()
        with self._services.database.read() as tx:
            survey = outbox.survey(tx)
        self._clients = {each.id: self._client_for(each) for each, _ in survey}
        now = self._services.now()
        again_at = now + LOOK_EVERY
        for endpoint, work_at in survey:
            if work_at is None or endpoint.id in self._senders or not is_free(self._services, endpoint, now):
                continue
            if work_at > now:
                again_at = min(again_at, work_at)
            else:
                self._senders[endpoint.id] = Sender(self._services, self._clients[endpoint.id])
                self._greenlets.spawn(self._serve, endpoint.id)
        if not self._stopping.wait(SHORTEST_REST_SECONDS):
            self._wake.wait(min(max(again_at - self._services.now(), 0), LOOK_EVERY) / SECOND)

    def _client_for(self, endpoint: Endpoint) -> WebhookClient:
        kept = self._clients.get(endpoint.id)
        return kept if kept and kept.endpoint.url == endpoint.url else WebhookClient(endpoint)

    def _serve(self, endpoint_id: int) -> None:
        sender = self._senders[endpoint_id]
        try:
            repeat(f"Delivering to webhook endpoint {endpoint_id}", sender.step, sender.done)
            with suppress(DatabaseUnavailable):  # the lease runs out, and what is unrecorded is sent again
                sender.finish(FINISH_SECONDS)
        finally:
            del self._senders[endpoint_id]
            self._wake.set()
