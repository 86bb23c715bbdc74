"""A fresh SQLite file or PostgreSQL database for each test."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path

import psycopg
import pytest

from tests.support.programs import free_port, require
from webapp.store.database import Database
from webapp.store.migrate import migrate


class Postgres:
    """A private server on loopback."""

    def __init__(self, durable=False):
        self.bin = Path(require("initdb", "postgresql")).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="orderwatch-pg-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self.host, self.port = "127.0.0.1", free_port()
        self.durable = durable
        self.names = (f"shop_{n}" for n in itertools.count())
        self._run("initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C")
        self.start()

    def _run(self, program, *arguments):
        command = [self.bin / program, "-D", self.folder, *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h {self.host} -k {self.folder} -c fsync={'on' if self.durable else 'off'}"
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    @contextmanager
    def frozen(self):
        """SIGSTOP to the server and all its children, each of which leads a process group of its own."""
        server = int((self.folder / "postmaster.pid").read_text().split()[0])
        os.kill(server, signal.SIGSTOP)
        children = Path(f"/proc/{server}/task/{server}/children").read_text().split()
        try:
            _signal(children, signal.SIGSTOP)
            yield
        finally:
            _signal([server, *children], signal.SIGCONT)

    def remove(self):
        if (self.folder / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def url(self, name="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    @cached_property
    def migrated(self):
        """The name of a database to copy, which is quicker than migrating each."""
        with closing(Database(url := self.new_database())) as database:
            migrate(database)
        return url.rpartition("/")[2]

    def new_database(self, template="template1"):
        name = next(self.names)
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def drop_database(self, url):
        """At once, before its hundreds of files reach the disk."""
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@cache
def migrated_sqlite_file():
    with tempfile.TemporaryDirectory() as folder:
        with closing(Database(f"sqlite:///{folder}/new.db")) as database:
            migrate(database)
        return database.file.read_bytes()


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(int(pid), number)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/orderwatch.db"
        return
    server = request.getfixturevalue("postgres")
    url = server.new_database(server.migrated) if "shop" in request.fixturenames else server.new_database()
    yield url
    server.drop_database(url)
