import fcntl
from pathlib import Path

import gevent
from gevent.lock import Semaphore


class WriteLock:
    """One SQLite writer at a time, among greenlets and among processes, without freezing the others."""

    def __init__(self, database_file: Path) -> None:
        self._turn = Semaphore()
        self._file = Path(f"{database_file}-write.lock").open("a")  # noqa: SIM115

    def __enter__(self) -> None:
        self._turn.acquire()
        try:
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
