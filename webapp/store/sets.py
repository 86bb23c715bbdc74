"""Statements over many rows whose text does not depend on how many, so each is compiled and planned once."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

from sqlalchemy import (
    JSON,
    BindParameter,
    ColumnElement,
    Dialect,
    Executable,
    Integer,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    cast,
    column,
    func,
    select,
    update,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.sql.selectable import TableValuedAlias

from webapp.store.database import Transaction
from webapp.store.engines import dump_json

Rows = Sequence[Mapping[str, Any]]


class _JsonList(TypeDecorator[Any]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return dump_json(list(value))


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    key, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{key} IN (SELECT value FROM json_each({values}))"
    kind = "bigint" if isinstance(next(iter(element.clauses)).type, Integer) else "text"
    return f"{key} = ANY(ARRAY(SELECT json_array_elements_text({values}::json)::{kind}))"


def listed(name: str) -> BindParameter[Any]:
    """For a statement built once: the values are given to `execute` under this name."""
    return bindparam(name, type_=_JsonList())


def among(key: ColumnElement[Any], values: Iterable[int | str] | BindParameter[Any]) -> ColumnElement[bool]:
    if not isinstance(values, BindParameter):
        values = bindparam(None, list(values), type_=_JsonList())
    return _Among(key, values)


def insert_rows(tx: Transaction, table: Table, rows: Rows, *, skip_known: bool = False) -> None:
    """Every row has the same keys. Ids are drawn in the order given."""
    if not rows:
        return
    if tx.on_postgres:
        tx.execute(_postgres_insert(table, tuple(rows[0]), skip_known), {"rows": rows})
    else:
        _sqlite_insert(tx, table, rows, skip_known)


def update_rows(tx: Transaction, table: Table, rows: Rows) -> None:
    """Every row has the same keys, the table's primary key among them."""
    if not rows:
        return
    if tx.on_postgres:
        tx.execute(_postgres_update(table, tuple(rows[0])), {"rows": rows})
    else:
        _sqlite_update(tx, table, rows)


def _recordset(table: Table, names: tuple[str, ...]) -> TableValuedAlias:
    columns = (column(name, table.c[name].type) for name in names)
    source = func.json_to_recordset(cast(listed("rows"), postgresql.JSON))
    return source.table_valued(*columns).render_derived(with_types=True)


@cache
def _postgres_insert(table: Table, names: tuple[str, ...], skip_known: bool) -> Executable:
    statement = postgresql.insert(table).from_select(names, select(_recordset(table, names)))
    return statement.on_conflict_do_nothing() if skip_known else statement


@cache
def _postgres_update(table: Table, names: tuple[str, ...]) -> Executable:
    (key,) = table.primary_key
    rows = _recordset(table, names)
    changes = {name: rows.c[name] for name in names if name != key.name}
    return update(table).where(key == rows.c[key.name]).values(changes)


# SQLite's rows go straight to the driver: SQLAlchemy would spend longer on each than SQLite does.


def _sqlite_insert(tx: Transaction, table: Table, rows: Rows, skip_known: bool) -> None:
    names = list(rows[0])
    sql = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join('?' for _ in names)})"
    ending = " ON CONFLICT DO NOTHING" if skip_known else ""
    tx.connection.exec_driver_sql(sql + ending, _tuples(table, names, rows))


def _sqlite_update(tx: Transaction, table: Table, rows: Rows) -> None:
    (key,) = table.primary_key
    names = [name for name in rows[0] if name != key.name]
    sql = f"UPDATE {table.name} SET {', '.join(f'{name} = ?' for name in names)} WHERE {key.name} = ?"
    tx.connection.exec_driver_sql(sql, _tuples(table, [*names, key.name], rows))


def _tuples(table: Table, names: Sequence[str], rows: Rows) -> list[tuple[Any, ...]]:
    def values(name: str) -> Iterable[Any]:
        given = map(itemgetter(name), rows)
        if isinstance(table.c[name].type, JSON):
            return (None if value is None else dump_json(value) for value in given)
        return given

    return list(zip(*map(values, names), strict=True))
