"""Copies of a SQLite store, by SQLite's own backup: one snapshot, taken while writers go on."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from webapp.store.write_lock import WriteLock


class BackupError(Exception):
    pass


def back_up(database_file: Path, target: Path) -> None:
    """The target appears whole or not at all, and only its owner can read it: it holds secrets."""
    if target.exists():
        raise BackupError(f"{target} exists. Name a new file.")
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f"{target.name}.", suffix=".partial")
    partial = Path(name)
    os.close(descriptor)
    try:
        _copy(database_file, partial, "DELETE")  # one file, with no log beside it
        partial.rename(target)
    finally:
        partial.unlink(missing_ok=True)


def restore(backup: Path, database_file: Path) -> None:
    """Through SQLite, since a file copied over the old one would have the old one's log applied to it."""
    with WriteLock(database_file):
        _copy(backup, database_file, "WAL")


def _copy(source_file: Path, target_file: Path, journal_mode: str) -> None:
    try:
        with closing(sqlite3.connect(f"{source_file.resolve().as_uri()}?mode=ro", uri=True)) as source:
            _check(source, source_file)
            if not target_file.exists():
                target_file.touch(0o600)
            with closing(sqlite3.connect(target_file)) as target:
                source.backup(target)
                target.execute(f"PRAGMA journal_mode = {journal_mode}")
    except sqlite3.Error as error:
        raise BackupError(f"Could not copy {source_file} to {target_file}: {error}") from None


def _check(source: sqlite3.Connection, file: Path) -> None:
    if not source.execute("SELECT 1 FROM sqlite_master WHERE name = 'search_terms'").fetchone():
        raise BackupError(f"{file} is not an Orderwatch database.")
    if (verdict := source.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise BackupError(f"{file} is damaged: {verdict}")
