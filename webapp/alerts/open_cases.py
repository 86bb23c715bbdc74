"""The cases that an alert speaks of, as they stand when it is sent."""

import json
from collections import Counter
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from webapp.store.database import Transaction
from webapp.store.tables.orders import case_is_open, cases, orders

NUMBERS_SHOWN = 5
_BILLION = 10**9  # a sum is taken in two parts, since many large amounts would overflow one


class OpenCases(NamedTuple):
    by_reason: Counter[str]
    sums: Counter[str]  # by currency
    numbers: list[str]  # of the first few orders


def summarise(tx: Transaction, *conditions: ColumnElement[bool]) -> OpenCases:
    found, kind = OpenCases(Counter(), Counter(), []), (cases.c.reason, cases.c.currency, cases.c.other_sums)
    parts = func.sum(cases.c.amount // _BILLION), func.sum(cases.c.amount % _BILLION)
    groups = select(*kind, func.count(), *parts).where(case_is_open, *conditions).group_by(*kind)
    for reason, currency, other_sums, count, billions, units in tx.execute(groups):
        found.by_reason[reason] += count
        found.sums[currency] += int(billions) * _BILLION + int(units)
        found.sums.update({code: count * each for code, each in json.loads(other_sums or "{}").items()})
    if found.by_reason:
        first = select(orders.c.number).join_from(cases, orders).where(case_is_open, *conditions)
        first = first.order_by(cases.c.opened_at, cases.c.id).limit(NUMBERS_SHOWN)
        found.numbers.extend(dict.fromkeys(tx.execute(first).scalars()))
    return found
