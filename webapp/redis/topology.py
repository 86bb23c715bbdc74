"""Asking the sentinels, or the cluster itself, which servers there are and which keys each one holds."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import gevent
from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS

from webapp.redis.address import Server
from webapp.redis.node import Node, Unavailable, accepted


class Shard(NamedTuple):
    first_slot: int
    primary: Server
    replicas: frozenset[Server] = frozenset()


def ask_sentinels(sentinels: Sequence[Node], service: str) -> list[Shard]:
    asked = [gevent.spawn(_ask_sentinel, sentinel, service) for sentinel in sentinels]
    answers = [question.get() for question in asked]
    if views := [answer for answer in answers if not isinstance(answer, Unavailable)]:
        # A sentinel that missed a failover still names the old primary, under an older epoch.
        return [max(views, key=lambda view: view[0])[1]]
    raise Unavailable(f"no sentinel names the primary: {answers[0]}")


def _ask_sentinel(sentinel: Node, service: str) -> tuple[int, Shard] | Unavailable:
    questions = [("SENTINEL", about, service) for about in ("MASTER", "GET-MASTER-ADDR-BY-NAME", "REPLICAS")]
    try:
        state, (host, port), replicas = accepted(sentinel.run(*questions))
    except Unavailable as error:
        return error
    primary = Server(host.decode(), int(port))
    # Midway through a failover, `state` still describes the old primary.
    members = [dict(zip(fields[::2], fields[1::2], strict=True)) for fields in (state, *replicas)]
    others = frozenset(Server(member[b"ip"].decode(), int(member[b"port"])) for member in members)
    return int(members[0][b"config-epoch"]), Shard(0, primary, others - {primary})


def ask_cluster(nodes: Sequence[Node]) -> list[Shard]:
    cause = "some slots belong to no node"
    # In random order, so that one node which is cut off from the rest cannot mislead us for long.
    for node in random.sample(nodes, len(nodes)):
        try:
            [ranges] = accepted(node.run(("CLUSTER", "SLOTS")))
        except Unavailable as error:
            cause = str(error)
            continue
        if sum(last - first + 1 for first, last, *_ in ranges) == SLOTS:
            return sorted(_shard(first, servers, node) for first, _, *servers in ranges)
    raise Unavailable(f"no node describes the cluster: {cause}")


def _shard(first_slot: int, servers: list[tuple[bytes | None, int]], asked: Node) -> Shard:
    # A node that does not know its own address leaves it out.
    primary, *replicas = (
        Server((server[0] or b"").decode() or asked.server_address.host, server[1]) for server in servers
    )
    return Shard(first_slot, primary, frozenset(replicas))
