"""Three instances on PostgreSQL or one on SQLite, a gateway, and a client that fails over. On loopback."""

import itertools
import json
import time
from collections import Counter
from contextlib import ExitStack

import gevent
import urllib3
from gevent.lock import Semaphore

from tests.support.databases import Postgres
from tests.support.processes import Instance, run
from tests.support.shops import account_for, new_gateway
from tests.support.waiting import eventually

INSTANCES = {"postgresql": 3, "sqlite": 1}
GIVE_UP_SECONDS = 600


class Rig(ExitStack):
    def __init__(self, folder, redis, database):
        super().__init__()
        self.folder, self.redis, self.database = folder, redis, database
        self.endpoint = None  # the shop's, in a run that has one
        self.answers = Counter()
        self._turn = itertools.count()
        self._lines = Semaphore(32)
        self._http = urllib3.PoolManager(maxsize=32, retries=False, timeout=15)

    def start(self):
        self.gateway = new_gateway()
        self.callback(self.gateway.stop)
        account = account_for(self.gateway, rate=5000, check_after_seconds="20,60")
        self.settings = {
            "database_url": self._new_database(),
            "redis_url": self.redis.url,
            "shop__rate": 5000,
        }
        self.settings |= {f"providers__gw__{name}": value for name, value in account.items()}
        self.instances = self._new_instances()
        for instance in self.instances:
            instance.start(wait=False)
            self.callback(instance.kill)
        for instance in self.instances:
            eventually(instance.is_ready, within=GIVE_UP_SECONDS, every=0.2)
        self._keys = {role: self.instances[0].add_key(role) for role in ("admin", "shop")}

    def _new_instances(self):
        return [Instance(self.folder, **self.settings) for _ in range(INSTANCES[self.database])]

    def _new_database(self):
        if self.database == "sqlite":
            return f"sqlite:///{self.folder}/orderwatch.db"
        self.postgres = Postgres(durable=True)
        self.callback(self.postgres.remove)
        return self.postgres.new_database()

    def instance(self, which):
        return self.instances[which % len(self.instances)]

    def command(self, *arguments):
        return run(self.folder, *arguments, **self.settings)

    def call(self, method, path, body=None, role="admin"):
        headers = {"Authorization": f"Bearer {self._keys[role]}", "Content-Type": "application/json"}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        return self._insist(method, f"/api/v1{path}", lambda: (headers, data))

    def read(self, path):
        return self.call("GET", path).json()

    def notify(self, reference):
        """As a provider does: again and again, until the callback is acknowledged."""
        response = self._insist("POST", "/callbacks/gw", lambda: self.gateway.callback(reference))
        assert response.status // 100 == 2, response.data

    def _insist(self, method, path, compose):
        give_up = time.monotonic() + GIVE_UP_SECONDS
        while time.monotonic() < give_up:
            with self._lines:
                response = self._try(method, path, *compose())
            self.answers[response.status if response else "none"] += 1
            if response and response.status not in (500, 503):
                return response
            gevent.sleep(1 if response else 0.2)
        raise TimeoutError(f"no instance answered {method} {path}")

    def _try(self, method, path, headers, body):
        instance = self.instance(next(self._turn))
        try:
            return self._http.request(method, instance.url + path, headers=headers, body=body)
        except urllib3.exceptions.HTTPError:
            return None
