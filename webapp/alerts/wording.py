"""What alerts say."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webapp.alerts.channels import Message
from webapp.clock import SECOND, Duration
from webapp.webhooks.endpoints import Endpoint

# What some chat service reads as a mention, markup or a link.
_ACTIVE = re.compile(r"[@<>\[\]{}*_~`|\\&!]|#(?!\d)|[.:](?=\S)")
_FULL_WIDTH = 0xFEE0


class Trouble(NamedTuple):
    """Announced once when it begins, and once when it is over."""

    key: str
    title: str
    body: str
    all_clear: str


def inert(text: str) -> str:
    """With full-width twins for the active characters, since no one escape suits every service."""
    return _ACTIVE.sub(lambda found: chr(ord(found[0]) + _FULL_WIDTH), " ".join(text.split()))


def provider_key(account: str) -> str:
    return f"provider:{account}"


def provider_down(account: str, error: str) -> Trouble:
    return Trouble(
        provider_key(account),
        f"Payment provider {account} is down",
        f"Its orders stay open until it answers. Last error: {inert(error)}",
        f"Payment provider {account} is back",
    )


def closing_behind(lag: Duration) -> Trouble:
    body = f"The most overdue order has waited {lag // SECOND} s to be closed."
    return Trouble("closing", "Closing is falling behind", body, "Closing is no longer behind")


def endpoint_failing(endpoint: Endpoint) -> Trouble:
    name = f"Webhook endpoint {endpoint.id}"
    return Trouble(
        f"endpoint:{endpoint.id}",
        f"{name} is {'disabled' if endpoint.disabled_at else 'failing'}",
        f"Events for {endpoint.origin} are being kept. Last error: {inert(endpoint.last_error or '')}",
        f"{name} is no longer failing",
    )


def digest(counts: Mapping[str, int], numbers: Sequence[str]) -> Message:
    total = sum(counts.values())
    lines = [f"{reason.replace('_', ' ')}: {count}" for reason, count in sorted(counts.items())]
    if numbers:
        lines.append(f"Orders: {', '.join(map(inert, numbers))}{', …' if total > len(numbers) else ''}")
    title = "1 case opened" if total == 1 else f"{total} cases opened"
    return Message(title, "\n".join([*lines, "See the Stuck page."]))
