"""The way to Redis, whatever its topology: which servers there are, and which one a key goes to.

redis-py's Sentinel and Cluster clients look for a new primary inside the caller's call. Here one greenlet
does all the looking, and callers are refused at once in the meantime.
"""

import itertools
import logging
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gevent
from gevent.event import Event
from redis.crc import key_slot
from redis.exceptions import AskError, MovedError, ReadOnlyError

from webapp.redis.address import Address, Server, Topology, parse_address
from webapp.redis.node import TIMEOUT_SECONDS, Command, Node, Unavailable, accepted
from webapp.redis.outage import keep_running
from webapp.redis.topology import Shard, ask_cluster, ask_sentinels

log = logging.getLogger(__name__)

SURVEY_SECONDS = 2.0
RETRY_SECONDS = 0.25


class Link:
    def __init__(self, url: str | None, prefix: str = "orderwatch") -> None:
        if not re.fullmatch(r"[^{}\s]+", prefix):
            raise ValueError("the Redis key prefix must not be empty, or hold spaces or braces")
        self.prefix = prefix
        self.address = parse_address(url) if url else None
        self.db = self.address.db if self.address else 0
        self.failure: str | None = None if url else "no Redis is configured"  # why no primary is known
        self.followers: list[Callable[[], None]] = []  # called when the servers or their roles change
        self._clustered = bool(self.address and self.address.topology is Topology.CLUSTER)
        self._nodes: dict[Server, Node] = {}
        self._sentinels: list[Node] = []
        self._shards: list[Shard] = []
        self._first_slots: list[int] = []
        self._surveyor: gevent.Greenlet[..., None] | None = None
        self._surveyed = Event()
        self._trouble = Event()
        self._closed = False

    def open(self) -> None:
        """Start looking for the servers, without waiting."""
        if self.address and self._surveyor is None and not self._closed:
            self._surveyor = gevent.spawn(keep_running, partial(self._keep_surveying, self.address))

    def close(self) -> None:
        self._closed = True
        if self._surveyor is not None:
            self._surveyor.kill()
        self._shards = []
        for node in (*self._nodes.values(), *self._sentinels):
            node.close()

    def locate(self, within: float) -> None:
        """Wait for the first look at the servers. Only the first callers ever wait."""
        self.open()
        if self._surveyor is not None and not self._surveyed.wait(within):
            self._surveyed.set()

    def primaries(self) -> list[Node]:
        return [
            self._nodes[server_address]
            for server_address in dict.fromkeys(shard.primary for shard in self._shards)
        ]

    def nodes(self) -> list[Node]:
        replicas = sorted({replica for shard in self._shards for replica in shard.replicas})
        return list(dict.fromkeys([*self.primaries(), *(self._nodes[replica] for replica in replicas)]))

    @property
    def reachable(self) -> bool:
        return bool(self._shards) and not any(node.failure for node in self.primaries())

    def key(self, *parts: str) -> bytes:
        return ":".join((self.prefix, *parts)).encode()

    def key_on(self, node: Node, *parts: str) -> bytes:
        """The first key under that name which this primary holds."""
        if node not in self.primaries():
            raise Unavailable(f"{node.server_address} is not a primary")
        candidates = (self.key(*parts, str(count)) for count in itertools.count())
        return next(key for key in candidates if self.node_for(key) is node)

    def slot(self, key: bytes) -> int:
        """Keys of the same slot may share a command."""
        return key_slot(key) if self._clustered else 0

    def node_for(self, key: bytes) -> Node:
        if not self._shards:
            self.locate(TIMEOUT_SECONDS / 2)
            if not self._shards:
                raise Unavailable(self.failure or "Redis has not been found yet")
        return self._nodes[self._shards[bisect_right(self._first_slots, self.slot(key)) - 1].primary]

    def run(self, key: bytes, *commands: Command) -> list[Any]:
        """Send commands, all about this key, in one round trip. Raises Unavailable."""
        return self._run_on(self.node_for(key), commands)

    def scatter(self, commands: dict[Node, list[Command]]) -> None:
        """Send each node its commands, all at once. If one fails, the others still get theirs."""
        failures = [gevent.spawn(self._failure_of, *share) for share in commands.items()]
        for failure in [sending.get() for sending in failures]:
            if failure:
                raise failure

    def _failure_of(self, node: Node, commands: Sequence[Command]) -> Unavailable | None:
        try:
            self._run_on(node, commands)
        except Unavailable as error:
            return error
        return None

    def _run_on(self, node: Node, commands: Sequence[Command]) -> list[Any]:
        replies = node.run(*commands)
        redirected: dict[Server, list[int]] = defaultdict(list)
        for index, reply in enumerate(replies):
            if isinstance(reply, (MovedError, ReadOnlyError)):
                self._trouble.set()
            if isinstance(reply, AskError) and self._clustered:  # MovedError is one too
                redirected[Server(reply.host or node.server_address.host, reply.port)].append(index)
        for server_address, indexes in redirected.items():
            again = [command for index in indexes for command in (("ASKING",), commands[index])]
            for index, reply in zip(indexes, self._node(server_address).run(*again)[1::2], strict=True):
                replies[index] = reply
        return accepted(replies)

    def _node(self, server_address: Server) -> Node:
        assert self.address
        if server_address not in self._nodes:
            login, tls = self.address.login, self.address.tls
            self._nodes[server_address] = Node(server_address, self.db, login, tls, self._trouble.set)
        return self._nodes[server_address]

    def _keep_surveying(self, address: Address) -> None:
        if address.topology is Topology.SENTINEL:
            self._sentinels = [
                Node(server_address, 0, address.sentinel_login, address.tls, self._trouble.set)
                for server_address in address.servers
            ]
        while True:
            self._trouble.clear()
            self._survey(address)
            self._surveyed.set()
            down = [node for node in (*self._nodes.values(), *self._sentinels) if node.failure]
            gevent.joinall([gevent.spawn(node.probe) for node in down])
            gevent.sleep(RETRY_SECONDS)
            if self.reachable:
                self._trouble.wait(None if address.topology is Topology.STANDALONE else SURVEY_SECONDS)

    def _survey(self, address: Address) -> None:
        try:
            shards = self._ask(address)
        except Unavailable as error:
            if not self.failure:
                log.warning("Redis cannot be located: %s", error)
            self.failure = str(error)
            return
        self.failure = None
        if shards != self._shards:
            self._adopt(shards, address)

    def _ask(self, address: Address) -> list[Shard]:
        if address.topology is Topology.SENTINEL:
            return ask_sentinels(self._sentinels, address.service)
        if address.topology is Topology.CLUSTER:
            return ask_cluster(list({*self.nodes(), *map(self._node, address.servers)}))
        return [Shard(0, address.servers[0])]

    def _adopt(self, shards: list[Shard], address: Address) -> None:
        members = {server_address for shard in shards for server_address in (shard.primary, *shard.replicas)}
        for server_address in members:
            self._node(server_address)
        self._shards, self._first_slots = shards, [shard.first_slot for shard in shards]
        for server_address in self._nodes.keys() - members - set(address.servers):
            self._nodes.pop(server_address).close()
        for follower in self.followers:
            follower()
