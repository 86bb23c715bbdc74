"""A hand-made shop's own database, in MariaDB, PostgreSQL or SQLite, and a private MariaDB server."""

import itertools
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import psycopg
import pymysql
import pytest
from sqlalchemy import make_url

from tests.support.programs import free_port, require
from tests.support.waiting import eventually

ZONE = "Asia/Shanghai"
MANUAL = Path(__file__).parents[2] / "docs/trial.md"
UNPAID, PAID, SHIPPED, CANCELLED = 0, 1, 2, 4
TABLES = (
    """CREATE TABLE orders (id INTEGER PRIMARY KEY, order_no VARCHAR(64), total DECIMAL(12, 3),
       status INTEGER, pay_type VARCHAR(20), create_time {time}, cancel_time {time})""",
    "CREATE TABLE payments (id INTEGER PRIMARY KEY, order_id INTEGER, channel TEXT, trade_no TEXT)",
    "CREATE INDEX payments_by_order ON payments (order_id)",
)


def ready_query(heading):
    """As the manual prints it."""
    return re.search(rf"### {heading}\n.*?```sql\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]


def local(**ago):
    return (datetime.now(ZoneInfo(ZONE)) - timedelta(**ago)).strftime("%Y-%m-%d %H:%M:%S")


class MariaDb:
    def __init__(self, *options):
        program = require("mariadbd", "mariadb-server")
        self.folder = Path(tempfile.mkdtemp(prefix="orderwatch-maria-"))
        self.port, self.names = free_port(), (f"shop_{n}" for n in itertools.count())
        common = ["--no-defaults", f"--datadir={self.folder}", "--innodb-log-file-size=16M", *options]
        common += ["--user=root"] * (os.geteuid() == 0)
        install = [
            "mariadb-install-db",
            *common,
            "--auth-root-authentication-method=normal",
            "--skip-test-db",
        ]
        subprocess.run(install, check=True, capture_output=True)
        self.command = [program, *common, "--bind-address=127.0.0.1", f"--port={self.port}"]
        self.command += [
            f"--socket={self.folder}/socket",
            "--skip-name-resolve",
            "--character-set-server=utf8mb4",
        ]
        self.command += ["--innodb-flush-log-at-trx-commit=0", f"--log-error={self.folder}/log"]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        eventually(self._answers, every=0.1)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            self.execute("SELECT 1")
        except pymysql.OperationalError:
            return False
        return True

    def execute(self, statement):
        with pymysql.connect(host="127.0.0.1", port=self.port, user="root") as link, link.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall()

    def new_database(self):
        self.execute(f"CREATE DATABASE {(name := next(self.names))}")
        return f"mysql://root@127.0.0.1:{self.port}/{name}"

    def remove(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)


class ShopDatabase:
    def __init__(self, url):
        self.url, self.kind = url, make_url(url).drivername
        self._link, self._ids = self.connect(), itertools.count(1000, 10)
        for statement in TABLES:
            self.run(statement.format(time="TIMESTAMP" if self.kind == "postgresql" else "DATETIME"))

    def connect(self):
        url = make_url(self.url)
        if self.kind == "sqlite":
            return sqlite3.connect(url.database, isolation_level=None, timeout=60)
        if self.kind == "postgresql":
            return psycopg.connect(self.url, autocommit=True)
        return pymysql.connect(
            host=url.host, port=url.port, user="root", database=url.database, autocommit=True
        )

    def run(self, sql, *values, on=None):
        with closing((on or self._link).cursor()) as cursor:
            cursor.execute(sql if self.kind == "sqlite" else sql.replace("?", "%s"), values)
            return list(cursor.fetchall()) if cursor.description else None

    def add(self, number, status=UNPAID, total="19.99", via=None, at=None, cancelled=None, id=None, on=None):
        id = id or next(self._ids)
        values = id, number, total, status, via, at or local(seconds=0), cancelled
        self.run("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?)", *values, on=on)
        return id

    def set(self, number, **columns):
        for name, value in columns.items():
            self.run(f"UPDATE orders SET {name} = ? WHERE order_no = ?", value, number)

    def status(self, number):
        return self.run("SELECT status FROM orders WHERE order_no = ?", number)[0][0]

    def settings(self, **changes):
        query = ready_query("A hand-made table")
        return {"database_url": self.url, "query": query, "timezone": ZONE} | changes

    def close(self):
        self._link.close()


@pytest.fixture(scope="session")
def mariadb():
    server = MariaDb()
    yield server
    server.remove()


@pytest.fixture
def shop_file(tmp_path):
    with closing(ShopDatabase(f"sqlite:///{tmp_path}/the shop.db")) as database:
        yield database


@pytest.fixture(params=["sqlite", "mariadb", "postgres"])
def shop_table(request):
    if request.param == "sqlite":
        yield request.getfixturevalue("shop_file")
        return
    with closing(ShopDatabase(request.getfixturevalue(request.param).new_database())) as database:
        yield database
