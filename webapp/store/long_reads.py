"""Counting, adding or sorting many rows without holding up the process.

PostgreSQL does that in a process of its own. SQLite works in ours, so such a statement is given a thread.
"""

import sqlite3
from functools import cache
from typing import Any, TypeVar

from gevent.threadpool import ThreadPoolExecutor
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
    work = _threads().submit(cursor.execute, statement, parameters)
    try:
        work.result()
    finally:
        # This only waits. A killed greenlet closes its connection, which the thread must have left by then.
        work.exception()
    return True


@cache
def _threads() -> ThreadPoolExecutor:
    """Not the hub's, which slow name lookups can fill."""
    return ThreadPoolExecutor(4)
