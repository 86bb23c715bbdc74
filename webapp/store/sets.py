"""Statements over many rows whose text does not depend on how many, so each is compiled and planned once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, starmap
from operator import itemgetter
from typing import Any

from sqlalchemy import (
    JSON,
    BindParameter,
    ColumnElement,
    Dialect,
    Integer,
    Select,
    Table,
    Text,
    TypeDecorator,
    UpdateBase,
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
ROWS_A_STATEMENT = 50
MOSTLY_ALIKE = 5  # rows for each set of new values, from which SQLite is quicker to change them together
MANY_ROWS = 50  # with fewer, columns are alike by chance, and each new pattern is a statement to prepare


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
        shape, values = _for_postgres(table, columns)
        tx.send(table, _postgres_insert(table, shape, skip_known), values)
    else:
        _sqlite_insert(tx, table, columns, skip_known)


def update_columns(tx: Transaction, table: Table, columns: Columns) -> None:
    """The table's primary key is among the columns."""
    if tx.on_postgres:
        shape, values = _for_postgres(table, columns)
        tx.send(table, _postgres_update(table, shape), values)
    else:
        _sqlite_update(tx, table, columns)


def _columns(rows: Rows) -> Columns:
    return {name: list(map(itemgetter(name), rows)) for name in rows[0]}


# PostgreSQL gets each column as one JSON list, which both sides handle faster than rows or arrays.
# A column with one value throughout, as most have in a burst, is sent as that value.

Shape = tuple[tuple[str, bool], ...]  # each column's name, and whether it is sent as one value


def _for_postgres(table: Table, columns: Columns) -> tuple[Shape, dict[str, Any]]:
    def is_uniform(name: str, values: Sequence[Any]) -> bool:
        # Not JSON, in which true and 1 differ, though Python finds them equal.
        comparable = len(values) >= MANY_ROWS and not isinstance(table.c[name].type, JSON)
        return comparable and values.count(values[0]) == len(values)

    first, *others = columns.items()  # always a list, which gives the number of rows
    shape = ((first[0], False), *((name, is_uniform(name, values)) for name, values in others))
    sent = ((name, columns[name][0] if uniform else columns[name]) for name, uniform in shape)
    return shape, {f"new_{table.name}_{name}": value for name, value in sent}


def _given_rows(table: Table, shape: Shape) -> Select[*tuple[Any, ...]]:
    def given(name: str, uniform: bool) -> ColumnElement[Any]:
        key, kind = f"new_{table.name}_{name}", table.c[name].type
        texts = func.json_array_elements_text(cast(listed(key), postgresql.JSON))
        return cast(bindparam(key, type_=kind) if uniform else texts, kind).label(name)

    return select(*starmap(given, shape))


@lru_cache(256)
def _postgres_insert(table: Table, shape: Shape, skip_known: bool) -> UpdateBase:
    statement = postgresql.insert(table).from_select([name for name, _ in shape], _given_rows(table, shape))
    return statement.on_conflict_do_nothing() if skip_known else statement


@lru_cache(256)
def _postgres_update(table: Table, shape: Shape) -> UpdateBase:
    (key,) = table.primary_key
    rows = _given_rows(table, shape).subquery()
    changes = {name: rows.c[name] for name, _ in shape if name != key.name}
    return update(table).where(key == rows.c[key.name]).values(changes)


# SQLite's rows go straight to the driver: SQLAlchemy would spend longer on each than SQLite does.


def _sqlite_insert(tx: Transaction, table: Table, columns: Columns, skip_known: bool) -> None:
    names = list(columns)
    rows = _tuples(table, names, columns)
    # Many rows to a statement, which then opens each index once. With OR FAIL it keeps no journal of its own.
    start = f"INSERT OR FAIL INTO {table.name} ({', '.join(names)}) VALUES "
    row, ending = f"({', '.join('?' for _ in names)})", " ON CONFLICT DO NOTHING" if skip_known else ""
    whole = len(rows) - len(rows) % ROWS_A_STATEMENT
    if runs := [tuple(chain(*rows[at : at + ROWS_A_STATEMENT])) for at in range(0, whole, ROWS_A_STATEMENT)]:
        tx.connection.exec_driver_sql(start + ", ".join([row] * ROWS_A_STATEMENT) + ending, runs)
    if rest := rows[whole:]:
        tx.connection.exec_driver_sql(start + row + ending, rest)


def _sqlite_update(tx: Transaction, table: Table, columns: Columns) -> None:
    (key,) = table.primary_key
    names = [name for name in columns if name != key.name]
    start = f"UPDATE {table.name} SET {', '.join(f'{name} = ?' for name in names)} WHERE {key.name}"
    alike: defaultdict[tuple[Any, ...], list[Any]] = defaultdict(list)
    for values, id in zip(_tuples(table, names, columns), columns[key.name], strict=True):
        alike[values].append(id)
    if len(alike) * MOSTLY_ALIKE <= len(columns[key.name]):
        groups = [(*values, dump_json(ids)) for values, ids in alike.items()]
        tx.connection.exec_driver_sql(f"{start} IN (SELECT value FROM json_each(?))", groups)
    else:
        tx.connection.exec_driver_sql(f"{start} = ?", _tuples(table, [*names, key.name], columns))


def _tuples(table: Table, names: Sequence[str], columns: Columns) -> list[tuple[Any, ...]]:
    def values(name: str) -> Iterable[Any]:
        if isinstance(table.c[name].type, JSON):
            return (None if value is None else dump_json(value) for value in columns[name])
        return columns[name]

    return list(zip(*map(values, names), strict=True))
