"""The temporary folder that holds all of a demo's data."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "orderwatch-demo-"
_MARK = "throwaway"  # made once the folder is locked; a folder without it is not ours to remove


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Also removes the folders of demos that were killed: a live demo holds the lock on its own."""
    for mark in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{_MARK}"):
        with suppress(OSError), _locked(mark.parent):
            shutil.rmtree(mark.parent)
    with tempfile.TemporaryDirectory(prefix=PREFIX) as name, _locked(Path(name)):
        (Path(name) / _MARK).touch()
        yield Path(name)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
