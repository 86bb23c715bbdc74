"""What a person can decide about an order's money. A verb refuses before it changes anything."""

import secrets
from typing import Literal

from webapp.orders import cases, figures, money
from webapp.orders.book import Book
from webapp.orders.model import OPEN, Acceptance, Order, RefundKind, Status
from webapp.orders.reasons import MONEY_CASES, Reason
from webapp.payments import refunds, reports, unmatched
from webapp.payments.refund_news import progress
from webapp.payments.reports import Report
from webapp.providers.protocol import RefundState
from webapp.refusals import Refusal
from webapp.verbs import lifecycle

Settlement = Literal["returned", "rest_paid", "refund_arrived", "never_came"]


def accept(book: Book, order: Order, reason: str | None) -> None:
    """Keep the money that the order has, short, foreign or surplus, as its full payment."""
    if not may_accept(order):
        raise Refusal("nothing_to_accept", "The order has no short or surplus money to accept.")
    if not _write_off_excess(order):
        _accept_net(book, order)
    book.record(order, "order.accepted", sums=dict(money.net(order)), reason=reason)


def may_accept(order: Order) -> bool:
    if money.returned_in_excess(order):
        return True
    in_question = not (MONEY_CASES - {Reason.UNCLEAR_PAYMENT}).isdisjoint(order.stuck)
    wrong = bool(money.surplus(order)) or cases.falls_short(order)
    return order.status != Status.CLOSED and in_question and wrong


def keep_and_close(book: Book, order: Order, reason: str | None) -> None:
    """As with a deposit. An open order still closes only once its providers and the shop agree."""
    book.refuse_if_watching()
    if not may_keep(order):
        raise Refusal("nothing_to_keep", "This needs an open or closed order that holds money.")
    reports.refuse_if_unclear(order)
    order.withdraw_keeping(book.now)
    for currency, amount in money.net(order).items():
        book.add(order, Acceptance(None, order.id, currency, amount, on_closing=True))
    order.version += 1
    book.record(order, "order.money_kept", sums=dict(money.net(order)), reason=reason)
    lifecycle.close(book, order, reason)


def may_keep(order: Order) -> bool:
    return order.status in (*OPEN, Status.CLOSED) and bool(money.surplus(order))


def settle(book: Book, order: Order, reference: str, outcome: Settlement | None = None) -> None:
    """The case was ended outside Orderwatch. With no `outcome`, in the only way that it can have been."""
    if MONEY_CASES.isdisjoint(order.stuck):
        raise nothing_to_settle()
    if outcome:
        _SETTLEMENTS[outcome](book, order, reference)
    elif not _write_off_excess(order):
        _settle_all(book, order, reference)
    book.record(order, "order.settled_elsewhere", reference=reference, outcome=outcome)


def nothing_to_settle() -> Refusal:
    return Refusal("nothing_to_settle", "The order has no open case about money that can end in this way.")


def _settle_all(book: Book, order: Order, reference: str) -> None:
    surplus, unknown = money.surplus(order), cases.stalled_refunds(order)
    if surplus and order.status in OPEN:
        message = (
            "outcome: say `returned` if the money went back, or `rest_paid` if the rest came another way."
        )
        raise Refusal("outcome_needed", message)
    if not (surplus or unknown or cases.falls_short(order)):
        raise nothing_to_settle()
    if unknown:
        _refund_arrived(book, order, reference)
    if surplus:
        _returned(book, order, reference)
    if cases.falls_short(order):
        _accept_net(book, order)


def _returned(book: Book, order: Order, reference: str) -> None:
    if not (shares := money.surplus_by_payment(order)):
        raise nothing_to_settle()
    for payment, amount in shares:
        refunds.returned_elsewhere(book, order, payment, amount, reference)


def _rest_paid(book: Book, order: Order, reference: str) -> None:
    if not (rest := figures.own(order).still_to_pay):
        raise nothing_to_settle()
    reports.count(book, order, Report(reference, rest, separate=True, request_id=secrets.token_hex(8)))


def _refund_arrived(book: Book, order: Order, reference: str) -> None:
    if not (unknown := cases.stalled_refunds(order)):
        raise nothing_to_settle()
    for refund in unknown:
        refund.kind, refund.detail = RefundKind.ELSEWHERE, reference
        progress(book, order, refund, RefundState.SUCCEEDED)


def _never_came(book: Book, order: Order, _reference: str) -> None:
    """It was reported by mistake, or twice. Nothing goes back, because nothing came."""
    if not (shares := money.surplus_on_a_report(order)):
        raise nothing_to_settle()
    order.version += 1
    for payment, amount in shares:
        book.record(order, "payment.struck_out", **unmatched.describe(payment) | {"amount": amount})
        payment.reported_amount = payment.reported_amount or payment.amount
        payment.amount -= amount


_SETTLEMENTS = {
    "returned": _returned,
    "rest_paid": _rest_paid,
    "refund_arrived": _refund_arrived,
    "never_came": _never_came,
}


def _write_off_excess(order: Order) -> bool:
    """Whether there was any. Its case showed nothing else, so nothing else is decided with it."""
    excess = money.returned_in_excess(order)
    for refund, amount in excess:
        refund.amount -= amount  # history keeps the full sum
    order.version += bool(excess)
    return bool(excess)


def _accept_net(book: Book, order: Order) -> None:
    order.withdraw_acceptance(book.now)
    for currency, amount in (money.net(order) or {order.currency: 0}).items():
        book.add(order, Acceptance(None, order.id, currency, amount))
    order.version += 1
