"""The question and the shop's answer, as they go over the wire."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, ValidationError
from pydantic_core import to_json

from webapp.clock import Instant, parse_time, rfc3339
from webapp.http_client import Response
from webapp.limits import LONGEST_REFERENCE, MOST_MONEY, is_printable
from webapp.providers.protocol import NoAnswer
from webapp.verbs.questions import Proposal, ShopAnswer

TIMEOUT_SECONDS = 8  # well within a lease
_EXPECTED = {
    "state": '"state" must be "closed", "paid" or "open"',
    "amount": '"amount" must be a whole number of minor units',
    "reference": f'"reference" must be text of up to {LONGEST_REFERENCE} characters',
    "separate": '"separate" must be true or false',
    "provider": '"provider" must be the name of an account, and cannot go with "separate"',
}


class _Body(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)

    state: Annotated[Literal["closed", "paid", "open"], BeforeValidator(lambda it: str(it).strip().lower())]
    deadline: object = None
    reference: str | None = Field(None, max_length=LONGEST_REFERENCE)
    amount: StrictInt | None = Field(None, ge=0, le=MOST_MONEY)
    separate: bool | None = None
    provider: str | None = None


def write_question(proposal: Proposal, now: Instant) -> bytes:
    data = {
        "number": proposal.number,
        "amount": proposal.amount,
        "currency": proposal.currency,
        "deadline": rfc3339(proposal.deadline),
        "version": proposal.version,
    }
    return to_json(
        {"type": "order.close_proposed", "timestamp": rfc3339(now), "actor": proposal.actor, "data": data}
    )


def read_answer(reply: Response) -> ShopAnswer:
    """No error repeats the reply: that would let whoever adds an endpoint read the private network."""
    if reply.status != 200:
        raise NoAnswer(f"The shop answered HTTP {reply.status}, not 200 with a state.")
    if reply.too_large or reply.cut_short:
        raise NoAnswer(f"The shop's answer was {'too large' if reply.too_large else 'cut short'}.")
    try:
        # PHP sends a byte order mark for each file that was saved with one.
        body = _Body.model_validate_json(reply.body.decode("utf-8-sig", "replace"))
    except ValidationError as error:
        field = next(iter(error.errors()[0]["loc"]), None)
        raise (
            _unusable(str(field)) if field else NoAnswer("The shop's answer is not a JSON object.")
        ) from None
    if body.state == "open":
        try:
            return ShopAnswer("open", parse_time(body.deadline))
        except ValueError as error:
            raise NoAnswer(f'In the shop\'s answer, "deadline" must be a time: {error}.') from None
    if not is_printable(body.reference or ""):
        raise _unusable("reference")
    provider = (body.provider or "").lower() or None
    if provider and (body.separate or not is_printable(provider)):
        raise _unusable("provider")
    return ShopAnswer(body.state, None, body.reference, body.amount, bool(body.separate), provider)


def _unusable(field: str) -> NoAnswer:
    return NoAnswer(f"In the shop's answer, {_EXPECTED[field]}.")
