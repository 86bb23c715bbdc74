"""What the console, /metrics and `orderwatch doctor` are told about Redis."""

from dataclasses import dataclass
from enum import StrEnum


class Problem(StrEnum):
    UNREACHABLE = "unreachable"
    NOT_SUBSCRIBED = "not_subscribed"
    REFUSED = "refused"
    NO_EVENTS = "no_events"


REMEDIES = {
    Problem.UNREACHABLE: "Check that the server runs, and the address, password and certificates in its URL.",
    Problem.NOT_SUBSCRIBED: "Check the network, and that the user may subscribe to __keyevent@*__:expired.",
    Problem.REFUSED: "Check the ACL and free memory, and that a redis:// URL names no replica or cluster.",
    Problem.NO_EVENTS: "Add E and x to notify-keyspace-events in the server's configuration.",
}


@dataclass(frozen=True)
class NodeHealth:
    address: str
    primary: bool
    reachable: bool
    events_arrive: bool | None = None  # None: not tried yet, or a replica, which announces nothing
    eviction_policy: str | None = None  # None: the server does not say
    problem: Problem | None = None
    detail: str = ""  # the cause and its remedy, in English


@dataclass(frozen=True)
class Health:
    configured: bool
    reachable: bool  # every primary answers
    nodes: tuple[NodeHealth, ...] = ()
    problem: Problem | None = None  # that of the first primary which has one
    detail: str = ""

    @property
    def events_arrive(self) -> bool:
        return self.reachable and all(node.events_arrive for node in self.nodes if node.primary)


def explained(problem: Problem, cause: str) -> str:
    return f"{cause.rstrip('.')}. {REMEDIES[problem]}"
