"""The one search box: which orders, and which unmatched money, a text finds. Each read has a limit."""

import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import JSON, Column, ColumnElement, Select, and_, func, or_, select

from webapp.orders import terms
from webapp.store.database import Transaction
from webapp.store.long_reads import long_read
from webapp.store.tables.orders import orders
from webapp.store.tables.search import payment_terms, search_terms

MOST_MATCHES = 10_000
MOST_COMPARED = 4_000  # of the orders with a search's rarest word, these are looked at for its other words
MOST_WORDS = 8  # a longer text is only looked for whole
_DIALLED = re.compile(r"(\+|0)[0-9 ().-]{9,}")


def orders_with(tx: Transaction, text: str) -> tuple[set[int], bool]:
    """The ids of matching orders, and whether there may be more. Exact and newest matches are kept."""
    words = terms.words(text)
    ranks = _read(tx, search_terms.c.rank, _whole(words)) or _read(tx, search_terms.c.rank, _undialled(text))
    cut_short = False
    # Digits that are found together are one number, however they are spaced.
    if (
        1 < len(words) <= MOST_WORDS
        and len(ranks) <= MOST_MATCHES
        and not (ranks and "".join(words).isdecimal())
    ):
        apart, cut_short = _with_every_word(tx, words)
        ranks = list(dict.fromkeys(ranks + apart))
    # A number may be all punctuation, or belong to an order that is not indexed yet.
    exact = tx.execute(select(orders.c.id).where(orders.c.number == text.strip())).scalars()
    return {*exact, *(-rank for rank in ranks[:MOST_MATCHES])}, cut_short or len(ranks) > MOST_MATCHES


def order_has(text: str) -> ColumnElement[bool]:
    """The same search, as a condition on each of a few orders."""
    words, rank = terms.words(text), -orders.c.id
    return or_(
        _has(rank, _whole(words)), and_(*(_has(rank, terms.starts(word)) for word in words[:MOST_WORDS]))
    )


def unmatched_with(tx: Transaction, text: str) -> tuple[set[str], bool]:
    """The ids of payments that came with no order, and whether there were more. Some may have one by now."""
    ids = _read(tx, payment_terms.c.payment_id, _whole(terms.words(text)))
    return set(ids[:MOST_MATCHES]), len(ids) > MOST_MATCHES


def newer_orders(tx: Transaction, customer: str, order_id: int, limit: int) -> list[int]:
    """The ids of orders after this one that have the whole of this text as a term, newest first."""
    term = terms.joined(customer)[: terms.LONGEST]
    newer = select(search_terms.c.rank).where(search_terms.c.term == term, search_terms.c.rank < -order_id)
    return [-rank for rank in tx.execute(newer.order_by(search_terms.c.rank).limit(limit)).scalars()]


def _whole(words: Sequence[str]) -> list[str]:
    """The words run together. A name may be said with the family name first or last."""
    swapped = [(words[1] + words[0])[: terms.LONGEST]] if len(words) == 2 and "".join(words).isalpha() else []
    return terms.starts("".join(words)) + swapped if words else []


def _undialled(text: str) -> list[str]:
    """The end of a phone number, without the country code or the 0 that it may have been stored without."""
    if not (dialled := _DIALLED.fullmatch(terms.plain(text).strip().lstrip("("))):
        return []
    digits = terms.joined(text).lstrip("0")
    rest = digits[3:] if dialled[0].startswith(("+", "00")) else digits
    return terms.starts(rest)[1:] if len(rest) >= 7 else []


def _begins(term: ColumnElement[Any], start: str) -> ColumnElement[bool]:
    # Not BETWEEN: PostgreSQL's grammar has no room for the COLLATE that follows its lower bound.
    return (term >= start) & (term <= start + "\U0010ffff")


def _entries(key: Column[Any], start: str) -> Select[Any]:
    return select(key).where(_begins(key.table.c.term, start)).order_by(key.table.c.term, key)


def _read(tx: Transaction, key: Column[Any], starts: Sequence[str]) -> list[Any]:
    """Each once, and more than MOST_MATCHES only if there are more."""
    found: dict[Any, None] = {}
    for start in starts:
        if len(found) <= MOST_MATCHES:
            first = _entries(key, start).limit(MOST_MATCHES + 1).subquery()
            keys = _gathered(tx, first.c[0])
            if len(keys) > MOST_MATCHES:
                return [*found, *keys]
            found |= dict.fromkeys(keys)
    return list(found)


def _gathered(tx: Transaction, key: ColumnElement[Any], *conditions: ColumnElement[bool]) -> list[Any]:
    """As one value: ten thousand rows would take longer to fetch than to find."""
    gather = func.json_agg if tx.on_postgres else func.json_group_array
    return tx.execute(long_read(select(gather(key, type_=JSON)).where(*conditions))).scalar() or []


def _has(rank: ColumnElement[int], starts: Sequence[str]) -> ColumnElement[bool]:
    own = search_terms.alias()
    # Not EXISTS, which PostgreSQL may turn into a join that reads every order with a common word.
    # For the same reason the term is hidden from its index: an order has few to look through.
    begins = or_(*(_begins(own.c.term.concat(""), start) for start in starts))
    its = select(own.c.rank).where(own.c.rank == rank, begins).correlate_except(own)
    return its.limit(1).scalar_subquery().is_not(None)


def _with_every_word(tx: Transaction, words: Sequence[str]) -> tuple[list[int], bool]:
    def size(start: str) -> int:
        first = _entries(search_terms.c.rank, start).limit(MOST_COMPARED + 1).subquery()
        return int(tx.execute(select(func.count()).select_from(first)).scalar_one())

    sizes = {word: sum(map(size, terms.starts(word))) for word in words}
    rarest = min(reversed(sizes), key=sizes.__getitem__)  # of equals the last, whose newest orders come first
    ranks: list[int] = []
    for start in terms.starts(rarest):
        first = _entries(search_terms.c.rank, start).limit(MOST_COMPARED).subquery()
        others = (_has(first.c.rank, terms.starts(word)) for word in words if word != rarest)
        ranks += _gathered(tx, first.c.rank, *others)
    return ranks, sizes[rarest] > MOST_COMPARED
