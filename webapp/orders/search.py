"""The one search box: an index of the words that an order can be found by, matched from their start."""

import re
import unicodedata
from collections.abc import Sequence

from sqlalchemy import select

from webapp.limits import INVISIBLE
from webapp.store.database import Transaction
from webapp.store.sets import insert_rows
from webapp.store.tables.orders import search_terms

MOST_MATCHES = 10_000
_TERM_LENGTH = 64
_WORD = re.compile(r"[^\W_]+")


def normal(text: str) -> str:
    """The same term for text as typed, pasted, quoted or entered in full-width characters."""
    if not text.isascii() or "\x00" in text:
        text = unicodedata.normalize("NFKC", INVISIBLE.sub("", text))
    return " ".join(text.casefold().split()).strip("#\"'“”‘’` ")[:_TERM_LENGTH] or text.strip()


def order_terms(number: str, customer: str | None) -> set[str]:
    """The number and its last part (`0042` of `INV/2027/0042`); the customer and each later word of it."""
    term = normal(number)
    terms = {term, *_WORD.findall(term)[-1:]}
    if customer:
        term = normal(customer)
        terms.update([term, *_WORD.findall(customer.casefold() if customer.isascii() else term)[1:8]])
    return {term[:_TERM_LENGTH] for term in terms}


def index(tx: Transaction, terms: Sequence[tuple[str, int]]) -> None:
    rows = [{"term": term, "rank": -order_id} for term, order_id in terms]
    insert_rows(tx, search_terms, rows, skip_known=True)


def matching(tx: Transaction, text: str) -> tuple[set[int], bool]:
    """The ids of matching orders, and whether there were more. Exact and newest matches are the ones kept."""
    term = normal(text)
    # Not BETWEEN: PostgreSQL's grammar has no room for the COLLATE that follows its lower bound.
    starts_with = (search_terms.c.term >= term) & (search_terms.c.term <= term + "\U0010ffff")
    found = select(search_terms.c.rank).where(starts_with).order_by(*search_terms.primary_key)
    ranks = tx.execute(found.limit(MOST_MATCHES + 1)).scalars().all()
    return {-rank for rank in ranks[:MOST_MATCHES]}, len(ranks) > MOST_MATCHES


def newer_matches(tx: Transaction, text: str, order_id: int, limit: int) -> list[int]:
    """The ids of orders after this one that have exactly this term, newest first."""
    newer = select(search_terms.c.rank).where(
        search_terms.c.term == normal(text), search_terms.c.rank < -order_id
    )
    return [-rank for rank in tx.execute(newer.order_by(search_terms.c.rank).limit(limit)).scalars()]
