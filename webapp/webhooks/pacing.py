"""When to try again: one delivery after its failure, and a whole endpoint that is down or asks for quiet."""

import random

from webapp.clock import DAY, HOUR, SECOND, Instant
from webapp.webhooks.client import Result
from webapp.webhooks.endpoints import Endpoint

FIRST_RETRY = 2 * SECOND
LONGEST_GAP = 4 * HOUR
GIVE_UP_AFTER = 3 * DAY
FAILURES_UNTIL_DOWN = 10
SHORTEST_PROBE_GAP, LONGEST_PROBE_GAP = SECOND, 30 * SECOND
SHORTEST_QUIET, LONGEST_QUIET = SECOND, HOUR
GONE = 410
OVERLOADED = {429, 502, 504}


def retry_at(first_tried_at: Instant, now: Instant) -> Instant | None:
    """Each gap is about half the time spent so far. None once the retries have run out."""
    spent = now - first_tried_at
    if spent >= GIVE_UP_AFTER:
        return None
    return now + round(min(max(spent / 2, FIRST_RETRY), LONGEST_GAP) * random.uniform(0.9, 1.1))


def asks_to_stop(result: Result) -> bool:
    return result.status == GONE or result.status in OVERLOADED or result.retry_after is not None


def learn(endpoint: Endpoint, result: Result, now: Instant, *, first_try: bool) -> None:
    if result.error is None:
        endpoint.failing_since, endpoint.failures, endpoint.probe_at = None, 0, None
        return
    endpoint.failing_since, endpoint.last_error = endpoint.failing_since or now, result.error
    # Retries do not count: a few events that a healthy endpoint always rejects are not an outage.
    endpoint.failures += first_try
    if is_down(endpoint):
        put_off_probe(endpoint, now)
    if result.status == GONE:
        endpoint.disabled_at = endpoint.disabled_at or now
    elif asks_to_stop(result):
        quiet = min(max(result.retry_after or 0, SHORTEST_QUIET), LONGEST_QUIET)
        endpoint.quiet_until = max(endpoint.quiet_until or 0, now + quiet)


def is_down(endpoint: Endpoint) -> bool:
    """Then one delivery at a time finds out whether it is back, however long the backlog."""
    return endpoint.failures >= FAILURES_UNTIL_DOWN


def put_off_probe(endpoint: Endpoint, now: Instant) -> None:
    down_for = now - (endpoint.failing_since or now)
    endpoint.probe_at = now + min(max(down_for // 10, SHORTEST_PROBE_GAP), LONGEST_PROBE_GAP)


def next_send(endpoint: Endpoint, first_due: Instant | None) -> Instant | None:
    """`first_due` is that of its earliest delivery. A probe does not wait for it."""
    if first_due is None or endpoint.disabled_at is not None:
        return None
    return max((endpoint.probe_at or 0) if is_down(endpoint) else first_due, endpoint.quiet_until or 0)
