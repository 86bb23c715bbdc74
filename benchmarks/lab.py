"""What a scenario is handed: sizes, seeded randomness, things to measure, and a place for its figures."""

import random
from contextlib import ExitStack, contextmanager

from benchmarks import stores
from benchmarks.databases import DATABASES, PostgresShelf, SqliteShelf
from benchmarks.peer import PEERS, open_peer
from benchmarks.shop import open_shop


class Lab:
    def __init__(self, report, seed, scale):
        self.report, self.seed, self.scale = report, seed, scale
        self.scenario = self.subject = self.random = None  # the subject is one of our databases, or a peer
        self._cache = stores.claim_cache()
        self._shelves = {}
        self._shared = {}
        self._shared_exits = ExitStack()

    def begin(self, scenario, subject):
        self.scenario, self.subject = scenario, subject
        self.random = random.Random(f"{self.seed}/{scenario}")

    def count(self, full_size, least=1):
        return max(round(full_size * self.scale), least)

    def seconds(self, full_length):
        return max(full_length * min(self.scale, 1), 1.5)

    @property
    def is_ours(self):
        return self.subject in DATABASES

    def record(self, measure, value, unit, **target):
        """Targets (`under`, `at_least`) are ours to meet, not the peers'."""
        target = target if self.is_ours else {}
        self.report.add(self.scenario, self.subject, measure, value, unit, **target)

    def prepare(self, store):
        return stores.prepare(self._shelf(self.subject), store, self.scale)

    @contextmanager
    def shop(self, store="empty", **settings):
        """Orderwatch, serving a fresh copy of a store."""
        self.close_shared()
        name, key = self.prepare(store)
        with self._shelf(self.subject).copy(name) as url, open_shop(url, key, **settings) as shop:
            yield shop

    @contextmanager
    def released_store(self, store):
        """The URL of a fresh copy of a store as release 0.1.0 built it, and a key. Nothing serves it."""
        self.close_shared()
        name, key = stores.prepare(self._shelf(self.subject), store, self.scale, released=True)
        with self._shelf(self.subject).copy(name) as url:
            yield url, key

    def shared_shop(self, store):
        """The same, left running for the next scenario, since a large store is slow to copy and arm."""
        if (self.subject, store) not in self._shared:
            self._shared[self.subject, store] = self._shared_exits.enter_context(self.shop(store))
        return self._shared[self.subject, store]

    @contextmanager
    def contender(self, store="empty", arguments=()):
        """Orderwatch or a peer, with as many orders pending as that store has."""
        if self.is_ours:
            with self.shop(store) as shop:
                yield shop
            return
        self.close_shared()
        with self._shelf("postgresql").copy() as url, open_peer(PEERS[self.subject], url, *arguments) as peer:
            peer.add_pending(stores.size(store, self.scale), self.random)
            yield peer

    def close_shared(self):
        self._shared.clear()
        self._shared_exits.close()

    def close(self):
        self.close_shared()
        for shelf in self._shelves.values():
            shelf.close()

    def _shelf(self, database):
        if database not in self._shelves:
            kind = SqliteShelf if database == "sqlite" else PostgresShelf
            self._shelves[database] = kind(self._cache)
        return self._shelves[database]
