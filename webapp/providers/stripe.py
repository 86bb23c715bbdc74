"""Stripe PaymentIntents and Checkout Sessions. Money is always named by its PaymentIntent's id."""

import hashlib
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, Generic, Literal, TypeVar
from urllib.parse import quote

import stripe

from webapp.clock import DAY
from webapp.providers.messages import Amount, Code, Currency, Identifier, M, Message, is_fresh, read
from webapp.providers.protocol import (
    Answer,
    BadCallback,
    Cause,
    Money,
    NoAnswer,
    RefundAnswer,
    RefundNotice,
    RefundRequest,
    RefundState,
    Reply,
    State,
    Unavailable,
)
from webapp.providers.settings import StripeSettings
from webapp.providers.transport import Refused, Transport, failure

_OUR_REFUND_ID = "orderwatch_refund_id"  # a key in the refund's metadata
_RELEASED = "the authorisation was released"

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
_UNITS = {"ISK": Fraction(100), "UGX": Fraction(100), "MGA": Fraction(1, 100)}

T = TypeVar("T")


class _Charge(Message):
    status: Code
    amount: Amount
    amount_refunded: Amount = 0
    disputed: bool = False


class _NextAction(Message):
    type: str


class _Intent(Message):
    id: Identifier
    status: Code
    currency: Currency
    amount: Amount
    amount_capturable: Amount | None = None
    amount_received: Amount | None = None
    capture_method: Code | None = None
    latest_charge: _Charge | Identifier | None = None
    next_action: _NextAction | None = None


class _Session(Message):
    id: Identifier
    status: Literal["open", "complete", "expired"]
    payment_status: Literal["paid", "unpaid", "no_payment_required"]
    amount_subtotal: Amount | None = None
    amount_total: Amount | None = None
    recovered_from: Identifier | None = None
    currency: Currency | None = None
    payment_intent: _Intent | Identifier | None = None


class _Refund(Message):
    id: Identifier
    status: Code
    amount: Amount
    currency: Currency
    payment_intent: Identifier | None = None
    failure_reason: Code | None = None
    metadata: dict[str, object] | None = None


class _Dispute(Message):
    id: Identifier
    status: Code
    reason: Code = ""
    amount: Amount
    currency: Currency
    payment_intent: Identifier | None = None


Listed = TypeVar("Listed", _Refund, _Dispute)


class _Page(Message, Generic[T]):
    data: list[T]
    has_more: bool


class _Cause(Message):
    type: Code = ""
    code: Code | None = None


class _Error(Message):
    error: _Cause


class _Event(Message):
    type: str
    livemode: bool
    account: str | None = None


class _Data(Message, Generic[T]):
    object: T


class _About(Message, Generic[T]):
    data: _Data[T]


class _Connection(stripe.HTTPClient):
    """Carries the SDK's requests, so that they get the same deadline, pool and limits as all others."""

    name = "orderwatch"

    def __init__(self, transport: Transport) -> None:
        super().__init__()
        self._transport = transport

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None,
        post_data: Any = None,
        *,
        _usage: list[str] | None = None,
    ) -> tuple[str, int, Mapping[str, str]]:
        body = None if post_data is None else post_data.encode()
        path = url.removeprefix(stripe.DEFAULT_API_BASE)  # the transport has the account's own address
        response = self._transport.send(method.upper(), path, headers or {}, body)
        # Raised here because the SDK would log Stripe's own message, which can quote part of the key.
        if response.status != 200:
            raise _error(response.status, response.body)
        return response.body.decode(errors="replace"), response.status, {}


