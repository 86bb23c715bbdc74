"""The gateway protocol: three URLs that a shop serves, for a provider with no adapter of its own."""

import re
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from typing import Literal

from pydantic_core import to_json
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from webapp.clock import DAY
from webapp.providers.messages import (
    LONGEST_IDENTIFIER,
    Amount,
    Currency,
    Identifier,
    Message,
    Moment,
    instant,
    read,
)
from webapp.providers.protocol import (
    Answer,
    BadCallback,
    Money,
    NoAnswer,
    RefundAnswer,
    RefundRequest,
    RefundState,
    Reply,
    State,
    Unavailable,
)
from webapp.providers.settings import GatewaySettings
from webapp.providers.transport import Transport, failure

_REFERENCE = re.compile(rf"[^\x00-\x1f\x7f\ud800-\udfff]{{1,{LONGEST_IDENTIFIER}}}")


class _Status(Message):
    state: Literal["open", "processing", "paid", "closed", "not_found"]


class _Payment(Message):
    transaction_id: Identifier
    amount: Amount
    currency: Currency
    paid_at: Moment | None = None
    refunded: Amount | None = None


class _Callback(Message):
    reference: Identifier


class _Refund(Message):
    state: RefundState


class Gateway:
    longest_life = DAY
    refund_gap = 0

    def __init__(self, settings: GatewaySettings) -> None:
        self.identity = f"gateway {settings.url.rstrip('/')}"
        self._transport = Transport(settings)
        self._message_ids = map(f"msg_{secrets.token_hex(12)}_{{}}".format, count())
        self._signer = Webhook(settings.secret.get_secret_value())

    def reference_fault(self, reference: str) -> str | None:
        if _REFERENCE.fullmatch(reference):
            return None
        return f"a gateway reference is 1 to {LONGEST_IDENTIFIER} printable characters"

    def closes_safely(self, reference: str) -> bool:
        return True  # the protocol's /close never closes what is paid, and answers with the state

    def query(self, reference: str) -> Answer:
        return _answer(reference, self._post("/query", reference=reference))

    def close(self, reference: str) -> Answer:
        return _answer(reference, self._post("/close", reference=reference))

    def refund(self, request: RefundRequest) -> RefundAnswer:
        # The protocol has no refund query: the same call again reports on the first.
        reply = self._post(
            "/refund",
            reference=request.reference,
            refund_id=request.refund_id,
            amount=request.amount,
            currency=request.currency,
        )
        state = read(_Refund, reply).state
        return RefundAnswer(state, "the gateway refused the refund" if state is RefundState.FAILED else "")

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> Sequence[Answer]:
        try:
            self._signer.verify(body, dict(headers), json_parse=False)
            return [_answer(read(_Callback, body).reference, body)]
        except UnicodeError:
            raise BadCallback("the signature headers are not text") from None
        except (WebhookVerificationError, NoAnswer) as fault:
            raise BadCallback(str(fault)) from None

    def callback_reply(self, refusal: BadCallback | None) -> Reply:
        return Reply(400, str(refusal).encode()) if refusal else Reply(200)

    def _post(self, path: str, **fields: str | int) -> bytes:
        body = to_json(fields)
        message_id, now = next(self._message_ids), datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        with self._transport.deadline():
            response = self._transport.send("POST", path, headers, body)
        if response.status == 403:
            raise Unavailable("the gateway answered HTTP 403: check the account's secret")
        if response.status != 200:
            raise failure(response.status)
        return response.body


def _answer(reference: str, body: bytes) -> Answer:
    state = State(read(_Status, body).state)
    if state is not State.PAID:
        return Answer(reference, state)
    paid = read(_Payment, body)
    money = Money(paid.transaction_id, paid.amount, paid.currency, instant(paid.paid_at))
    return Answer(reference, state, money, paid.refunded)
