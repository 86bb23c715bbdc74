"""Money going back, and the other ways in which an admin ends a money case."""

import secrets

from sqlalchemy import delete

from webapp.clock import DAY, HOUR, MINUTE, Instant
from webapp.orders import cases, money
from webapp.orders.book import Book
from webapp.orders.model import Acceptance, Order, Payment, Refund, RefundKind, Status
from webapp.orders.reasons import MONEY_CASES, Reason
from webapp.orders.schedule import back_off
from webapp.providers.protocol import NoAnswer, RefundAnswer, RefundNotice, RefundState
from webapp.refusals import Refusal
from webapp.store.tables.orders import refunds

# News can come out of order. A refund that succeeded can still bounce; one that failed is over.
_PROGRESS: list[str] = [RefundState.PENDING, RefundState.SUCCEEDED, RefundState.FAILED]
_EVENTS: dict[str, str] = {
    RefundState.PENDING: "payment.refund_requested",
    RefundState.SUCCEEDED: "payment.refunded",
    RefundState.FAILED: "payment.refund_failed",
}


def in_flight(order: Order) -> list[Refund]:
    return [r for r in order.refunds if r.kind == RefundKind.OURS and r.state == RefundState.PENDING]


def request(book: Book, order: Order, reason: str | None) -> None:
    """Return what the order does not need. The id is stored now and sent later, so it pays out once."""
    shares = money.surplus_by_payment(order)
    refundable = [(payment, amount) for payment, amount in shares if payment.account]
    if not refundable and not in_flight(order):
        if shares:
            message = (
                "No provider holds this money. Return it another way, then mark it as settled elsewhere."
            )
            raise Refusal("no_provider", message)
        if not order.refunds:
            raise Refusal("nothing_to_refund", "The order has no money that it does not need.")
    for payment, amount in refundable:
        refund = _add(book, order, payment, f"ow{secrets.token_hex(15)}", RefundKind.OURS, amount)
        _announce(book, order, refund, reason=reason)
    for refund in in_flight(order):
        refund.due_at = book.now
        book.accounts_to_call.add(str(refund.account))


def refusal_since(order: Order, moment: Instant) -> Refusal | None:
    for refund in order.refunds:
        if refund.state == RefundState.FAILED and (refund.settled_at or 0) >= moment:
            return Refusal(
                "refund_failed",
                f"The provider refused the refund. {refund.detail or ''}".strip(),
                detail=refund.detail,
            )
    return None


