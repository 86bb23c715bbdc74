"""Stripe's objects and events, and what each says of a payment."""

import re
from dataclasses import replace
from fractions import Fraction
from typing import Generic, Literal, TypeVar
from urllib.parse import quote

from webapp.providers.messages import Amount, Code, Currency, Identifier, Message, read
from webapp.providers.protocol import (
    Answer,
    Cause,
    Money,
    NoAnswer,
    RefundAnswer,
    RefundNotice,
    RefundState,
    State,
    Unavailable,
)
from webapp.providers.transport import Refused, failure

OUR_REFUND_ID = "orderwatch_refund_id"  # a key in the refund's metadata
RELEASED = "the authorisation was released"

_INTENT_STATES = {
    "requires_payment_method": State.OPEN,
    "requires_confirmation": State.OPEN,
    "requires_action": State.OPEN,
    "processing": State.PROCESSING,
    "requires_capture": State.PAID,  # the buyer has done their part
    "succeeded": State.PAID,
    "canceled": State.CLOSED,
}
_REFUND_STATES = {
    "pending": RefundState.PENDING,
    "requires_action": RefundState.PENDING,
    "succeeded": RefundState.SUCCEEDED,
    "failed": RefundState.FAILED,
    "canceled": RefundState.FAILED,
}
# Any other status leaves the money in doubt.
_DISPUTE_STATES = {
    "lost": RefundState.SUCCEEDED,
    "won": RefundState.FAILED,
    "warning_closed": RefundState.FAILED,
}
# The buyer holds a voucher to pay in cash, and may have done so already.
_VOUCHERS = {f"{method}_display_details" for method in ("boleto", "konbini", "multibanco", "oxxo")}
# Stripe's units in one ISO 4217 minor unit, where the two differ.
UNITS = {"ISK": Fraction(100), "UGX": Fraction(100), "MGA": Fraction(1, 100)}

T = TypeVar("T")


class Charge(Message):
    status: Code
    amount: Amount
    amount_refunded: Amount = 0
    disputed: bool = False


class _NextAction(Message):
    type: str


class Intent(Message):
    id: Identifier
    status: Code
    currency: Currency
    amount: Amount
    amount_capturable: Amount | None = None
    amount_received: Amount | None = None
    capture_method: Code | None = None
    latest_charge: Charge | Identifier | None = None
    next_action: _NextAction | None = None


class Session(Message):
    id: Identifier
    status: Literal["open", "complete", "expired"]
    payment_status: Literal["paid", "unpaid", "no_payment_required"]
    amount_subtotal: Amount | None = None
    amount_total: Amount | None = None
    recovered_from: Identifier | None = None
    currency: Currency | None = None
    payment_intent: Intent | Identifier | None = None


class StripeRefund(Message):
    id: Identifier
    status: Code
    amount: Amount
    currency: Currency
    payment_intent: Identifier | None = None
    failure_reason: Code | None = None
    metadata: dict[str, object] | None = None


class Dispute(Message):
    id: Identifier
    status: Code
    reason: Code = ""
    amount: Amount
    currency: Currency
    payment_intent: Identifier | None = None


Listed = TypeVar("Listed", StripeRefund, Dispute, Session)


class Page(Message, Generic[T]):
    data: list[T]
    has_more: bool


class _Cause(Message):
    type: Code = ""
    code: Code | None = None


class _Error(Message):
    error: _Cause


class Event(Message):
    type: str
    livemode: bool
    account: str | None = None


class _Data(Message, Generic[T]):
    object: T


class _About(Message, Generic[T]):
    data: _Data[T]


def is_session(stripe_id: str) -> bool:
    return stripe_id.startswith("cs_")


def path_of(stripe_id: str) -> str:
    collection = "checkout/sessions" if is_session(stripe_id) else "payment_intents"
    return f"/v1/{collection}/{quote(stripe_id, safe='')}"


def error_of(status: int, body: bytes) -> NoAnswer:
    try:
        cause = read(_Error, body).error
    except NoAnswer:
        return failure(status)
    if status == 403:
        return Unavailable("Stripe answered HTTP 403: the API key lacks a permission")
    if (
        status in {400, 402}
        and cause.type in {"invalid_request_error", "card_error"}
        and cause.code != "rate_limit"
    ):
        return Refused(cause.code or cause.type)
    return failure(status, cause.code or cause.type)


def news_in(event_type: str, body: bytes) -> list[Answer | RefundNotice]:
    subject = event_type.rpartition(".")[0]
    if subject == "payment_intent":
        return [intent_answer(read(_About[Intent], body).data.object)]
    if subject == "checkout.session":
        session = read(_About[Session], body).data.object
        if event_type == "checkout.session.async_payment_failed":
            return [Answer(session.id, State.CLOSED)]
        return [session_answer(session)] if session.currency else []  # one that only saves a card has none
    if subject in {"refund", "charge.refund"}:
        refund = read(_About[StripeRefund], body).data.object
        return [refund_notice(refund.payment_intent, refund)] if refund.payment_intent else []
    if subject == "charge.dispute":
        dispute = read(_About[Dispute], body).data.object
        return [dispute_notice(dispute.payment_intent, dispute)] if dispute.payment_intent else []
    return []


