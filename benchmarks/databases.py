"""Where the cached stores are kept, how a scenario gets its own copy, and a plain reader of one."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg

from tests.support.programs import free_port, require

DATABASES = ("sqlite", "postgresql")
COPY = "in_use"


class Reader:
    """A connection of our own, which sees only what has been committed."""

    def __init__(self, url):
        if url.startswith("sqlite"):
            self.connection = sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
        else:
            self.connection = psycopg.connect(url, autocommit=True, prepare_threshold=sys.maxsize)
            # Statistics lag behind a bulk load, and a watcher that scans would slow what it watches.
            self.connection.execute("SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off")
            self.connection.execute("SET plan_cache_mode = force_generic_plan")

    def rows(self, query):
        return self.connection.execute(query).fetchall()

    def value(self, query):
        rows = self.rows(query)
        return rows[0][0] if rows else None

    def first_open(self, first_id, last_id):
        """Prepared, since it is asked every millisecond, on the cores that are closing those orders."""
        query = "SELECT id FROM orders WHERE id BETWEEN %s AND %s AND closed_at IS NULL ORDER BY id LIMIT 1"
        if isinstance(self.connection, sqlite3.Connection):
            rows = self.connection.execute(query % ("?", "?"), (first_id, last_id)).fetchall()
        else:
            rows = self.connection.execute(query, (first_id, last_id), prepare=True).fetchall()
        return rows[0][0] if rows else None

    def close(self):
        self.connection.close()


class SqliteShelf:
    def __init__(self, cache):
        self.folder = cache / "sqlite"
        self.folder.mkdir(exist_ok=True)

    def create(self, name):
        self._drop(name)
        return f"sqlite:///{self.folder / name}.db"

    def seal(self, name):
        with closing(sqlite3.connect(self.folder / f"{name}.db")) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def copy(self, name):
        url = self.create(COPY)
        with shutil.copy(self.folder / f"{name}.db", self.folder / f"{COPY}.db").open("rb") as file:
            os.fsync(file)  # or the first commits would pay for the copy
        try:
            yield url
        finally:
            self._drop(COPY)

    def close(self):
        """There is no server to stop."""

    def _drop(self, name):
        for file in self.folder.glob(f"{name}.db*"):
            file.unlink()


class PostgresShelf:
    """One server with default settings, fsync included, for Orderwatch and its peers alike."""

    def __init__(self, cache):
        self.folder = cache / "postgresql"
        self.port = free_port()
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if not self.folder.exists():
            self.folder.mkdir(mode=0o700)
            if self.user:
                shutil.chown(self.folder, self.user)
            self._run("initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C")
        options = f"-p {self.port} -h 127.0.0.1 -k ''"
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def create(self, name, template="template1"):
        self._drop(name)
        self._execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        return self._url(name)

    def seal(self, name):
        self._execute("VACUUM ANALYZE", name)  # as autovacuum would have, while the store grew

    @contextmanager
    def copy(self, name="template1"):
        try:
            yield self.create(COPY, name)
        finally:
            self._drop(COPY)

    def close(self):
        self._run("pg_ctl", "stop", "-w", "-m", "fast")

    def _url(self, name):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def _drop(self, name):
        self._execute(f"DROP DATABASE IF EXISTS {name} (FORCE)")

    def _execute(self, statement, name="postgres"):
        with psycopg.connect(self._url(name), autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        command = [postgres_program(program), "-D", self.folder, *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


def postgres_program(name):
    return Path(require("initdb", "postgresql")).resolve().with_name(name)
