"""Sharing one processor among greenlets, with deadlines first.

The one rule: work that could keep the processor for more than a few milliseconds is cut into slices, and
calls `let_others_run` between them. Only one such slice runs in each turn of the event loop, and none while
orders are being closed. Closing takes a dozen turns, and would otherwise wait for every slice in each.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import gevent
from gevent.event import Event

LONGEST_WAIT_SECONDS = 0.03  # so that a long burst of closes slows the rest, but does not stop it

_queue: deque[Event] = deque()
_urgent: set[Event] = set()


def turn_the_loop() -> None:
    """Serve sockets and timers once. `sleep(0)` alone may not look at them; any other sleep lasts 1 ms."""
    hub = gevent.get_hub()
    # Not `idle`, which a socket that is always ready would starve.
    with hub.loop.timer(0) as at_once:  # type: ignore[attr-defined]
        hub.wait(at_once)
    gevent.sleep(0)


def let_others_run() -> None:
    """Call it between slices of work that keep the processor for a few milliseconds each."""
    _queue.append(mine := Event())
    try:
        if _queue[0] is not mine:
            mine.wait()
        turn_the_loop()
        if _urgent:
            gevent.wait(list(_urgent), LONGEST_WAIT_SECONDS)
    finally:
        _queue.remove(mine)
        if _queue:
            _queue[0].set()


@contextmanager
def right_of_way() -> Iterator[None]:
    _urgent.add(done := Event())
    try:
        yield
    finally:
        _urgent.remove(done)
        done.set()
