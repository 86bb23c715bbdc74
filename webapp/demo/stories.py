"""What became of the history's orders: the everyday stories, and one for each kind of case."""

from collections.abc import Callable
from zlib import crc32

from webapp.clock import DAY, MILLISECOND, MINUTE, SECOND, Duration, Instant, to_datetime
from webapp.demo.buyers import TIME_TO_PAY, Buyer, Plan
from webapp.demo.past import SHOP, Past, Story
from webapp.demo.shop_table import receipt_of
from webapp.demo.staff import SCRIPTED
from webapp.orders import cases
from webapp.orders.model import Actor, Call, Order
from webapp.orders.reasons import Reason
from webapp.orders.review import review
from webapp.orders.timers import Timer
from webapp.payments import attempts, refund_news, refunds
from webapp.providers.protocol import Answer, NoAnswer, RefundAnswer, RefundState, State
from webapp.verbs import holding, lifecycle, processing_errors
from webapp.verbs.questions import ShopAnswer

A_CALL = 40 * MILLISECOND


def everyday(buyer: Buyer, past: Past, order: Order) -> Story:
    if buyer.plan is Plan.WALKS_AWAY:
        yield from _walks_away(past, order)
        return
    if buyer.plan is Plan.PAYS_AT_COUNTER:
        yield from _reaches_its_deadline(past, order)
        past.ask_shop(order, ShopAnswer("paid", reference=receipt_of(order.number), separate=True))
    else:
        yield order.created_at + buyer.pays_after
        answer = past.take_money(order.number, order.amount, order.currency)
        if buyer.plan is Plan.PAYS:
            past.call_back(order, answer)
        else:
            yield from _reaches_its_deadline(past, order)
            past.check(order, answer)
    yield from _is_confirmed(past, order)


def _reaches_its_deadline(past: Past, order: Order) -> Story:
    yield order.deadline
    past.ring(Timer.PAY, order)
    yield past.book.now + A_CALL


def _walks_away(past: Past, order: Order) -> Story:
    yield from _reaches_its_deadline(past, order)
    if order.attempts:
        past.check(order, Answer(order.number, State.OPEN))
        yield past.book.now + A_CALL
        past.gateway.set_state(order.number, "closed")
        past.check(order, Answer(order.number, State.CLOSED), Call.CLOSE)
        yield past.book.now + A_CALL
    past.ask_shop(order, ShopAnswer("closed"))


def pays_late_unheard(past: Past, order: Order) -> Story:
    """Left for the day's statement to find."""
    yield from _walks_away(past, order)
    past.take_money(order.number, order.amount, order.currency)


def _is_confirmed(past: Past, order: Order) -> Story:
    yield past.book.now + order.confirm_after
    for attempt in order.attempts:  # the provider says that the money is still there
        attempt.tried_at = attempt.answered_at = past.book.now
    past.ring(Timer.CONFIRM, order)


def _a_while_after_ordering(past: Past, order: Order) -> Instant:
    window = min(order.deadline, past.present, order.created_at + 2 * MINUTE) - order.created_at
    return order.created_at + window * (10 + crc32(order.number.encode()) % 70) // 100


def _gets_no_answer(past: Past, order: Order) -> Story:
    yield order.deadline
    past.gateway.unanswered.add(order.number)
    past.ring(Timer.PAY, order)
    while past.book.now < past.present - MINUTE:
        past.check(order, NoAnswer("HTTP 503"))
        yield order.attempts[0].due_at or past.present


def _stays_processing(past: Past, order: Order) -> Story:
    yield order.deadline
    past.gateway.set_state(order.number, "processing")
    past.ring(Timer.PAY, order)
    past.check(order, Answer(order.number, State.PROCESSING))
    yield past.book.now + cases.UNSETTLED_AFTER
    past.ring(Timer.PAY, order)


def _pays_late(past: Past, order: Order) -> Story:
    yield from _walks_away(past, order)
    yield past.book.now + 50 * SECOND
    past.pay(order)


def _pays_too_little(past: Past, order: Order) -> Story:
    yield _a_while_after_ordering(past, order)
    past.pay(order, order.amount - 5_00)