class Stripe:
    # A PaymentIntent never expires, so this is the longest that an order lives.
    longest_life = 90 * DAY
    refund_gap = 0

    def __init__(self, settings: StripeSettings) -> None:
        key = settings.secret.get_secret_value()
        self.identity = f"stripe {hashlib.sha256(key.encode()).hexdigest()[:12]} {settings.url.rstrip('/')}"
        self._live = key[2:].startswith("_live_")
        self._webhook_secret = settings.webhook_secret.get_secret_value()
        self._transport = Transport(settings)
        stripe.enable_telemetry = False  # it would write a file in the user's home folder
        logging.getLogger("stripe").setLevel(logging.WARNING)  # below that, it logs client secrets
        self._client = stripe.StripeClient(
            key, http_client=_Connection(self._transport), max_network_retries=0
        )

    def reference_fault(self, reference: str) -> str | None:
        if "_secret_" in reference:
            return "this is a client secret: give the id, which is the part before _secret_"
        if re.fullmatch(r"(pi|cs)_[A-Za-z0-9_]{1,250}", reference):
            return None
        return "a Stripe reference is the id of a PaymentIntent (pi_…) or a Checkout Session (cs_…)"

    def closes_safely(self, reference: str) -> bool:
        # Only an open session can be expired. Cancelling a PaymentIntent would release authorised money.
        return _is_session(reference)

    def query(self, reference: str) -> Answer:
        with self._transport.deadline():
            return self._ask(reference)

    def close(self, reference: str) -> Answer:
        with self._transport.deadline():
            # Cancelling also voids an authorisation and cannot be made conditional, so look just before.
            if not _is_session(reference) and (answer := self._ask(reference)).state is not State.OPEN:
                return answer
            try:
                return self._ask(reference, "/expire" if _is_session(reference) else "/cancel")
            except Refused:
                return self._ask(reference)

    def refund(self, request: RefundRequest) -> RefundAnswer:
        if _is_session(request.transaction_id):
            return RefundAnswer(RefundState.FAILED, "no PaymentIntent: refund it in Stripe's dashboard")
        amount = request.amount * _UNITS.get(request.currency, Fraction(1))
        if amount.denominator != 1:
            return RefundAnswer(RefundState.FAILED, f"Stripe refunds only whole {request.currency}")
        with self._transport.deadline():
            intent = self._call(_Intent, "get", _path(request.transaction_id))
            if intent.status in {"requires_capture", "canceled"}:
                return self._release(intent, request)
            # Stripe forgets an idempotency key after a day; the id in the metadata stays.
            known = self._find_refund(request) if request.repeated else None
            return _refund_answer(known) if known else self._send_refund(request, int(amount))

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> Sequence[Answer | RefundNotice]:
        self._verify(headers.get("stripe-signature", ""), body)
        try:
            event = read(_Event, body)
            if event.account or event.livemode != self._live:
                raise BadCallback("the event is for another account or mode (live or test)")
            return _news(event.type, body)
        except NoAnswer as fault:
            raise BadCallback(str(fault)) from None

    def callback_reply(self, refusal: BadCallback | None) -> Reply:
        return Reply(400, str(refusal).encode()) if refusal else Reply(200)

    def _ask(self, reference: str, action: str = "") -> Answer:
        method, path = "post" if action else "get", _path(reference) + action
        if _is_session(reference):
            session = self._call(_Session, method, path, expand=["payment_intent.latest_charge"])
            answer, intent = _session_answer(session), session.payment_intent
        else:
            intent = self._call(_Intent, method, path, expand=["latest_charge"])
            answer = _released_authorisation(intent) or _intent_answer(intent)
        if answer.reference != reference:
            raise NoAnswer("Stripe answered about another payment")
        if isinstance(intent, _Intent) and intent.status == "succeeded":
            return replace(answer, refunds=tuple(self._gone_back(intent)))
        return answer

    def _gone_back(self, intent: _Intent) -> Iterator[RefundNotice]:
        """An intent stays "succeeded" whatever becomes of its money. Only its charge tells."""
        charge = intent.latest_charge
        if isinstance(charge, _Charge) and charge.amount_refunded:
            for refund in self._list(_Page[_Refund], "/v1/refunds", intent.id):
                yield _refund_notice(intent.id, refund)
        if isinstance(charge, _Charge) and charge.disputed:
            for dispute in self._list(_Page[_Dispute], "/v1/disputes", intent.id):
                yield _dispute_notice(intent.id, dispute)

    def _release(self, intent: _Intent, request: RefundRequest) -> RefundAnswer:
        """Money that is only authorised goes back by cancelling, which releases all of it."""
        if intent.status == "requires_capture":
            if request.amount != request.paid_amount:
                return RefundAnswer(RefundState.FAILED, "capture it before refunding a part")
            if self._call(_Intent, "post", f"{_path(intent.id)}/cancel").status != "canceled":
                raise NoAnswer("Stripe did not release the authorisation")
        return RefundAnswer(RefundState.SUCCEEDED, _RELEASED)

    def _send_refund(self, request: RefundRequest, amount: int) -> RefundAnswer:
        try:
            refund = self._call(
                _Refund,
                "post",
                "/v1/refunds",
                payment_intent=request.transaction_id,
                amount=amount,
                metadata={_OUR_REFUND_ID: request.refund_id},
                idempotency_key=request.refund_id,
            )
        except Refused as refusal:
            return RefundAnswer(RefundState.FAILED, str(refusal))
        return _refund_answer(refund)

    def _find_refund(self, request: RefundRequest) -> _Refund | None:
        refunds = self._list(_Page[_Refund], "/v1/refunds", request.transaction_id)
        return next((refund for refund in refunds if _refund_id(refund) == request.refund_id), None)

    def _list(self, shape: type[_Page[Listed]], path: str, intent_id: str) -> Iterator[Listed]:
        search = {"payment_intent": intent_id, "limit": "100"}
        while True:
            page = self._call(shape, "get", path, **search)
            yield from page.data
            if not (page.has_more and page.data):
                return
            search["starting_after"] = page.data[-1].id

    def _call(self, shape: type[M], method: str, path: str, **parameters: object) -> M:
        try:
            return read(shape, self._client.raw_request(method, path, **parameters).body)
        except stripe.StripeError:
            raise NoAnswer("Stripe's reply is not JSON") from None

    def _verify(self, signature: str, body: bytes) -> None:
        try:
            stripe.WebhookSignature.verify_header(body.decode(), signature, self._webhook_secret)
        except (stripe.SignatureVerificationError, UnicodeError):
            # The SDK's own message can quote the end of the secret.
            raise BadCallback("the signature does not match webhook_secret") from None
        # The SDK's tolerance would let a time in the future through.
        signed_at = next(part for part in signature.split(",") if part.startswith("t="))
        if not is_fresh(signed_at.removeprefix("t=")):
            raise BadCallback("the event's time is 5 minutes or more from our clock")


