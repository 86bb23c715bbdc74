import fcntl
from pathlib import Path

import gevent
from gevent.lock import Semaphore


class WriteLock:
    """One SQLite writer at a time, among greenlets and among processes, without freezing the others."""

    def __init__(self, database_file: Path) -> None:
        self._turn = Semaphore()
        self._path = Path(f"{database_file}-write.lock")
        self._file = self._path.open("a")

    def close(self) -> None:
        """As with a disposed engine, a later write opens it again."""
        with self._turn:
            self._file.close()

    def __enter__(self) -> None:
        self._turn.acquire()
        try:
            if self._file.closed:
                self._file = self._path.open("a")
            while not self._try_file():
                gevent.sleep(0.002)
        except BaseException:
            self._turn.release()
            raise

    def __exit__(self, *_: object) -> None:
        fcntl.flock(self._file, fcntl.LOCK_UN)
        self._turn.release()

    def _try_file(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
