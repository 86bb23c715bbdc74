"""Redis: whether each node answers, announces expired keys, and keeps the keys that it is given."""

from collections.abc import Iterator
from contextlib import closing

from webapp.doctor.findings import Finding, fault, note, ok
from webapp.redis.link import Link
from webapp.redis.private import PrivateRedis
from webapp.settings import Settings
from webapp.timers.expiry import diagnose
from webapp.timers.health import REMEDIES, NodeHealth, Problem


def examine(settings: Settings) -> Iterator[Finding]:
    if settings.redis_url:
        yield from _examine(settings.redis_url, settings.redis_prefix)
        return
    with PrivateRedis(settings.data_dir) as private:  # the running server's, or else one of our own
        if private.url:
            yield from _examine(private.url, settings.redis_prefix)
        else:
            remedy = "Install redis-server or orderwatch[embedded], or set ORDERWATCH_REDIS_URL."
            yield fault("There is no Redis, so orders close up to a second late", remedy)


def _examine(url: str, prefix: str) -> Iterator[Finding]:
    with closing(Link(url, prefix)) as link:
        health = diagnose(link)
    if health.problem and not health.nodes:
        yield _fault("Redis", health.problem, health.detail)
    for node in health.nodes:
        yield from _examine_node(node)


def _examine_node(node: NodeHealth) -> Iterator[Finding]:
    name = f"Redis {node.address}"
    if node.problem:
        yield _fault(name, node.problem, node.detail)
    elif not node.primary:
        yield ok(f"{name}: this replica answers")
    elif node.events_arrive:
        yield ok(f"{name}: expiry events arrive")
    else:
        yield fault(
            f"{name}: the test of expiry events did not finish", "Check the server's load; try again."
        )
    if node.eviction_policy == "noeviction":
        yield ok(f"{name}: the eviction policy is noeviction")
    elif node.eviction_policy:
        text = (
            f"{name}: the eviction policy is {node.eviction_policy}, and an evicted timer announces nothing"
        )
        yield fault(text, "Set maxmemory-policy to noeviction.")
    elif node.reachable:
        yield note(f"{name} does not tell its eviction policy, which should be noeviction")


def _fault(name: str, problem: Problem, detail: str) -> Finding:
    remedy = REMEDIES[problem]
    return fault(f"{name}: {detail.removesuffix(remedy).strip()}", remedy)
