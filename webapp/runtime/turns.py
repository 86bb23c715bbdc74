"""Sharing one processor among greenlets, with deadlines first.

The one rule: work that could keep the processor for more than a few milliseconds is cut into slices, and
calls `let_others_run` between them. Only one such slice runs in each turn of the event loop, and none while
orders are being closed. Closing takes a dozen turns, and would otherwise wait for every slice in each.
Work that nobody waits for does not begin a slice just before a deadline either.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import gevent
from gevent.event import Event

LONGEST_WAIT_SECONDS = 0.03  # so that a long burst of closes slows the rest, but does not stop it
TURN_SECONDS = 0.005
T = TypeVar("T")

_queue: deque[Event] = deque()
_urgent: set[Event] = set()
_deadline_is_close: ContextVar[Callable[[], bool] | None] = ContextVar("deadline_is_close", default=None)


def turn_the_loop() -> None:
    """Serve sockets and timers once. `sleep(0)` alone may not look at them; any other sleep lasts 1 ms."""
    hub = gevent.get_hub()
    # Not `idle`, which a socket that is always ready would starve.
    with hub.loop.timer(0) as at_once:  # type: ignore[attr-defined]
        hub.wait(at_once)
    gevent.sleep(0)


def work_between_deadlines(deadline_is_close: Callable[[], bool]) -> None:
    """From now on, for this greenlet."""
    _deadline_is_close.set(deadline_is_close)


def let_others_run() -> None:
    """Call it between slices of work that keep the processor for a few milliseconds each."""
    if deadline_is_close := _deadline_is_close.get():
        give_up = time.monotonic() + LONGEST_WAIT_SECONDS
        while (_urgent or deadline_is_close()) and time.monotonic() < give_up:
            gevent.sleep(0.002)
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


class Pace:
    """Passes values through, and lets other greenlets run whenever this one has had its turn."""

    def __init__(self) -> None:
        self._until = time.monotonic() + TURN_SECONDS

    def keep(self, value: T) -> T:
        if time.monotonic() > self._until:
            let_others_run()
            self._until = time.monotonic() + TURN_SECONDS
        return value


@contextmanager
def right_of_way() -> Iterator[None]:
    _urgent.add(done := Event())
    try:
        yield
    finally:
        _urgent.remove(done)
        done.set()
