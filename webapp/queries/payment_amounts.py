"""What an amount can mean among payments and refunds: `88` is 8800 fen, or 88 yen."""

from functools import cache

from sqlalchemy import bindparam, select

from webapp.currencies import decimals, known_currencies
from webapp.queries.filtering import Facts
from webapp.store.database import Transaction
from webapp.store.tables.orders import payments, refunds

Amount = tuple[int, str]  # in minor units, with its currency

_NEXT_CURRENCY = [
    select(table.c.currency)
    .where(table.c.amount == bindparam("minor"), table.c.currency > bindparam("after"))
    .order_by(table.c.currency)
    .limit(1)
    for table in (payments, refunds)
]


def meant_by(tx: Transaction, facts: Facts) -> tuple[Amount, ...] | None:
    """Only those that some payment or refund has. None if no amount is asked for."""
    if facts.amount is None and facts.typed_amount is None:
        return None
    found = set()
    for minor in {facts.minor_units(each) for each in _one_currency_of_each_size()} - {None}:
        for statement in _NEXT_CURRENCY:
            currency: str | None = ""
            while currency := tx.execute(statement, {"minor": minor, "after": currency}).scalar():
                if (
                    facts.currency in ("", currency)
                    and minor is not None
                    and facts.minor_units(currency) == minor
                ):
                    found.add((minor, currency))
    return tuple(sorted(found))


@cache
def _one_currency_of_each_size() -> list[str]:
    return list({decimals(each): each for each in known_currencies()}.values())
