import fcntl
import os
import time

from webapp.store.database import Database

HANDOVER_SECONDS = 6  # a process that was told to stop may still be draining


class AlreadyServed(Exception):
    def __init__(self) -> None:
        super().__init__(
            "Another process is serving this SQLite database, and SQLite is safe with only one. "
            "For more workers or instances, set ORDERWATCH_DATABASE_URL to a PostgreSQL database."
        )


def claim_for_serving(database: Database) -> int | None:
    """The claim lasts until this process ends, or closes the descriptor that is returned."""
    if database.file is None:
        return None
    descriptor = os.open(f"{database.file}-serve.lock", os.O_CREAT | os.O_WRONLY, 0o600)
    give_up = time.monotonic() + HANDOVER_SECONDS
    while time.monotonic() < give_up:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        else:
            return descriptor
    os.close(descriptor)
    raise AlreadyServed
