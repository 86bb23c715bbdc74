"""A provider account as a running instance has it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NoReturn, TypeVar

from gevent.event import Event

from webapp.clock import DAY, HOUR, Instant, seconds
from webapp.orders.model import Actor
from webapp.payments.attempts import AccountPolicy, NewAttempt
from webapp.providers.accounts import AccountSettings, connect
from webapp.providers.protocol import BadCallback, NoAnswer, Provider, Reply
from webapp.providers.settings import LARGEST_POOL
from webapp.redis.link import Link
from webapp.redis.rate_limit import RateLimit
from webapp.refusals import Refusal
from webapp.runtime.breaker import Breaker

T = TypeVar("T")


@dataclass(kw_only=True)
class Callee:
    """Whoever we call, a provider account or the shop, and what paces those calls."""

    rate_limit: RateLimit
    rate: float
    pool: int
    breaker: Breaker = field(default_factory=Breaker)
    work_arrived: Event = field(default_factory=Event)
    seconds_a_call: float = 0  # lately, at this instance

    def note_call(self, seconds: float) -> None:
        self.seconds_a_call += (seconds - self.seconds_a_call) * (0.05 if self.seconds_a_call else 1)


@dataclass
class Account(Callee):
    policy: AccountPolicy
    provider: Provider
    proven: bool = False  # these credentials have found an attempt, or verified a callback

    @property
    def name(self) -> str:
        return self.policy.name

    @property
    def identity(self) -> str:
        return f"{self.name}:{self.provider.identity}"

    @property
    def actor(self) -> Actor:
        return Actor(f"provider:{self.name}")

    def new_attempt(self, reference: str, expires_at: Instant | None = None) -> NewAttempt:
        if fault := self.provider.reference_fault(reference):
            raise Refusal("bad_reference", f"reference: {fault}")
        return NewAttempt(self.policy, reference, expires_at)


def open_account(
    name: str,
    settings: AccountSettings,
    link: Link,
    instances: Callable[[], int],
    most_calls: int = LARGEST_POOL,
) -> Account:
    provider = connect(settings)
    gaps = [seconds(gap) for gap in settings.check_after_seconds]
    policy = AccountPolicy(name, gaps, provider.longest_life, settings.shared)
    rate_limit = RateLimit(link, name, settings.rate, instances)
    pool = settings.calls_at_once(most_calls)
    return Account(policy, provider, rate_limit=rate_limit, rate=settings.rate, pool=pool)


def find_account(accounts: Mapping[str, T], name: str) -> T:
    if account := accounts.get(name.strip().lower()):
        return account
    known = ", ".join(accounts) or "none"
    raise Refusal("unknown_provider", f"provider: no account is named {name}. Configured: {known}.")


def missing_account(name: str) -> Account:
    """For attempts whose account has left the settings: their orders must show as stuck, not wait unseen."""
    rate_limit = RateLimit(Link(None), name, 200, lambda: 1)
    return Account(AccountPolicy(name, [HOUR], DAY), _Missing(name), rate_limit=rate_limit, rate=200, pool=50)


@dataclass
class _Missing:
    identity: str
    longest_life = DAY
    refund_gap = 0

    def _fail(self, *_: object) -> NoReturn:
        raise NoAnswer(f"The account {self.identity} is no longer in the settings.")

    reference_fault = query = close = refund = _fail

    def closes_safely(self, reference: str) -> bool:
        return False

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> NoReturn:
        raise BadCallback("no such account")

    def callback_reply(self, refusal: BadCallback | None) -> Reply:
        return Reply(404)
