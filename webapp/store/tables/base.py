from typing import Any

from sqlalchemy import JSON, BigInteger, ColumnElement, Index, Integer, MetaData, Text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
    }
)

Serial = BigInteger().with_variant(Integer(), "sqlite")  # SQLite numbers only INTEGER keys
Micros = BigInteger  # an Instant or a Duration
Key = Text().with_variant(Text(collation="C"), "postgresql")  # compared by bytes on both databases
Json = JSON(none_as_null=True)
# For a table that is also a queue. Until a vacuum, looking for what is due steps over all that was served,
# and by default PostgreSQL lets that grow to a fifth of the table.
VACUUM_OFTEN = {"autovacuum_vacuum_threshold": 50_000, "autovacuum_vacuum_scale_factor": 0.005}


def partial_index(name: str, *columns: Any, where: ColumnElement[bool], unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


class OfManyRows(FunctionElement[bool]):
    """A condition that narrows little. SQLite has no statistics, and takes any equality to find ten rows."""

    inherit_cache = True


@compiles(OfManyRows)
def _of_many_rows(element: OfManyRows, compiler: SQLCompiler, **options: Any) -> str:
    hint = "likely" if compiler.dialect.name == "sqlite" else ""
    return f"{hint}({compiler.process(element.clauses, **options)})"
