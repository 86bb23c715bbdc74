"""A provider account as a running instance has it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from gevent.event import Event

from webapp.actions.breaker import Breaker
from webapp.actions.shared_commit import SharedCommit
from webapp.clock import DAY, HOUR, Instant, seconds
from webapp.orders.attempts import NewAttempt, Terms
from webapp.orders.model import Actor, Refusal
from webapp.providers.accounts import AccountSettings, connect
from webapp.providers.protocol import Answer, BadCallback, NoAnswer, Provider, RefundNotice, Reply
from webapp.timers.allowance import Allowance
from webapp.timers.link import Link


@dataclass(kw_only=True)
class Callee:
    """Whoever we call, a provider account or the shop, and what paces those calls."""

    allowance: Allowance
    rate: float
    pool: int
    breaker: Breaker = field(default_factory=Breaker)
    work_arrived: Event = field(default_factory=Event)


@dataclass
class Account(Callee):
    terms: Terms
    provider: Provider
    proven: bool = False  # these credentials have found an attempt
    callbacks: SharedCommit[Answer | RefundNotice, None] = field(default_factory=SharedCommit)

    @property
    def name(self) -> str:
        return self.terms.name

    @property
    def actor(self) -> Actor:
        return Actor(f"provider:{self.name}")

    def new_attempt(self, reference: str, expires_at: Instant | None = None) -> NewAttempt:
        if fault := self.provider.reference_fault(reference):
            raise Refusal("bad_reference", f"reference: {fault}")
        return NewAttempt(self.terms, reference, expires_at)


def open_account(name: str, settings: AccountSettings, link: Link, instances: Callable[[], int]) -> Account:
    provider = connect(settings)
    gaps = [seconds(gap) for gap in settings.check_after_seconds]
    terms = Terms(name, gaps, provider.longest_life, settings.shared)
    allowance = Allowance(link, name, settings.rate, instances)
    return Account(terms, provider, allowance=allowance, rate=settings.rate, pool=settings.pool)


def missing_account(name: str) -> Account:
    """For attempts whose account has left the settings: their orders must show as stuck, not wait unseen."""
    allowance = Allowance(Link(None), name, 200, lambda: 1)
    return Account(Terms(name, [HOUR], DAY), _Missing(name), allowance=allowance, rate=200, pool=50)


@dataclass
class _Missing:
    identity: str
    longest_life = DAY

    def _fail(self, *_: object) -> NoReturn:
        raise NoAnswer(f"The account {self.identity} is no longer in the settings.")

    reference_fault = query = close = refund = _fail

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> NoReturn:
        raise BadCallback("no such account")

    def callback_reply(self, refusal: BadCallback | None) -> Reply:
        return Reply(404)
