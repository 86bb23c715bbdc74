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


@dataclass
class Account:
    terms: Terms
    provider: Provider
    allowance: Allowance
    rate: float
    pool: int
    proven: bool = False  # these credentials have found an attempt
    breaker: Breaker = field(default_factory=Breaker)
    callbacks: SharedCommit[Answer | RefundNotice, None] = field(default_factory=SharedCommit)
    work_arrived: Event = field(default_factory=Event)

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
    return Account(
        terms, provider, Allowance(link, name, settings.rate, instances), settings.rate, settings.pool
    )


def missing_account(name: str) -> Account:
    """For attempts whose account has left the settings: their orders must show as stuck, not wait unseen."""
    return Account(
        Terms(name, [HOUR], DAY), _Missing(name), Allowance(Link(None), name, 200, lambda: 1), 200, 50
    )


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
