"""Counting, adding or sorting many rows without holding up the process.

PostgreSQL does that in a process of its own. SQLite works in ours, so such a statement is given a thread.
"""

import sqlite3
from functools import cache
from typing import Any, TypeVar

from gevent.threadpool import ThreadPool
from gevent.util import wrap_errors
from sqlalchemy import Executable
from sqlalchemy.engine.interfaces import ExecutionContext

S = TypeVar("S", bound=Executable)


def long_read(statement: S) -> S:
    """It helps with the work that comes before the first row."""
    return statement.execution_options(long_read=True)


def execute_in_a_thread(
    cursor: sqlite3.Cursor, statement: str, parameters: Any, context: ExecutionContext
) -> bool:
    """SQLAlchemy's `do_execute` event: False leaves the statement to it."""
    if not context.execution_options.get("long_read"):
        return False
    # Returned and not raised, since gevent would print it.
    work = _threads().spawn(wrap_errors((Exception,), cursor.execute), statement, parameters)
    try:
        result = work.get()
    finally:
        work.wait()  # a killed greenlet closes its connection, which the thread must have left by then
    if isinstance(result, Exception):
        raise result
    return True


@cache
def _threads() -> ThreadPool:
    """Not the hub's, which slow name lookups can fill."""
    return ThreadPool(4)
