"""How the demo has done since it began. The simulated history counts towards none of it."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import median
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, func, select

from webapp.clock import SECOND, Duration, from_datetime
from webapp.demo import past, traffic
from webapp.demo.gateway import SimulatedGateway
from webapp.orders import tallies
from webapp.orders.model import HOLDING, OPEN, RefundKind, Status, Sum
from webapp.orders.transitions import TRIGGERS
from webapp.providers.protocol import RefundState
from webapp.store.database import Database, Transaction
from webapp.store.tables.orders import case_is_open, cases, holds, orders, payments, refunds, stock

AUDIT_EVERY_SECONDS = 2
LATEST_CLOSES = 200
A_CALLBACKS_JOURNEY = 10 * SECOND

Gateways = Mapping[str, SimulatedGateway]


class Audit(NamedTuple):
    delay: Duration | None  # the median
    unexplained: Counter[str]  # by currency
    payments: int
    mismatches: list[str]  # SKUs
    skus: int


class Score(NamedTuple):
    rescued: int
    released: int
    audit: Audit


class Scoreboard:
    def __init__(self, database: Database, gateways: Gateways) -> None:
        self._gateways = gateways
        with database.read() as tx:
            self._history = tallies.totals(tx)
            self._audit, self._audited_at = audit(tx, gateways), time.monotonic()

    def read(self, tx: Transaction) -> Score:
        if time.monotonic() - self._audited_at >= AUDIT_EVERY_SECONDS:
            self._audit, self._audited_at = audit(tx, self._gateways), time.monotonic()
        since = tallies.totals(tx) - self._history
        return Score(since["rescued"], since["units_released"], self._audit)


def numbered(prefix: str) -> ColumnElement[bool]:
    """A range, which the index on numbers serves."""
    return (orders.c.number >= prefix) & (orders.c.number < f"{prefix}~")


def audit(tx: Transaction, gateways: Gateways) -> Audit:
    delays, ledger, surplus = _delays(tx), _ledger(tx), _stock_surplus(tx)
    unexplained: Counter[str] = Counter()
    for amount, currency in (
        *_payment_differences(tx, ledger, gateways),
        *_refund_differences(tx, gateways),
        *_kept_without_a_case(tx),
    ):
        unexplained[currency] += amount
    delay = round(median(delays)) if delays else None
    mismatches = [sku for sku, units in surplus.items() if units]
    return Audit(delay, +unexplained, len(ledger), mismatches, len(surplus))


def _delays(tx: Transaction) -> list[Duration]:
    """Of everyday orders. The scenes that strain the timers report their own."""
    closed = select(orders.c.closed_at - orders.c.deadline).where(
        numbered(traffic.PREFIX), orders.c.closed_at.is_not(None), orders.c.close_source.in_(TRIGGERS)
    )
    return list(tx.execute(closed.order_by(orders.c.number.desc()).limit(LATEST_CLOSES)).scalars())


def _ledger(tx: Transaction) -> dict[str, Sum]:
    entries = select(payments.c.transaction_id, payments.c.amount, payments.c.currency).where(
        payments.c.account.is_not(None), ~payments.c.reference.startswith(past.PREFIX)
    )
    return {id: Sum(amount, currency) for id, amount, currency in tx.execute(entries)}


def _payment_differences(tx: Transaction, ledger: Mapping[str, Sum], gateways: Gateways) -> Iterator[Sum]:
    """Money whose order is still open is not lost: no order closes before its provider has been asked."""
    unconfirmed = dict(ledger)
    for gateway in gateways.values():
        for taken in list(gateway.payments.values()):
            if taken.paid_at is None or taken.reference.startswith(past.PREFIX):
                continue
            money, entry = Sum(taken.amount, taken.currency), unconfirmed.pop(str(taken.transaction_id), None)
            if entry == money:
                continue
            on_its_way = tx.now - from_datetime(taken.paid_at) < A_CALLBACKS_JOURNEY
            if entry or not (on_its_way or _is_open(tx, taken.reference)):
                yield money
    yield from unconfirmed.values()


def _is_open(tx: Transaction, number: str) -> bool:
    return tx.execute(select(orders.c.status).where(orders.c.number == number)).scalar() in OPEN


def _refund_differences(tx: Transaction, gateways: Gateways) -> Iterator[Sum]:
    """Refunds that only one side has made. A pending one may be at either stage."""
    paid_out = {
        id: Sum(refund.amount, gateway.payments[refund.reference].currency)
        for gateway in gateways.values()
        for id, refund in gateway.refunds.items()
        if refund.state == "succeeded"
    }
    ours = select(refunds).where(refunds.c.kind == RefundKind.OURS, refunds.c.state != RefundState.FAILED)
    for refund in tx.execute(ours):
        money = Sum(refund.amount, refund.currency)
        if paid_out.pop(refund.id, None) != money and refund.state == RefundState.SUCCEEDED:
            yield money
    yield from paid_out.values()


def _kept_without_a_case(tx: Transaction) -> Iterator[Sum]:
    standing = (refunds.c.payment_id == payments.c.id, refunds.c.state != RefundState.FAILED)
    returned = select(func.coalesce(func.sum(refunds.c.amount), 0)).where(*standing).scalar_subquery()
    kept = select(payments.c.amount - returned, payments.c.currency).where(
        exists().where(orders.c.id == payments.c.order_id, orders.c.status == Status.CLOSED),
        ~exists().where(cases.c.order_id == payments.c.order_id, case_is_open),
    )
    return (Sum(*row) for row in tx.execute(kept))


def _stock_surplus(tx: Transaction) -> dict[str, int]:
    """By SKU: the units counted as held, less those that open and paid orders hold."""
    rightful = select(func.coalesce(func.sum(holds.c.quantity), 0)).where(
        holds.c.sku == stock.c.sku,
        exists().where(orders.c.id == holds.c.order_id, orders.c.status.in_(sorted(HOLDING))),
    )
    return dict(tx.execute(select(stock.c.sku, stock.c.held - rightful.scalar_subquery())).all())