def record_call(
    book: Book, order: Order, refund: Refund, result: RefundAnswer | NoAnswer, asked_at: Instant
) -> None:
    refund.tried_at = asked_at
    if refund.state != RefundState.PENDING:
        return
    if isinstance(result, NoAnswer):
        refund.failures, refund.detail = refund.failures + 1, str(result)
        refund.due_at = book.now + back_off(refund.id, refund.failures, 5 * MINUTE)
        return
    refund.failures, refund.detail = 0, result.detail or None
    if result.state == RefundState.PENDING and refund.overdue:
        days = (asked_at - refund.requested_at) // DAY
        refund.detail = f"Still pending at the provider after {days} days. {result.detail or ''}".strip()
    refund.due_at = book.now + min(max((book.now - refund.requested_at) // 2, MINUTE // 30), HOUR)
    _progress(book, order, refund, result.state)


def hear(
    book: Book,
    order: Order | None,
    known: list[Refund],
    account: str,
    payment_id: str,
    currency: str,
    notice: RefundNotice,
) -> None:
    theirs = f"{account}:{notice.refund_id}"
    if refund := next((each for each in known if each.id in (notice.refund_id, theirs)), None):
        _progress(book, order, refund, notice.state)
        return
    order_id, kind = order.id if order else None, RefundKind.AT_PROVIDER
    refund = Refund(
        theirs, order_id, payment_id, account, kind, notice.amount, currency, book.now, notice.state
    )
    refund.detail = notice.detail
    if notice.state != RefundState.FAILED:
        _displace_shops_word(book, known, refund)
    book.add(None, refund)
    known.append(refund)
    _announce(book, order, refund)


def _displace_shops_word(book: Book, known: list[Refund], refund: Refund) -> None:
    """A shop that says it has refunded has usually done so at the provider, which now tells us too."""
    left = refund.amount
    for said in [r for r in known if (r.kind, r.payment_id) == (RefundKind.SHOP, refund.payment_id)]:
        share = min(left, said.amount)
        said.amount, left = said.amount - share, left - share
        if not said.amount:
            known.remove(said)
            book.tx.execute(delete(refunds).where(refunds.c.id == said.id))


def made_by_shop(book: Book, order: Order, total: int | bool) -> None:
    """For a closed order. `total` is all that has gone back so far, or True for everything."""
    gone = order.received - money.net(order)[order.currency]
    left = total - gone
    for payment, rest in money.surplus_by_payment(order):
        amount = rest if total is True else min(rest, left) if payment.currency == order.currency else 0
        if amount > 0:
            refund = _add(book, order, payment, secrets.token_hex(16), RefundKind.SHOP, amount)
            _progress(book, order, refund, RefundState.SUCCEEDED)
            left -= amount


def adopt(book: Book, order: Order, payment: Payment, refund: Refund) -> None:
    """A refund that was heard of before we knew that this is its payment."""
    refund.order_id, refund.payment_id = order.id, payment.id
    order.refunds.append(refund)
    _announce(book, order, refund)


def accept(book: Book, order: Order, reason: str | None) -> None:
    """Take the money that the order has, short, foreign or surplus, as its full payment."""
    refused = Reason.REFUND_FAILED in order.stuck and money.surplus(order) and order.status != Status.CLOSED
    if not (refused or {Reason.AMOUNT_MISMATCH, Reason.OVERPAID} & set(order.stuck)):
        raise Refusal("nothing_to_accept", "The order has no short or surplus money to accept.")
    if not _write_off_excess(order):
        _accept_net(book, order)
    book.record(order, "order.accepted", sums=dict(money.net(order)), reason=reason)


def settle_elsewhere(book: Book, order: Order, reference: str) -> None:
    if not MONEY_CASES & set(order.stuck):
        raise Refusal("nothing_to_settle", "The order has no open case about money.")
    if not _write_off_excess(order):
        _settle(book, order, reference)
    book.record(order, "order.settled_elsewhere", reference=reference)


def _settle(book: Book, order: Order, reference: str) -> None:
    unknown = cases.stalled_refunds(order)
    returned = [
        _add(book, order, payment, secrets.token_hex(16), RefundKind.ELSEWHERE, amount)
        for payment, amount in money.surplus_by_payment(order)
    ]
    for refund in (*unknown, *returned):
        refund.kind, refund.detail = RefundKind.ELSEWHERE, reference
        _progress(book, order, refund, RefundState.SUCCEEDED)
    if cases.falls_short(order):
        _accept_net(book, order)


def _write_off_excess(order: Order) -> bool:
    """Whether there was any. Its case showed nothing else, so nothing else is decided with it."""
    excess = money.returned_in_excess(order)
    for refund, amount in excess:
        refund.amount -= amount  # history keeps the full sum
    order.version += bool(excess)
    return bool(excess)


def return_unmatched(book: Book, payment: Payment, amount: int, reference: str) -> None:
    refund = _add(book, None, payment, secrets.token_hex(16), RefundKind.ELSEWHERE, amount)
    refund.detail = reference
    _progress(book, None, refund, RefundState.SUCCEEDED)


def _accept_net(book: Book, order: Order) -> None:
    order.withdraw_acceptance(book.now)
    for currency, amount in (money.net(order) or {order.currency: 0}).items():
        book.add(order, Acceptance(None, order.id, currency, amount))
    order.version += 1


def _add(book: Book, order: Order | None, payment: Payment, id: str, kind: RefundKind, amount: int) -> Refund:
    refund = Refund(
        id, payment.order_id, payment.id, payment.account, kind, amount, payment.currency, book.now
    )
    book.add(order, refund)
    return refund


def _progress(book: Book, order: Order | None, refund: Refund, state: str) -> None:
    if _PROGRESS.index(state) > _PROGRESS.index(refund.state):
        refund.state, refund.settled_at, refund.due_at = state, book.now, None
        _announce(book, order, refund)


def _announce(book: Book, order: Order | None, refund: Refund, reason: str | None = None) -> None:
    if order:
        order.version += 1
        facts = {"refund_id": refund.id, "amount": refund.amount, "currency": refund.currency}
        book.record(
            order, _EVENTS[refund.state], **facts, kind=refund.kind, detail=refund.detail, reason=reason
        )
