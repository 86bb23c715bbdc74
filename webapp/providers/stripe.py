"""Stripe PaymentIntents and Checkout Sessions. Money is always named by its PaymentIntent's id."""

import hashlib
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import stripe

from webapp.clock import DAY
from webapp.providers.messages import M, is_fresh, read
from webapp.providers.protocol import (
    Answer,
    BadCallback,
    NoAnswer,
    RefundAnswer,
    RefundNotice,
    RefundRequest,
    RefundState,
    Reply,
    State,
)
from webapp.providers.settings import StripeSettings
from webapp.providers.stripe_objects import (
    OUR_REFUND_ID,
    RELEASED,
    UNITS,
    Charge,
    Dispute,
    Event,
    Intent,
    Listed,
    Page,
    Session,
    StripeRefund,
    dispute_notice,
    error_of,
    intent_answer,
    is_session,
    news_in,
    path_of,
    refund_answer,
    refund_id_of,
    refund_notice,
    released_authorisation,
    session_answer,
)
from webapp.providers.transport import Refused, Transport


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
            raise error_of(response.status, response.body)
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
        return is_session(reference)

    def query(self, reference: str) -> Answer:
        with self._transport.deadline():
            return self._ask(reference)

    def may_have_checkout(self, reference: str) -> bool:
        return not is_session(reference)

    def checkouts_of(self, reference: str) -> Sequence[str]:
        with self._transport.deadline():
            return [each.id for each in self._list(Page[Session], "/v1/checkout/sessions", reference)]

    def close(self, reference: str) -> Answer:
        with self._transport.deadline():
            # Cancelling also voids an authorisation and cannot be made conditional, so look just before.
            if not is_session(reference) and (answer := self._ask(reference)).state is not State.OPEN:
                return answer
            try:
                return self._ask(reference, "/expire" if is_session(reference) else "/cancel")
            except Refused:
                return self._ask(reference)

    def refund(self, request: RefundRequest) -> RefundAnswer:
        if is_session(request.transaction_id):
            return RefundAnswer(RefundState.FAILED, "no PaymentIntent: refund it in Stripe's dashboard")
        amount = request.amount * UNITS.get(request.currency, Fraction(1))
        if amount.denominator != 1:
            return RefundAnswer(RefundState.FAILED, f"Stripe refunds only whole {request.currency}")
        with self._transport.deadline():
            intent = self._call(Intent, "get", path_of(request.transaction_id))
            if intent.status in {"requires_capture", "canceled"}:
                return self._release(intent, request)
            # Stripe forgets an idempotency key after a day; the id in the metadata stays.
            known = self._find_refund(request) if request.repeated else None
            return refund_answer(known) if known else self._send_refund(request, int(amount))

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> Sequence[Answer | RefundNotice]:
        self._verify(headers.get("stripe-signature", ""), body)
        try:
            event = read(Event, body)
            if event.account or event.livemode != self._live:
                raise BadCallback("the event is for another account or mode (live or test)")
            return news_in(event.type, body)
        except NoAnswer as fault:
            raise BadCallback(str(fault)) from None

    def callback_reply(self, refusal: BadCallback | None) -> Reply:
        return Reply(400, str(refusal).encode()) if refusal else Reply(200)

    def _ask(self, reference: str, action: str = "") -> Answer:
        method, path = "post" if action else "get", path_of(reference) + action
        if is_session(reference):
            session = self._call(Session, method, path, expand=["payment_intent.latest_charge"])
            answer, intent = session_answer(session), session.payment_intent
        else:
            intent = self._call(Intent, method, path, expand=["latest_charge"])
            answer = released_authorisation(intent) or intent_answer(intent)
        if answer.reference != reference:
            raise NoAnswer("Stripe answered about another payment")
        if isinstance(intent, Intent) and intent.status == "succeeded":
            return replace(answer, refunds=tuple(self._gone_back(intent)))
        return answer

    def _gone_back(self, intent: Intent) -> Iterator[RefundNotice]:
        """An intent stays "succeeded" whatever becomes of its money. Only its charge tells."""
        charge = intent.latest_charge
        if isinstance(charge, Charge) and charge.amount_refunded:
            for refund in self._list(Page[StripeRefund], "/v1/refunds", intent.id):
                yield refund_notice(intent.id, refund)
        if isinstance(charge, Charge) and charge.disputed:
            for dispute in self._list(Page[Dispute], "/v1/disputes", intent.id):
                yield dispute_notice(intent.id, dispute)

    def _release(self, intent: Intent, request: RefundRequest) -> RefundAnswer:
        """Money that is only authorised goes back by cancelling, which releases all of it."""
        if intent.status == "requires_capture":
            if request.amount != request.paid_amount:
                return RefundAnswer(RefundState.FAILED, "capture it before refunding a part")
            if self._call(Intent, "post", f"{path_of(intent.id)}/cancel").status != "canceled":
                raise NoAnswer("Stripe did not release the authorisation")
        return RefundAnswer(RefundState.SUCCEEDED, RELEASED)

    def _send_refund(self, request: RefundRequest, amount: int) -> RefundAnswer:
        try:
            refund = self._call(
                StripeRefund,
                "post",
                "/v1/refunds",
                payment_intent=request.transaction_id,
                amount=amount,
                metadata={OUR_REFUND_ID: request.refund_id},
                idempotency_key=request.refund_id,
            )
        except Refused as refusal:
            return RefundAnswer(RefundState.FAILED, str(refusal))
        return refund_answer(refund)

    def _find_refund(self, request: RefundRequest) -> StripeRefund | None:
        refunds = self._list(Page[StripeRefund], "/v1/refunds", request.transaction_id)
        return next((refund for refund in refunds if refund_id_of(refund) == request.refund_id), None)

    def _list(self, shape: type[Page[Listed]], path: str, intent_id: str) -> Iterator[Listed]:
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