def intent_answer(intent: Intent) -> Answer:
    state = _INTENT_STATES.get(intent.status)
    if not state:
        raise NoAnswer(f"Stripe gave an unknown status, {intent.status}")
    if intent.status == "requires_action" and intent.next_action and intent.next_action.type in _VOUCHERS:
        return Answer(intent.id, State.PROCESSING)
    if state is State.CLOSED:
        # An intent that we counted as paid and that is now cancelled was an authorisation, since released.
        return Answer(intent.id, state, closed_means_refunded=True, released=True)
    if state is not State.PAID:
        return Answer(intent.id, state)
    authorised = intent.status == "requires_capture"
    taken = intent.amount_capturable if authorised else intent.amount_received
    amount = minor_units(intent.amount if taken is None else taken, intent.currency)
    captured = not authorised and intent.capture_method == "manual"
    money = Money(intent.id, amount, intent.currency)
    return Answer(intent.id, state, money, captured=captured, authorised=authorised)


def released_authorisation(intent: Intent) -> Answer | None:
    """It may have come just before our cancel. Only the charge tells it from a card that was declined."""
    charge = intent.latest_charge
    if (intent.status, intent.capture_method) != ("canceled", "manual"):
        return None
    if not isinstance(charge, Charge) or charge.status != "succeeded":
        return None
    money = Money(intent.id, minor_units(charge.amount, intent.currency), intent.currency)
    return Answer(intent.id, State.PAID, money, money.amount, authorised=True, released=True)


def session_answer(session: Session) -> Answer:
    answer = _session_state(session)
    money, subtotal, total = answer.money, session.amount_subtotal, session.amount_total
    if money and subtotal is not None and total is not None and subtotal != total:
        subtotal, total = minor_units(subtotal, money.currency), minor_units(total, money.currency)
        money = replace(money, subtotal=subtotal, adjustment=total - subtotal)
    return replace(answer, reference=session.id, money=money, replaces=session.recovered_from)


def _session_state(session: Session) -> Answer:
    # A session for nothing says no_payment_required from the start, so the status comes first.
    if session.status != "complete" and session.payment_status != "paid":
        return Answer(session.id, State.OPEN if session.status == "open" else State.CLOSED)
    intent = session.payment_intent
    if isinstance(intent, Intent):
        # The session goes on saying "unpaid" when its intent is authorised, is cancelled or has failed.
        answer, unpaid = intent_answer(intent), session.payment_status == "unpaid"
        if answer.money or (unpaid and answer.state is State.CLOSED):
            return answer
        if unpaid and intent.status == "requires_payment_method":
            return Answer(session.id, State.CLOSED)  # nobody can confirm a complete session's intent again
        intent = intent.id
    if session.payment_status == "unpaid":
        return Answer(session.id, State.PROCESSING)
    # With no payment required, no money came.
    amount = session.amount_total if session.payment_status == "paid" else 0
    if amount is None or not session.currency:
        raise NoAnswer("the Checkout Session has no amount")
    money = Money(intent or session.id, minor_units(amount, session.currency), session.currency)
    return Answer(session.id, State.PAID, money)


def refund_notice(intent_id: str, refund: StripeRefund) -> RefundNotice:
    amount, answer = minor_units(refund.amount, refund.currency), refund_answer(refund)
    return RefundNotice(intent_id, refund_id_of(refund), answer.state, amount, answer.detail or None)


def dispute_notice(intent_id: str, dispute: Dispute) -> RefundNotice:
    state = _DISPUTE_STATES.get(dispute.status, RefundState.PENDING)
    amount = minor_units(dispute.amount, dispute.currency)
    return RefundNotice(intent_id, dispute.id, state, amount, dispute.reason or None, Cause.DISPUTE)


def refund_id_of(refund: StripeRefund) -> str:
    ours = (refund.metadata or {}).get(OUR_REFUND_ID)
    return ours if isinstance(ours, str) and re.fullmatch(r"[A-Za-z0-9]{1,64}", ours) else refund.id


def refund_answer(refund: StripeRefund) -> RefundAnswer:
    state = _REFUND_STATES.get(refund.status)
    if not state:
        raise NoAnswer(f"Stripe gave an unknown refund status, {refund.status}")
    return RefundAnswer(state, refund.failure_reason or "")


def minor_units(amount: int, currency: str) -> int:
    converted = amount / UNITS.get(currency, Fraction(1))
    if converted.denominator != 1:
        raise NoAnswer(f"Stripe gave a fraction of one {currency}")
    return int(converted)
