"""What an amount can mean among payments and refunds: `88` is 8800 fen, or 88 yen."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from sqlalchemy import Table, bindparam, select

from webapp.currencies import decimals, known_currencies
from webapp.queries.filtering import Facts
from webapp.store.database import Transaction
from webapp.store.tables.orders import payments, refunds

_NEXT_CURRENCY = {
    table: select(table.c.currency)
    .where(table.c.amount == bindparam("minor"), table.c.currency > bindparam("after"))
    .order_by(table.c.currency)
    .limit(1)
    for table in (payments, refunds)
}


class Amount(NamedTuple):
    table: Table  # which has a row of this amount
    minor: int
    currency: str


def meant_by(tx: Transaction, facts: Facts) -> tuple[Amount, ...] | None:
    """Only those that some payment or refund has. None if no amount is asked for."""
    if facts.amount is None and facts.typed_amount is None:
        return None
    sizes = {minor for each in _one_currency_of_each_size() if (minor := facts.minor_units(each)) is not None}
    return tuple(
        Amount(table, minor, currency)
        for table in _NEXT_CURRENCY
        for minor in sizes
        for currency in _currencies(tx, table, minor)
        if facts.currency in ("", currency) and facts.minor_units(currency) == minor
    )


def _currencies(tx: Transaction, table: Table, minor: int) -> Iterator[str]:
    """One seek in the index leads to the next."""
    currency: str | None = ""
    while currency := tx.execute(_NEXT_CURRENCY[table], {"minor": minor, "after": currency}).scalar():
        yield currency


@cache
def _one_currency_of_each_size() -> list[str]:
    return list({decimals(each): each for each in known_currencies()}.values())
