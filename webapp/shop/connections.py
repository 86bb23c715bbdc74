"""A read-only connection to each kind of shop database. No transaction stays open."""

import re
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import gevent
import psycopg
import pymysql
from gevent.threadpool import ThreadPool
from sqlalchemy import URL

TIMEOUT_SECONDS = 8
CONNECT_SECONDS = 3

Row = dict[str, Any]
Result = tuple[list[str], list[Row]]  # the columns' names, in lower case, and the rows


class Connection(Protocol):
    placeholder: str

    def __init__(self, url: URL) -> None: ...

    def run(self, sql: str, values: Sequence[object]) -> Result: ...

    def scanned(self, sql: str, values: Sequence[object]) -> list[str]:
        """The tables that it would read from end to end."""

    def close(self) -> None: ...


def _result(cursor: Any) -> Result:
    names = [column[0].lower() for column in cursor.description]
    return names, [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


class MySql:
    placeholder = "%s"

    def __init__(self, url: URL) -> None:
        options: dict[str, Any] = {"charset": "utf8mb4", **url.query}
        if "ssl_ca" in options:
            options |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
        self._connection = pymysql.connect(
            host=url.host,
            port=url.port or 3306,
            user=url.username,
            password=(url.password or "").encode(),
            database=url.database,
            autocommit=True,
            connect_timeout=CONNECT_SECONDS,
            read_timeout=TIMEOUT_SECONDS + 1,
            write_timeout=TIMEOUT_SECONDS,
            **options,
        )
        is_maria = "MariaDB" in self.run("SELECT version() AS version", ())[1][0]["version"]
        limit = "max_statement_time = %s" if is_maria else "max_execution_time = %s * 1000"
        with self._connection.cursor() as cursor:
            cursor.execute(f"SET SESSION {limit}", [TIMEOUT_SECONDS])
            cursor.execute("SET SESSION TRANSACTION READ ONLY")

    def run(self, sql: str, values: Sequence[object]) -> Result:
        with self._connection.cursor() as cursor:
            cursor.execute(sql, tuple(values))
            return _result(cursor)

    def scanned(self, sql: str, values: Sequence[object]) -> list[str]:
        steps = self.run(f"EXPLAIN {sql}", values)[1]
        return [s["table"] for s in steps if s["type"] in ("ALL", "index") and not s["table"].startswith("<")]

    def close(self) -> None:
        if self._connection.open:
            self._connection.close()


class Postgres:
    placeholder = "%s"

    def __init__(self, url: URL) -> None:
        options = {"application_name": "orderwatch", "connect_timeout": str(CONNECT_SECONDS)}
        address = url.set(query={**options, "client_encoding": "utf8", **url.query})
        # Nothing is prepared or set for the session, so that a pooler may stand between.
        self._connection = psycopg.connect(address.render_as_string(False), prepare_threshold=None)
        self._connection.read_only = True

    def run(self, sql: str, values: Sequence[object], setting: str = "jit = off") -> Result:
        self._connection.execute(f"SET LOCAL statement_timeout = '{TIMEOUT_SECONDS}s'; SET LOCAL {setting}")
        result = _result(self._connection.execute(sql.encode(), tuple(values)))
        self._connection.rollback()
        return result

    def scanned(self, sql: str, values: Sequence[object]) -> list[str]:
        # A small table is scanned by choice. What matters is whether a large one would have to be.
        steps = self.run(f"EXPLAIN {sql}", values, "enable_seqscan = off")[1]
        return re.findall(r"Seq Scan on (\S+)", "\n".join(step["query plan"] for step in steps))

    def close(self) -> None:
        self._connection.close()


class Sqlite:
    """On a thread of its own: SQLite waits for locks and disks without letting other greenlets run."""

    placeholder = "?"

    def __init__(self, url: URL) -> None:
        self._address = f"{Path(url.database or '').expanduser().absolute().as_uri()}?mode=ro"
        self._thread = ThreadPool(1)
        self._connection: sqlite3.Connection | None = None

    def run(self, sql: str, values: Sequence[object]) -> Result:
        outcome: Result | sqlite3.Error = self._thread.apply(self._run, (sql, values))
        if isinstance(outcome, sqlite3.Error):
            raise outcome
        return outcome

    def _run(self, sql: str, values: Sequence[object]) -> Result | sqlite3.Error:
        """An error is returned, since the pool would print one that is raised."""
        give_up = time.monotonic() + TIMEOUT_SECONDS
        try:
            if self._connection is None:
                self._connection = sqlite3.connect(self._address, TIMEOUT_SECONDS, uri=True)
                # So that one row's broken text does not stop the rest.
                self._connection.text_factory = lambda text: text.decode(errors="replace")
            self._connection.set_progress_handler(lambda: time.monotonic() > give_up, 100_000)
            return _result(self._connection.execute(sql, values))
        except sqlite3.Error as error:
            return error

    def scanned(self, sql: str, values: Sequence[object]) -> list[str]:
        plan = "\n".join(step["detail"] for step in self.run(f"EXPLAIN QUERY PLAN {sql}", values)[1])
        found = re.findall(r"^SCAN (\w+)|^SEARCH (\w+) USING AUTOMATIC", plan, re.MULTILINE)
        return [name for name in map("".join, found) if name not in ("q", "CONSTANT")]

    def close(self) -> None:
        gevent.spawn(self._close)  # the thread may still be waiting for the file

    def _close(self) -> None:
        self._thread.join()
        if self._connection:
            self._thread.apply(self._connection.close)
        self._thread.kill()


CONNECTIONS: dict[str, type[Connection]] = {"mysql": MySql, "postgresql": Postgres, "sqlite": Sqlite}
DRIVER_ERRORS = (pymysql.Error, psycopg.Error, sqlite3.Error, OSError)
