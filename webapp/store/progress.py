"""Telling whoever waits how far a long piece of work on the store has come."""

import time
from collections.abc import Callable

from alembic import context

Say = Callable[[str], object]
EVERY_SECONDS = 2


class Progress:
    """Says so every two seconds, and at the end."""

    def __init__(self, say: Say, what: str, total: int) -> None:
        self._say, self._what, self._total = say, what, total
        self._done = 0
        self._said_at = time.monotonic()

    def advance(self, count: int) -> None:
        self._done += count
        if count and (self._done >= self._total or time.monotonic() - self._said_at >= EVERY_SECONDS):
            self._said_at = time.monotonic()
            self._say(f"{self._what}: {self._done:,} of {self._total:,}")


def in_migration(what: str, total: int) -> Progress:
    """`progress = in_migration("Indexing orders", count)`, then `progress.advance(len(batch))`."""
    return Progress(context.config.attributes["say"], what, total)
