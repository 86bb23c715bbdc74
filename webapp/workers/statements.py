"""Fetches one account's statements, and checks them."""

import gevent
from gevent.event import Event

from webapp.runtime.accounts import Account
from webapp.runtime.services import Services
from webapp.statements.asking import Asker
from webapp.statements.checking import Checker
from webapp.statements.fetching import Fetcher
from webapp.statements.model import STATEMENTS_CHANGED

FETCH_EVERY_SECONDS = 30.0
IDLE_SECONDS = 5.0  # finds retries, the work of an instance that died, and what a lost broadcast was for


class StatementWorker:
    def __init__(self, services: Services, account: Account, stopping: Event) -> None:
        asker = Asker(services, account)
        self.fetch = Fetcher(services, account, asker).fetch_missing
        self._checker = Checker(services, account, asker)
        self._stopping = stopping
        self._arrived = Event()
        services.broadcast.listen(STATEMENTS_CHANGED, self._arrived.set)

    def check(self) -> None:
        gevent.wait([self._arrived, self._stopping], IDLE_SECONDS, count=1)
        self._arrived.clear()
        if not self._stopping.is_set():
            self._checker.check()
