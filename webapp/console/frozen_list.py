"""Which rows a list has at one moment, so that an export gives each once however the list then changes."""

from array import array
from collections.abc import Callable, Container, Iterator, Sequence
from tempfile import SpooledTemporaryFile

from gevent.lock import Semaphore

from webapp.queries.paging import write_cursor
from webapp.runtime.turns import let_others_run
from webapp.store.database import Database, Transaction

SortKeys = Callable[[Transaction, int, str | None], Sequence[tuple[int, int]]]  # given a limit and a cursor
Sift = Callable[[Transaction, Sequence[int]], Container[int]]  # which of these ids belong

STRIDE = 1_000
MOST_BYTES_IN_MEMORY = 2**20
_ID = "q"
_one_at_a_time = Semaphore()  # each keeps a connection meanwhile, and closing needs some too


def ids(
    database: Database, sort_keys: SortKeys, at_once: int, sift: Sift | None = None
) -> Iterator[Sequence[int]]:
    """In the list's order. The snapshot has ended before the first are given."""
    with SpooledTemporaryFile(MOST_BYTES_IN_MEMORY) as kept:
        with _one_at_a_time, database.read() as tx:
            cursor = None
            while keys := sort_keys(tx, STRIDE, cursor):
                found = [id for _, id in keys]
                wanted = sift(tx, found) if sift else set(found)
                kept.write(array(_ID, [id for id in found if id in wanted]))
                cursor = write_cursor(*keys[-1])
                let_others_run()
        kept.seek(0)
        while some := kept.read(at_once * array(_ID).itemsize):
            yield array(_ID, some)