def _pays_twice(past: Past, order: Order) -> Story:
    second = f"{order.number}-2"
    yield order.created_at + 20 * SECOND
    past.book.actor = SHOP
    attempts.register(past.book, order, past.account.new_attempt(second))
    yield past.book.now + 15 * SECOND
    past.pay(order)
    past.call_back(order, past.take_money(second, order.amount, order.currency))


def _pays_under_another_reference(past: Past, order: Order) -> Story:
    """The reference is the clue by which an admin can attach the money."""
    yield _a_while_after_ordering(past, order)
    past.call_back(None, past.take_money(f"{order.number}-TRANSFER", order.amount, order.currency))


def _waits_for_support(past: Past, order: Order) -> Story:
    yield from _pays_late(past, order)
    yield past.book.now + (2 + crc32(order.number.encode()) % 9) * MINUTE
    past.book.actor = SCRIPTED


def _is_reopened(past: Past, order: Order) -> Story:
    yield from _waits_for_support(past, order)
    lifecycle.reopen(past.book, order, past.items[order.number], TIME_TO_PAY, None)
    review(past.book, order)
    yield from _is_confirmed(past, order)


def _is_refunded(past: Past, order: Order) -> Story:
    yield from _asks_for_a_refund(past, order, RefundAnswer(RefundState.SUCCEEDED))
    refund_id = past.gateway.refund_in_dashboard(order.number, order.amount)
    refund = past.gateway.refunds[order.refunds[0].id] = past.gateway.refunds.pop(refund_id)
    refund.at = to_datetime(past.book.now)


def _is_refused_a_refund(past: Past, order: Order) -> Story:
    refusal = RefundAnswer(RefundState.FAILED, "The merchant's balance was too low.")
    yield from _asks_for_a_refund(past, order, refusal)


def _asks_for_a_refund(past: Past, order: Order, answer: RefundAnswer) -> Story:
    yield from _waits_for_support(past, order)
    refunds.request(past.book, order, None)
    review(past.book, order)
    yield past.book.now + A_CALL
    past.book.actor = past.account.actor
    refund_news.record_call(past.book, order, order.refunds[0], answer, past.book.now)
    review(past.book, order)


def _is_disputed(past: Past, order: Order) -> Story:
    yield _a_while_after_ordering(past, order)
    past.pay(order)
    yield past.book.now + 30 * SECOND
    past.book.actor = SCRIPTED
    holding.hold(past.book, order, "The buyer wants to change the address.")
    review(past.book, order)


def _is_set_aside(past: Past, order: Order) -> Story:
    """Nothing really failed, and the case says so. It has an owner, so the overview raises no alarm."""
    yield _a_while_after_ordering(past, order)
    past.book.actor = Actor("system:closer")
    processing_errors.set_aside(past.book, order.id, "staged for the demo; Re-query clears it")
    (case,) = order.open_cases
    case.owner = SCRIPTED.name


SETTLED_CASES = (_is_reopened, _is_reopened, _is_refunded)
# With the time to pay. It is long where resolving the case would otherwise let a timer close the order,
# and so put a made-up delay among the measured ones.
CASES: dict[Reason, tuple[Callable[[Past, Order], Story], Duration]] = {
    Reason.PROVIDER_UNREACHABLE: (_gets_no_answer, 10 * MINUTE),
    Reason.UNSETTLED: (_stays_processing, 2 * MINUTE),
    Reason.PAID_AFTER_CLOSE: (_pays_late, 2 * MINUTE),
    Reason.AMOUNT_MISMATCH: (_pays_too_little, 2 * DAY),
    Reason.OVERPAID: (_pays_twice, 2 * MINUTE),
    Reason.UNMATCHED_PAYMENT: (_pays_under_another_reference, 2 * DAY),
    Reason.REFUND_FAILED: (_is_refused_a_refund, 2 * MINUTE),
    Reason.ON_HOLD: (_is_disputed, 2 * MINUTE),
    Reason.PROCESSING_ERROR: (_is_set_aside, 2 * DAY),
}
