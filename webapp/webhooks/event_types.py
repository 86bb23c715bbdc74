"""The event types, with the `data` of each. docs/webhooks.md describes each."""

import re
from collections.abc import Iterable, Sequence
from typing import get_args

from webapp.orders.model import Source
from webapp.orders.transitions import Obstacle
from webapp.refusals import Refusal
from webapp.webhooks import value_kinds as kinds
from webapp.webhooks.value_kinds import FLAG, INTEGER, MONEY, TEXT, TIME, Json, about, object_of, so_far

_ORDER = {"number": TEXT, "status": kinds.STATUS, "version": INTEGER}
_WHY = {"reason?": about(TEXT, "Why, in the words of whoever did it.")}
_SUM = {"amount": MONEY, "currency": TEXT}
_ATTEMPT = {"provider": TEXT, "reference": TEXT}
_PAYMENT = {"provider?": TEXT, "reference": TEXT, "transaction_id": TEXT, **_SUM, "source": kinds.SOURCE}
_ATTACHED = {
    "attached?": about(FLAG, "A lead attached it."),
    "moved_from?": about(TEXT, "The order that it was moved from."),
    **_WHY,
}
_SUMS = {"sums": {"type": "object", "additionalProperties": MONEY, "description": "By currency."}}
_REFUND = {"refund_id": TEXT, **_SUM, "kind": kinds.REFUND_KIND, "detail?": TEXT, **_WHY}
_CASE = {"reason": kinds.REASON, "detail?": TEXT}
_ANSWERED = {"shop_answered?": about(so_far(("closed", "paid", "open")), "The shop's answer led to this.")}

# A fact that ends in `?` may be left out. Stored events gain none, so one added to a type must be so.
DATA: dict[str, dict[str, Json]] = {
    "order.created": _ORDER,
    "order.amended": {
        **_ORDER,
        **_SUM,
        "previous": about(MONEY, "The amount before."),
        "items?": {"type": "array", "items": object_of({"sku": TEXT, "quantity": INTEGER})},
        "deadline?": TIME,
    },
    "order.extended": {**_ORDER, "deadline": TIME, "previous": TIME, **_WHY, **_ANSWERED},
    "order.requeried": _ORDER,
    "order.close_requested": _ORDER | _WHY,
    "order.close_withdrawn": {**_ORDER, **_WHY, "cause?": so_far(("money",))},
    "order.closing": _ORDER,
    "order.close_deferred": {**_ORDER, "cause?": so_far(get_args(Obstacle))},
    "order.closed": {
        **_ORDER,
        "closed_by": kinds.CLOSER,
        **_WHY,
        "forced?": FLAG,
        "still_payable?": FLAG,
        "cancelled?": about(FLAG, "The shop sent `/cancel`."),
        "refunded?": about({"anyOf": [FLAG, INTEGER]}, "As the shop sent it with `/cancel`."),
        **_ANSWERED,
    },
    "order.cancelled": _ORDER | _WHY,
    "order.paid": {
        **_ORDER,
        "source": so_far((*Source, "free")),
        "rescued": about(FLAG, "The check before closing found the money."),
        **_ANSWERED,
    },
    "order.confirmed": {
        **_ORDER,
        **_WHY,
        "unpaid?": about(FLAG, "It was confirmed ahead of its money."),
        "forced?": FLAG,
    },
    "order.reopened": {
        **_ORDER,
        "deadline": TIME,
        "unchecked_skus": {"type": "array", "items": TEXT},
        **_WHY,
    },
    "order.stuck": _ORDER | _CASE | _SUM,
    "order.hold_added": _ORDER | _WHY,
    "order.unstuck": _ORDER | _CASE,
    "order.accepted": _ORDER | _SUMS | _WHY,
    "order.money_kept": _ORDER | _SUMS | _WHY,
    "order.settled_elsewhere": {**_ORDER, "reference": TEXT, "outcome?": TEXT},
    "order.erased": _ORDER,
    "attempt.registered": _ORDER | _ATTEMPT,
    "attempt.changed": {**_ORDER, **_ATTEMPT, "state": kinds.STATE},
    "attempt.withdrawn": _ORDER | _ATTEMPT,
    "payment.received": _ORDER | _PAYMENT | _ATTACHED,
    "payment.matched": {
        **_ORDER,
        **_PAYMENT,
        "reported_as?": TEXT,
        "unclear?": about(FLAG, "It may be another payment. A case asks."),
        **_ATTACHED,
    },
    "payment.clarified": {**_ORDER, **_PAYMENT, "reported_as": TEXT, "separate": FLAG},
    "payment.moved": {**_ORDER, **_SUM, "to": about(TEXT, "The other order's number."), **_WHY},
    "payment.struck_out": _ORDER | _PAYMENT,
    "payment.changed": {
        **_ORDER,
        "transaction_id": TEXT,
        **_SUM,
        "change": so_far(("disputed", "dispute_won", "dispute_lost", "raised", "refunded")),
        "detail?": TEXT,
    },
    "payment.withdrawn": {**_ORDER, **_PAYMENT, "belongs_to": about(TEXT, "The other order's number.")},
    "payment.unmatched": _PAYMENT,
    "payment.dismissed": _PAYMENT | _WHY,
    "payment.settled_elsewhere": {**_PAYMENT, "settlement": TEXT},
    "payment.refund_requested": _ORDER | _REFUND,
    "payment.refunded": _ORDER | _REFUND,
    "payment.refund_failed": _ORDER | _REFUND,
    "case.assigned": {
        **{f"{name}?": kind for name, kind in _ORDER.items()},  # unmatched money has no order
        "case_id": INTEGER,
        "reason": kinds.REASON,
        "owner?": TEXT,
    },
    "stock.counted": {"sku": TEXT, "on_hand": INTEGER, "previous?": INTEGER},
    "history.pruned": {"orders": about(INTEGER, "How many were deleted.")},
    "closing.paused": {"until": TIME, **_WHY},
    "closing.resumed": {},
}
EVENT_TYPES = tuple(DATA)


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
