"""The event types that an endpoint can ask for. docs/webhooks.md describes each."""

import re
from collections.abc import Iterable, Sequence

from webapp.orders.model import Refusal

EVENT_TYPES = (
    "order.created",
    "order.amended",
    "order.extended",
    "order.requeried",
    "order.close_requested",
    "order.closing",
    "order.close_deferred",
    "order.closed",
    "order.paid",
    "order.confirmed",
    "order.reopened",
    "order.stuck",
    "order.unstuck",
    "order.accepted",
    "order.settled_elsewhere",
    "attempt.registered",
    "attempt.changed",
    "attempt.withdrawn",
    "payment.received",
    "payment.matched",
    "payment.withdrawn",
    "payment.unmatched",
    "payment.dismissed",
    "payment.settled_elsewhere",
    "payment.refund_requested",
    "payment.refunded",
    "payment.refund_failed",
    "case.assigned",
    "stock.counted",
    "closing.paused",
    "closing.resumed",
)


def _family(type: str) -> str:
    return f"{type.partition('.')[0]}.*"


def clean_filter(typed: Iterable[str]) -> list[str]:
    """Types, or families such as `order.*`. A misspelt one would silently match nothing."""
    wanted = {name for text in typed for name in re.findall(r"[^\s,，、]+", text.lower())}
    if unknown := sorted(wanted - {"*", *EVENT_TYPES, *map(_family, EVENT_TYPES)}):
        message = f"event: there is no type {unknown[0]}. The types: {', '.join(EVENT_TYPES)}."
        raise Refusal("unknown_event_type", message, type=unknown[0])
    return [] if "*" in wanted else sorted(wanted)


def passes(type: str, wanted: Sequence[str]) -> bool:
    return not wanted or type in wanted or _family(type) in wanted
