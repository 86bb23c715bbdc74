"""Copies of a SQLite store, by SQLite's own backup: one snapshot, taken while writers go on."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from webapp.store.write_lock import WriteLock


class BackupError(Exception):
    pass


class Access(NamedTuple):
    label: str
    secret_hash: str


def access(file: Path) -> set[Access]:
    """The keys and people that work in a store, by columns that every release has."""
    keys = "SELECT 'key ' || name || ' (' || role || ', ending ' || hint || ')', digest FROM api_keys"
    people = "SELECT 'person ' || name || ' (' || role || ')', coalesce(password_hash, '') FROM users"
    try:
        with _reading(file) as store:
            _check_is_ours(store, file)
            return {Access(*row) for row in store.execute(f"{keys} WHERE revoked_at IS NULL UNION {people}")}
    except sqlite3.Error as error:
        raise BackupError(f"Could not read {file}: {error}") from None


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
        with _reading(source_file) as source:
            _check(source, source_file)
            if not target_file.exists():
                target_file.touch(0o600)
            with closing(sqlite3.connect(target_file)) as target:
                source.backup(target)
                _break_seal(target)
                target.execute(f"PRAGMA journal_mode = {journal_mode}")
    except sqlite3.Error as error:
        raise BackupError(f"Could not copy {source_file} to {target_file}: {error}") from None


def _break_seal(copy: sqlite3.Connection) -> None:
    """So that the copy is known for one however it is put back: see restores.py. Older schemas have none."""
    if copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'seal'").fetchone():
        with copy:
            copy.execute("DELETE FROM seal")


def _reading(file: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True))


def _check_is_ours(source: sqlite3.Connection, file: Path) -> None:
    if not source.execute("SELECT 1 FROM sqlite_master WHERE name = 'proven_accounts'").fetchone():
        raise BackupError(f"{file} is not an Orderwatch database.")


def _check(source: sqlite3.Connection, file: Path) -> None:
    _check_is_ours(source, file)
    if (verdict := source.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise BackupError(f"{file} is damaged: {verdict}")
