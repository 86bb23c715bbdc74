"""SQLAlchemy engines, set up for gevent and for a table that is used as a queue."""

from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.pool import ConnectionPoolEntry

from webapp.store.long_reads import execute_in_a_thread

# Writers look rows up by key or by due time. Statistics lag a burst by a minute, so the planner is kept to
# the indexes. That inflates the cost of any scan that cannot be avoided, which would set off the JIT.
# The timeouts free the rows that a frozen instance holds, be it between statements or amid a reply.
# Whatever the server's default, what is read after waiting for a row's lock must be fresh.
POSTGRES_WRITER = {
    "transaction_isolation": "read committed",
    **dict.fromkeys(["enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin"], "off"),
    "jit": "off",
    "plan_cache_mode": "force_generic_plan",
    "lock_timeout": "8s",
    "idle_in_transaction_session_timeout": "5s",
    "tcp_user_timeout": "10s",
}
POSTGRES_READER = {
    "transaction_isolation": "repeatable read",
    "transaction_read_only": "on",
    "jit": "off",
    "random_page_cost": "1.1",
    "max_parallel_workers_per_gather": "0",
}
# libpq's options; those in the URL win. Without the TCP ones, a host that vanished is awaited for hours.
POSTGRES_OPTIONS = {
    "application_name": "orderwatch",
    "client_encoding": "utf8",
    "connect_timeout": "2",
    "keepalives_idle": "5",
    "keepalives_interval": "1",
    "target_session_attrs": "read-write",
    "tcp_user_timeout": "10000",
}
SQLITE = """
    PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -8000;
    PRAGMA journal_size_limit = 67108864; PRAGMA secure_delete = ON
"""
# New orders touch pages all over the search indexes. A longer log copies each to the file less often.
SQLITE_WRITER = "PRAGMA journal_mode = WAL; PRAGMA cache_size = -24000; PRAGMA wal_autocheckpoint = 4000"


def dump_json(value: object) -> str:
    return to_json(value).decode()


def open_engine(url: URL, *, writer: bool) -> Engine:
    options: dict[str, Any] = {
        "json_serializer": dump_json,
        "json_deserializer": from_json,
        "hide_parameters": True,
        "pool_use_lifo": True,
        "pool_timeout": 5,
        "max_overflow": 0,
    }
    if url.get_backend_name() == "sqlite":
        return _sqlite(url, writer, options)
    return _postgres(url, writer, options)


def _postgres(url: URL, writer: bool, options: dict[str, Any]) -> Engine:
    engine = create_engine(url.set(query={**POSTGRES_OPTIONS, **url.query}), pool_size=6, **options)

    settings = POSTGRES_WRITER if writer else POSTGRES_READER
    for_transaction = "; ".join(f"SET LOCAL {name} = '{value}'" for name, value in settings.items())
    for_session = for_transaction.replace("LOCAL transaction_", "default_transaction_").replace("LOCAL ", "")

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: ConnectionPoolEntry) -> None:
        # A pooler greets us with a process id of its own making. Behind one, each transaction may get another
        # session, which other programs use too: nothing may be set or prepared beyond the transaction.
        (process,) = connection.execute("SELECT pg_backend_pid()").fetchone()
        connection.commit()
        record.info["pooled"] = process != connection.info.backend_pid
        if record.info["pooled"]:
            connection.prepare_threshold = None
        else:
            connection.execute(for_session)
            connection.commit()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if is_pooled(connection):
            connection.exec_driver_sql(for_transaction)

    return engine


def is_pooled(connection: Connection) -> bool:
    return bool(connection.info.get("pooled"))


def _sqlite(url: URL, writer: bool, options: dict[str, Any]) -> Engine:
    # SQLite's own wait for a lock freezes every greenlet, so it is short; writers queue in WriteLock.
    arguments = {"isolation_level": None, "timeout": 0.25}
    engine = create_engine(url, pool_size=1 if writer else 6, connect_args=arguments, **options)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.executescript(f"{SQLITE}; {SQLITE_WRITER if writer else 'PRAGMA query_only = ON'}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.connection.cursor().execute("BEGIN IMMEDIATE" if writer else "BEGIN")

    event.listen(engine, "do_execute", execute_in_a_thread)
    return engine
