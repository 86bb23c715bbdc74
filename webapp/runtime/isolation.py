"""One item that makes our code fail must not hold up its batch."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from webapp.store.database import DatabaseUnavailable

T = TypeVar("T")


def in_halves(
    items: Sequence[T], work: Callable[[Sequence[T]], object], failed: Callable[[T, Exception], None]
) -> None:
    """Work on all the items; where it fails, on each half in turn, down to the one that is to blame."""
    try:
        work(items)
    except DatabaseUnavailable:
        raise
    except Exception as error:
        if len(items) == 1:
            failed(items[0], error)
        else:
            in_halves(items[: len(items) // 2], work, failed)
            in_halves(items[len(items) // 2 :], work, failed)
