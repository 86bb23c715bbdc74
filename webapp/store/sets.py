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
    Select,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    cast,
    func,
    select,
    update,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from webapp.store.database import Transaction
from webapp.store.engines import dump_json

Rows = Sequence[Mapping[str, Any]]  # each has the same keys
Columns = Mapping[str, Sequence[Any]]  # each has the same length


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
    if rows:
        insert_columns(tx, table, _columns(rows), skip_known=skip_known)


def update_rows(tx: Transaction, table: Table, rows: Rows) -> None:
    if rows:
        update_columns(tx, table, _columns(rows))


def insert_columns(tx: Transaction, table: Table, columns: Columns, *, skip_known: bool = False) -> None:
    """Ids are drawn in the order given."""
    if tx.on_postgres:
        tx.execute(_postgres_insert(table, tuple(columns), skip_known), _lists(columns))
    else:
        _sqlite_insert(tx, table, columns, skip_known)


def update_columns(tx: Transaction, table: Table, columns: Columns) -> None:
    """The table's primary key is among the columns."""
    if tx.on_postgres:
        tx.execute(_postgres_update(table, tuple(columns)), _lists(columns))
    else:
        _sqlite_update(tx, table, columns)


def _columns(rows: Rows) -> Columns:
    return {name: list(map(itemgetter(name), rows)) for name in rows[0]}


# PostgreSQL gets each column as one JSON list, which both sides handle faster than rows or arrays.


def _lists(columns: Columns) -> Columns:
    return {f"{name}_list": values for name, values in columns.items()}


def _from_lists(table: Table, names: tuple[str, ...]) -> Select[*tuple[Any, ...]]:
    def values(name: str) -> ColumnElement[Any]:
        texts = func.json_array_elements_text(cast(listed(f"{name}_list"), postgresql.JSON))
        return cast(texts, table.c[name].type).label(name)

    return select(*map(values, names))


@cache
def _postgres_insert(table: Table, names: tuple[str, ...], skip_known: bool) -> Executable:
    statement = postgresql.insert(table).from_select(names, _from_lists(table, names))
    return statement.on_conflict_do_nothing() if skip_known else statement


@cache
def _postgres_update(table: Table, names: tuple[str, ...]) -> Executable:
    (key,) = table.primary_key
    rows = _from_lists(table, names).subquery()
    changes = {name: rows.c[name] for name in names if name != key.name}
    return update(table).where(key == rows.c[key.name]).values(changes)


# SQLite's rows go straight to the driver: SQLAlchemy would spend longer on each than SQLite does.


def _sqlite_insert(tx: Transaction, table: Table, columns: Columns, skip_known: bool) -> None:
    names = list(columns)
    sql = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join('?' for _ in names)})"
    ending = " ON CONFLICT DO NOTHING" if skip_known else ""
    tx.connection.exec_driver_sql(sql + ending, _tuples(table, names, columns))


def _sqlite_update(tx: Transaction, table: Table, columns: Columns) -> None:
    (key,) = table.primary_key
    names = [name for name in columns if name != key.name]
    sql = f"UPDATE {table.name} SET {', '.join(f'{name} = ?' for name in names)} WHERE {key.name} = ?"
    tx.connection.exec_driver_sql(sql, _tuples(table, [*names, key.name], columns))


def _tuples(table: Table, names: Sequence[str], columns: Columns) -> list[tuple[Any, ...]]:
    def values(name: str) -> Iterable[Any]:
        if isinstance(table.c[name].type, JSON):
            return (None if value is None else dump_json(value) for value in columns[name])
        return columns[name]

    return list(zip(*map(values, names), strict=True))
