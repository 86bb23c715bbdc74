"""How the demo has done since it began, by the providers' books and the shop's table.

Orderwatch's own records are only what those are held against. The simulated history counts for nothing.
"""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import exists, func, select

from webapp.clock import SECOND, Instant, from_datetime, to_datetime
from webapp.demo.gateway import Payment, SimulatedGateway
from webapp.demo.shop import Shop
from webapp.demo.shop_table import AS_THE_SHOP_SAYS, CANCELLED, PAID, Row
from webapp.orders.model import HOLDING, OPEN, RefundKind, Status, Sum
from webapp.providers.protocol import RefundState
from webapp.queries.sums import Sums
from webapp.store.database import Transaction
from webapp.store.sets import among
from webapp.store.tables.orders import (
    case_is_open,
    cases,
    holds,
    orders,
    payment_time,
    payments,
    refunds,
    stock,
)

AUDIT_EVERY_SECONDS = 2
A_MESSAGES_JOURNEY = 10 * SECOND

Gateways = Mapping[str, SimulatedGateway]


class Score(NamedTuple):
    rescued: Sums
    found_at_shop: int  # of those orders; the rest were found at a provider
    freed: Sums
    units_freed: int
    unexplained: Counter[str]  # by currency
    payments: int
    differing: list[str]  # order numbers
    orders: int
    mismatches: list[str]  # SKUs
    skus: int


class Scoreboard:
    def __init__(self, shop: Shop, gateways: Gateways, since: Instant) -> None:
        self._shop, self._gateways, self._since = shop, gateways, since
        self._score: Score | None = None
        self._audited_at = 0.0

    def read(self, tx: Transaction) -> Score:
        if self._score is None or time.monotonic() - self._audited_at >= AUDIT_EVERY_SECONDS:
            self._score, self._audited_at = self.audit(tx), time.monotonic()
        return self._score

    def audit(self, tx: Transaction) -> Score:
        rows = {row.number: row for row in self._shop.table.live_rows()}
        paid = {number for number, row in rows.items() if row.status == PAID}
        at_provider = [each for each in self._shop.unheard if each.reference in paid]
        at_shop = [row for row in rows.values() if row.receipt and row.answer == "paid"]
        cancelled = [row for row in rows.values() if row.status == CANCELLED]
        ledger, surplus = _ledger(tx, self._since), _stock_surplus(tx)
        unexplained = _total(
            *_payment_differences(tx, ledger, self._gateways, self._since),
            *_refund_differences(tx, self._gateways),
            *_kept_without_a_case(tx),
        )
        return Score(
            rescued=_total(*at_provider, *at_shop),
            found_at_shop=len(at_shop),
            freed=_total(*cancelled),
            units_freed=sum(row.units for row in cancelled),
            unexplained=+unexplained.amounts,
            payments=len(ledger),
            differing=list(_differing(tx, rows)),
            orders=len(rows),
            mismatches=[sku for sku, units in surplus.items() if units],
            skus=len(surplus),
        )


def _total(*some: Payment | Row | Sum) -> Sums:
    total = Sums()
    for each in some:
        total.add(each.currency, 1, each.amount)
    return total


def _differing(tx: Transaction, rows: Mapping[str, Row]) -> Iterator[str]:
    """While an order is open the shop may know more: that is why it is asked."""
    settled = select(orders.c.number, orders.c.status).where(
        among(orders.c.number, list(rows)),
        func.coalesce(orders.c.closed_at, orders.c.paid_at) < tx.now - A_MESSAGES_JOURNEY,
    )
    return (
        number for number, status in tx.execute(settled) if AS_THE_SHOP_SAYS[status] != rows[number].status
    )


def _ledger(tx: Transaction, since: Instant) -> dict[str, Sum]:
    entries = select(payments.c.transaction_id, payments.c.amount, payments.c.currency).where(
        payments.c.account.is_not(None), payment_time >= since
    )
    return {id: Sum(amount, currency) for id, amount, currency in tx.execute(entries)}


def _payment_differences(
    tx: Transaction, ledger: Mapping[str, Sum], gateways: Gateways, since: Instant
) -> Iterator[Sum]:
    """Money whose order is still open is not lost: no order closes before its provider has been asked."""
    unconfirmed, began = dict(ledger), to_datetime(since)
    for gateway in gateways.values():
        for taken in list(gateway.payments.values()):
            if taken.paid_at is None or taken.paid_at < began:
                continue
            money, entry = Sum(taken.amount, taken.currency), unconfirmed.pop(str(taken.transaction_id), None)
            if entry == money:
                continue
            on_its_way = tx.now - from_datetime(taken.paid_at) < A_MESSAGES_JOURNEY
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
