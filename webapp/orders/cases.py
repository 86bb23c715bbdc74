"""Stuck is not a status: it is an open case. Most cases follow from an order's facts and end with them."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from webapp.clock import MINUTE, Instant
from webapp.orders import confirming, money, went_back
from webapp.orders.book import Book
from webapp.orders.model import OPEN, Case, Order, Refund, RefundKind, Status, Sum
from webapp.orders.reasons import STATEMENT_CASES, Reason
from webapp.providers.protocol import RefundState, State

UNSETTLED_AFTER = 10 * MINUTE
FAILURES_UNTIL_STUCK = 3

AtRisk = Sum | Counter[str]
Finding = tuple[Reason, AtRisk, str | None]  # with the money at risk and a detail


def reconcile(book: Book, order: Order) -> None:
    _review_keeping(book, order)
    findings = [*_money_findings(order), *_closing_findings(order, book.now), *_doubts(order)]
    if order.payments:
        findings = [*_with_what_went_back(order, findings), *_confirming_findings(order, book.now)]
    found = {reason for reason, _, _ in findings} | {Reason.PROCESSING_ERROR, *STATEMENT_CASES}
    if order.status == Status.PAID:
        found.add(Reason.ON_HOLD)
    for case in order.open_cases:
        if case.reason not in found:
            end(book, order, case)
    for finding in findings:
        open_case(book, order, *finding)


def _review_keeping(book: Book, order: Order) -> None:
    """Money stays kept only while the order is closed or closing, and still has it."""
    if kept := order.kept_on_closing:
        closing = order.status == Status.CLOSED or order.close_wanted_at is not None
        if not (closing and money.net(order) >= Counter(kept)):
            order.withdraw_keeping(book.now)


def open_case(book: Book, order: Order, reason: Reason, at_risk: AtRisk, detail: str | None) -> None:
    sums = {at_risk.currency: at_risk.amount} if isinstance(at_risk, Sum) else dict(at_risk)
    first = money.foremost(order, sums)
    sums.pop(first.currency, None)
    others = json.dumps(sums, sort_keys=True) if sums else None
    if case := find(order, reason):
        case.amount, case.currency, case.detail, case.other_sums = *first, detail, others
        return
    # Whoever knows the order keeps it, even if a case that nobody claimed has come between.
    owner = next((case.owner for case in reversed(order.cases) if case.owner), None)
    book.add(order, Case(None, order.id, reason, *first, book.now, detail, owner=owner, other_sums=others))
    book.record(order, "order.stuck", reason=reason, detail=detail, **first._asdict())


def end(book: Book, order: Order, case: Case, **details: Any) -> None:
    case.ended_at = book.now
    book.record(order, "order.unstuck", reason=case.reason, **details)


def find(order: Order, reason: Reason) -> Case | None:
    return next((case for case in order.open_cases if case.reason == reason), None)


def stalled_refunds(order: Order) -> list[Refund]:
    """Ours that stay unanswered, or that the provider goes on calling pending."""
    pending = (r for r in order.refunds if r.kind == RefundKind.OURS and r.state == RefundState.PENDING)
    return [refund for refund in pending if refund.failures >= FAILURES_UNTIL_STUCK or refund.overdue]


def _money_findings(order: Order) -> Iterator[Finding]:
    if not order.payments:
        return
    surplus = money.surplus(order)
    ours = [refund for refund in order.refunds if refund.kind == RefundKind.OURS]
    # A refusal stands until it is tried anew, or until something else explains the surplus.
    changed_at = max(order.payments[-1].received_at, order.closed_at or 0, *(r.requested_at for r in ours))
    refused = [r for r in ours if r.state == RefundState.FAILED and (r.settled_at or 0) >= changed_at]
    unknown = stalled_refunds(order)
    for refund in (*unknown, *(refused if surplus else ()))[:1]:
        owed = _total((each.currency, each.amount) for each in unknown) + (surplus if refused else Counter())
        yield Reason.REFUND_FAILED, owed, refund.detail
    if unclear := [payment for payment in order.payments if payment.unclear]:
        yield Reason.UNCLEAR_PAYMENT, _total((it.currency, it.unclear_amount) for it in unclear), None
    if excess := money.returned_in_excess(order):
        at_risk = _total((refund.currency, amount) for refund, amount in excess)
        yield Reason.AMOUNT_MISMATCH, at_risk, "More was given back than the provider says came."
    elif falls_short(order):
        yield Reason.AMOUNT_MISMATCH, Sum(money.shortfall(order), order.currency), None
    elif surplus and not refused:
        yield _reason_for_surplus(order), surplus, None


def falls_short(order: Order) -> bool:
    """With nothing to give back: a paid order was partly refunded, or an open one was paid nothing."""
    if order.status in OPEN:
        unclear = any(each.unclear for each in order.payments)
        return money.holds(order) and not (money.net(order) or unclear)
    if order.awaits_payment_on_delivery:
        # A deposit was known to whoever confirmed it. What comes later should be the rest.
        return any(each.received_at > (order.confirmed_at or 0) for each in order.payments)
    if order.status == Status.CONFIRMED:
        # A refund at the provider is now a return, and the shop's affair. But a report may have proved wrong.
        decided_here = [refund for refund in order.refunds if refund.kind != RefundKind.AT_PROVIDER]
        return not money.covers(replace(order, refunds=decided_here))
    return order.status == Status.PAID and not money.covers(order)


def _reason_for_surplus(order: Order) -> Reason:
    if order.status == Status.CLOSED:
        return Reason.PAID_AFTER_CLOSE
    return Reason.AMOUNT_MISMATCH if order.status in OPEN else Reason.OVERPAID


def _total(sums: Iterable[tuple[str, int]]) -> Counter[str]:
    return sum((Counter({currency: amount}) for currency, amount in sums), Counter())


def _closing_findings(order: Order, now: Instant) -> Iterator[Finding]:
    wanted_at = order.close_wanted_at
    if wanted_at is None or money.holds(order):
        return
    at_risk = Sum(order.amount, order.currency)
    asked = [each for each in order.attempts if not each.finished and each.tried_since(wanted_at)]
    if silent := [each for each in asked if each.failures >= FAILURES_UNTIL_STUCK]:
        yield Reason.PROVIDER_UNREACHABLE, at_risk, f"{silent[0].account}: {silent[0].error}"
        return
    if order.question and order.question.failures >= FAILURES_UNTIL_STUCK:
        yield Reason.SHOP_UNREACHABLE, at_risk, order.question.error
        return
    if now >= (unsettled_at(order) or now + 1):
        yield Reason.UNSETTLED, at_risk, None


def unsettled_at(order: Order) -> Instant | None:
    """When a payment that will not close needs a person. Waiting for its turn is no such thing."""
    wanted_at = order.close_wanted_at
    if wanted_at is None:
        return None
    for each in order.attempts:
        resists = each.state == State.PROCESSING or each.refusals > 1
        if resists and not each.finished and each.tried_since(wanted_at):
            return min(wanted_at, order.deadline) + UNSETTLED_AFTER
    return None


def _with_what_went_back(order: Order, findings: list[Finding]) -> list[Finding]:
    """Until a person has seen it, nobody is asked to decide about sums that it puts in doubt."""
    gone = next(went_back.findings(order), None)
    if gone is None:
        return findings
    in_doubt = (Reason.AMOUNT_MISMATCH, Reason.OVERPAID, Reason.PAID_AFTER_CLOSE)
    return [(Reason.MONEY_WENT_BACK, *gone), *(each for each in findings if each[0] not in in_doubt)]


def _confirming_findings(order: Order, now: Instant) -> Iterator[Finding]:
    silent = [each for each in confirming.awaited(order, now) if each.failures >= FAILURES_UNTIL_STUCK]
    for attempt in silent[:1]:
        at_risk = Sum(order.amount, order.currency)
        yield Reason.PROVIDER_UNREACHABLE, at_risk, f"{attempt.account}: {attempt.error}"


def _doubts(order: Order) -> Iterator[Finding]:
    """It is not asked again: a shop that has not heard of this money would cancel."""
    if order.status == Status.PAID and order.shop_may_have_cancelled:
        detail = "The money came while the shop had not answered. It may have cancelled this order."
        yield Reason.SHOP_UNREACHABLE, Sum(order.amount, order.currency), detail
