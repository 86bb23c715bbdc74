"""Who ended a case, and how: read from the events of the transaction in which it ended."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from webapp.clock import Instant
from webapp.orders.model import Case

# A decision comes before what follows from it: a reopened order is then paid, too.
OUTCOMES = (
    *("order.reopened", "order.accepted", "order.money_kept", "payment.struck_out"),
    *("order.settled_elsewhere", "payment.settled_elsewhere", "payment.dismissed", "payment.moved"),
    *("payment.clarified", "payment.refund_requested", "payment.refunded", "order.extended"),
    *("order.closed", "order.confirmed", "order.paid", "payment.received", "order.stuck"),
)


def note(cases: Iterable[Case], events: Iterable[tuple[Any, ...]], now: Instant, actor: str) -> None:
    """`events` are a book's."""
    if not (ended := [case for case in cases if case.ended_at == now]):
        return
    actors: defaultdict[int | None, dict[str, str]] = defaultdict(dict)
    for order_id, type, _, name, *_ in events:
        actors[order_id][type] = name
    for case in ended:
        its = actors[case.order_id]
        case.outcome = next((type for type in OUTCOMES if type in its), None)
        case.ended_by = its.get(case.outcome or "order.unstuck", str(actor))
