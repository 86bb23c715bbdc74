"""The simulated shop's own table of orders. Orderwatch never reads it, so it is independent evidence."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from webapp.demo.catalog import Basket

UNPAID, PAID, CANCELLED = "unpaid", "paid", "cancelled"
AS_THE_SHOP_SAYS = {
    "pending": UNPAID,
    "closing": UNPAID,
    "paid": PAID,
    "confirmed": PAID,
    "closed": CANCELLED,
}
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE orders (
        number TEXT PRIMARY KEY, status TEXT, amount INTEGER, currency TEXT, units INTEGER,
        live INTEGER, receipt TEXT, promised_until TEXT, answer TEXT
    );
    CREATE INDEX live_orders ON orders (live);
    CREATE TABLE handled (id TEXT PRIMARY KEY);
"""


class Row(NamedTuple):
    number: str
    status: str
    amount: int
    currency: str
    units: int
    live: bool  # placed or changed since the demo began
    receipt: str | None  # of a payment at the counter
    promised_until: str | None
    answer: str | None  # the last that Orderwatch was given


class ShopTable:
    """No method yields to another greenlet, so each is as good as a transaction."""

    def __init__(self, file: Path) -> None:
        self._db = sqlite3.connect(file)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add(self, orders: Iterable[tuple[str, Basket, str]], *, live: bool = True) -> None:
        rows = [(n, status, it.amount, it.product.currency, it.quantity, live) for n, it, status in orders]
        with self._db:
            self._db.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, NULL)", rows)

    def remove(self, number: str) -> None:
        self._write("DELETE FROM orders WHERE number = ?", number)

    def get(self, number: str) -> Row | None:
        row = self._db.execute("SELECT * FROM orders WHERE number = ?", [number]).fetchone()
        return Row(*row) if row else None

    def live_rows(self) -> list[Row]:
        return [Row(*row) for row in self._db.execute("SELECT * FROM orders WHERE live = 1")]

    def move(self, number: str, old: str, new: str) -> bool:
        move = "UPDATE orders SET status = ?, live = 1 WHERE number = ? AND status = ?"
        return self._write(move, new, number, old)

    def take_cash(self, number: str) -> None:
        if self.move(number, UNPAID, PAID):
            self._write("UPDATE orders SET receipt = ? WHERE number = ?", receipt_of(number), number)

    def promise(self, number: str, until: str) -> None:
        self._write("UPDATE orders SET promised_until = ? WHERE number = ?", until, number)

    def note_answer(self, number: str, answer: str) -> None:
        self._write("UPDATE orders SET answer = ? WHERE number = ?", answer, number)

    def is_news(self, message_id: str) -> bool:
        return self._write("INSERT OR IGNORE INTO handled VALUES (?)", message_id)

    def _write(self, statement: str, *values: object) -> bool:
        with self._db:
            return self._db.execute(statement, values).rowcount > 0


def receipt_of(number: str) -> str:
    return f"counter-{number}"
