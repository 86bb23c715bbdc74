"""What may leave an installation that only watches. Whatever is not named here stays in.

The rules plan no close while watching, and the verbs refuse one. This holds even where they do not, as for
a refund or a webhook that was queued before the watching began.
"""

from webapp.orders.model import Call
from webapp.payments.checks import Check

# A shop acts on the others: it cancels on `order.closed`, and ships on `order.paid` or `order.confirmed`.
_HARMLESS_EVENTS = frozenset(
    {"order.created", "order.requeried", "order.stuck", "order.unstuck", "case.assigned", "stock.counted"}
    | {"attempt.registered", "attempt.changed", "payment.unmatched", "closing.paused", "closing.resumed"}
)


def may_call(job: object) -> bool:
    return isinstance(job, Check) and job.call == Call.QUERY


def may_deliver(event_type: str) -> bool:
    return event_type in _HARMLESS_EVENTS
