"""The shop's SELECT, wrapped so that each read goes by the index on `position`."""

from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

import gevent

from webapp.shop import connections
from webapp.shop.connections import CONNECTIONS, DRIVER_ERRORS, Connection, Row
from webapp.shop.statement import one_select, read_address

T = TypeVar("T")
Position = Any  # as the shop's database gave it
REQUIRED = ("position", "number", "currency", "state", "created_at")
OPTIONAL = ("deadline", "cancelled_at", "customer", "url", "provider", "reference")
AMOUNTS = ("amount", "amount_minor", "refunded", "refunded_minor")
_POSITION_KINDS: dict[str, Callable[[str], Position]] = {
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "bytes": bytes.fromhex,
}


class TableError(Exception):
    """The query cannot be run, or lacks a column."""


class Page(NamedTuple):
    rows: list[Row]
    more: bool


def position_text(position: Position) -> str:
    return f"{type(position).__name__}:{position.hex() if isinstance(position, bytes) else position}"


def position_from(text: str | None) -> Position:
    kind, _, value = (text or "").partition(":")
    return _POSITION_KINDS.get(kind, str)(value) if text else None


class ShopTable:
    def __init__(self, address: str, query: str) -> None:
        self.url = read_address(address)
        self._kind = CONNECTIONS[self.url.drivername]
        self._mark = self._kind.placeholder
        select = one_select(query, self.url.drivername)
        self._from = f"FROM (\n{select.replace('%', '%%') if self._mark == '%s' else select}\n) q"
        self._connection: Connection | None = None

    def columns(self) -> list[str]:
        """Raises if they are not enough to follow."""
        names = self._use(lambda it: it.run(f"SELECT * {self._from} LIMIT 0", ()))[0]
        missing = [name for name in REQUIRED if name not in names]
        if "amount" not in names and "amount_minor" not in names:
            missing.append("amount or amount_minor")
        if "reference" in names and "provider" not in names:
            missing.append("provider (which reference needs)")
        if missing:
            raise TableError(f"Missing columns: {', '.join(missing)}. The query gives {', '.join(names)}.")
        for name in ("amount", "refunded"):
            if name in names and f"{name}_minor" in names:
                raise TableError(f"The query gives both {name} and {name}_minor. Keep one.")
        return names

    def after(self, position: Position, limit: int) -> Page:
        """Oldest first. A page never ends amid the rows of one position."""
        rows = self._rows(*self._beyond("*", ">", position, f"LIMIT {limit}"))
        if len(rows) < limit:
            return Page(rows, False)
        last = rows[-1]["position"]
        return Page([row for row in rows if row["position"] != last] + self.at([last]), True)

    def before(self, position: Position, limit: int, columns: str = "*") -> list[Row]:
        """Newest first."""
        return self._rows(*self._beyond(columns, "<", position, f"DESC LIMIT {limit}"))

    def at(self, positions: Collection[Position]) -> list[Row]:
        return self._rows(self._at(len(positions)), list(positions)) if positions else []

    def without_position(self) -> list[Row]:
        return self._rows(f"SELECT * {self._from} WHERE q.position IS NULL LIMIT 1", ())

    def scanned(self, position: Position) -> list[str]:
        return sorted(set(self._use(lambda it: it.scanned(self._at(1), [position]))))

    def close(self) -> None:
        if connection := self._connection:
            self._connection = None
            connection.close()

    def _at(self, count: int) -> str:
        return f"SELECT * {self._from} WHERE q.position IN ({', '.join([self._mark] * count)})"

    def _beyond(self, columns: str, sign: str, position: Position, ending: str) -> tuple[str, list[Position]]:
        test, values = ("IS NOT NULL", []) if position is None else (f"{sign} {self._mark}", [position])
        return f"SELECT {columns} {self._from} WHERE q.position {test} ORDER BY q.position {ending}", values

    def _rows(self, sql: str, values: Sequence[Position]) -> list[Row]:
        return self._use(lambda it: it.run(sql, values))[1]

    def _use(self, work: Callable[[Connection], T]) -> T:
        seconds = connections.TIMEOUT_SECONDS + 2  # for a server that does not keep to its own limit
        try:
            with gevent.Timeout(seconds, TimeoutError(f"no answer in {seconds} s")):
                self._connection = self._connection or self._kind(self.url)
                return work(self._connection)
        except DRIVER_ERRORS as error:
            self.close()
            said = str(error.args[-1] if error.args else error).partition("\n")[0]
            raise TableError("The query took too long." if said == "interrupted" else said) from error
