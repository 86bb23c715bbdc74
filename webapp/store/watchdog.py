"""Notices that PostgreSQL has fallen silent, and frees whoever waits for it.

A time limit cannot tell a slow query from a frozen server. A second connection can.
"""

import os
import socket
import time
from contextlib import closing, suppress
from typing import Any
from weakref import WeakSet

import gevent
import psycopg
from sqlalchemy import Engine, event, exc

SUSPECT_AFTER_SECONDS = 0.5
ANSWER_WITHIN_SECONDS = 2


class Watchdog:
    """Enter it around each transaction. Its greenlet runs only while one is open, or the server is silent."""

    def __init__(self, writer: Engine, reader: Engine) -> None:
        self._options = writer.dialect.create_connect_args(writer.url)[1]
        self._connections: WeakSet[psycopg.Connection[Any]] = WeakSet()
        self._open = 0
        self._heard_at = 0.0
        self._silent = False
        self._watching = False
        for engine in (writer, reader):
            event.listen(engine, "do_connect", self._refuse_while_silent)
            event.listen(engine, "connect", self._remember, insert=True)
            event.listen(engine, "checkout", _reject_if_dropped)

    def __enter__(self) -> None:
        self._refuse_while_silent()
        if not self._open:
            self._heard_at = time.monotonic()
        self._open += 1
        if not self._watching:
            self._watching = True
            gevent.spawn(self._watch)

    def __exit__(self, failure: object, *_: object) -> None:
        self._open -= 1
        if failure is None:
            self._heard_at = time.monotonic()

    def _remember(self, connection: psycopg.Connection[Any], _record: object) -> None:
        self._connections.add(connection)

    def _refuse_while_silent(self, *_: object) -> None:
        if self._silent:
            raise exc.TimeoutError("PostgreSQL does not answer")

    def _watch(self) -> None:
        try:
            while self._open or self._silent:
                gevent.sleep(SUSPECT_AFTER_SECONDS / 2)
                if self._silent or (self._open and time.monotonic() - self._heard_at > SUSPECT_AFTER_SECONDS):
                    self._probe()
        finally:
            self._watching = self._silent = False

    def _probe(self) -> None:
        asked_at = time.monotonic()
        self._silent = not self._answers() and self._heard_at < asked_at
        if self._silent:
            for connection in list(self._connections):
                _cut(connection)
        else:
            self._heard_at = time.monotonic()

    def _answers(self) -> bool:
        """A refusal is an answer too: whoever meets one is not kept waiting."""
        try:
            with (
                closing(psycopg.connect(**self._options)) as connection,
                gevent.Timeout(ANSWER_WITHIN_SECONDS),
            ):
                connection.execute("SELECT 1")  # a pooler lets us in without asking the server
        except (psycopg.errors.ConnectionTimeout, gevent.Timeout):
            return False
        except psycopg.Error:
            pass
        return True


def _cut(connection: psycopg.Connection[Any]) -> None:
    """The greenlet that waits on it then reads an end of file, and cleans up as after any lost connection."""
    with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as line:
        line.shutdown(socket.SHUT_RDWR)


def _reject_if_dropped(connection: psycopg.Connection[Any], *_: object) -> None:
    """The pool then opens another. Unlike a ping, this costs no round trip."""
    try:
        connection.pgconn.consume_input()  # the server's farewell, if it sent one
        connection.pgconn.consume_input()  # the end of file
    except psycopg.OperationalError as error:
        raise exc.DisconnectionError from error