def _is_session(stripe_id: str) -> bool:
    return stripe_id.startswith("cs_")


def _path(stripe_id: str) -> str:
    collection = "checkout/sessions" if _is_session(stripe_id) else "payment_intents"
    return f"/v1/{collection}/{quote(stripe_id, safe='')}"


def _error(status: int, body: bytes) -> NoAnswer:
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


def _news(event_type: str, body: bytes) -> list[Answer | RefundNotice]:
    subject = event_type.rpartition(".")[0]
    if subject == "payment_intent":
        return [_intent_answer(read(_About[_Intent], body).data.object)]
    if subject == "checkout.session":
        session = read(_About[_Session], body).data.object
        if event_type == "checkout.session.async_payment_failed":
            return [Answer(session.id, State.CLOSED)]
        return [_session_answer(session)] if session.currency else []  # one that only saves a card has none
    if subject in {"refund", "charge.refund"}:
        refund = read(_About[_Refund], body).data.object
        return [_refund_notice(refund.payment_intent, refund)] if refund.payment_intent else []
    if subject == "charge.dispute":
        dispute = read(_About[_Dispute], body).data.object
        return [_dispute_notice(dispute.payment_intent, dispute)] if dispute.payment_intent else []
    return []


def _intent_answer(intent: _Intent) -> Answer:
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
    amount = _minor_units(intent.amount if taken is None else taken, intent.currency)
    captured = not authorised and intent.capture_method == "manual"
    money = Money(intent.id, amount, intent.currency)
    return Answer(intent.id, state, money, captured=captured, authorised=authorised)


def _released_authorisation(intent: _Intent) -> Answer | None:
    """It may have come just before our cancel. Only the charge tells it from a card that was declined."""
    charge = intent.latest_charge
    if (intent.status, intent.capture_method) != ("canceled", "manual"):
        return None
    if not isinstance(charge, _Charge) or charge.status != "succeeded":
        return None
    money = Money(intent.id, _minor_units(charge.amount, intent.currency), intent.currency)
    return Answer(intent.id, State.PAID, money, money.amount, authorised=True, released=True)


def _session_answer(session: _Session) -> Answer:
    answer = _session_state(session)
    money, subtotal, total = answer.money, session.amount_subtotal, session.amount_total
    if money and subtotal is not None and total is not None and subtotal != total:
        subtotal, total = _minor_units(subtotal, money.currency), _minor_units(total, money.currency)
        money = replace(money, subtotal=subtotal, adjustment=total - subtotal)
    return replace(answer, reference=session.id, money=money, replaces=session.recovered_from)


def _session_state(session: _Session) -> Answer:
    # A session for nothing says no_payment_required from the start, so the status comes first.
    if session.status != "complete" and session.payment_status != "paid":
        return Answer(session.id, State.OPEN if session.status == "open" else State.CLOSED)
    intent = session.payment_intent
    if isinstance(intent, _Intent):
        # The session goes on saying "unpaid" when its intent is authorised, is cancelled or has failed.
        answer, unpaid = _intent_answer(intent), session.payment_status == "unpaid"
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
    money = Money(intent or session.id, _minor_units(amount, session.currency), session.currency)
    return Answer(session.id, State.PAID, money)


def _refund_notice(intent_id: str, refund: _Refund) -> RefundNotice:
    amount = _minor_units(refund.amount, refund.currency)
    return RefundNotice(intent_id, _refund_id(refund), _refund_answer(refund).state, amount)


def _dispute_notice(intent_id: str, dispute: _Dispute) -> RefundNotice:
    state = _DISPUTE_STATES.get(dispute.status, RefundState.PENDING)
    amount = _minor_units(dispute.amount, dispute.currency)
    return RefundNotice(intent_id, dispute.id, state, amount, dispute.reason or None, Cause.DISPUTE)


def _refund_id(refund: _Refund) -> str:
    ours = (refund.metadata or {}).get(_OUR_REFUND_ID)
    return ours if isinstance(ours, str) and re.fullmatch(r"[A-Za-z0-9]{1,64}", ours) else refund.id


def _refund_answer(refund: _Refund) -> RefundAnswer:
    state = _REFUND_STATES.get(refund.status)
    if not state:
        raise NoAnswer(f"Stripe gave an unknown refund status, {refund.status}")
    return RefundAnswer(state, refund.failure_reason or "")


def _minor_units(amount: int, currency: str) -> int:
    converted = amount / _UNITS.get(currency, Fraction(1))
    if converted.denominator != 1:
        raise NoAnswer(f"Stripe gave a fraction of one {currency}")
    return int(converted)
