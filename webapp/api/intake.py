"""Creating orders."""

import hashlib
import json
from operator import itemgetter
from typing import Any

from flask import current_app
from pydantic_core import to_json

from webapp.access.keys import Caller
from webapp.access.roles import ROLE_FOR
from webapp.actions.intake import Intake
from webapp.api import answers, reading, requests
from webapp.api.routing import Routes, parse
from webapp.clock import seconds
from webapp.payments.attempts import NewAttempt
from webapp.queries import listing
from webapp.refusals import Refusal
from webapp.runtime.turns import Pace
from webapp.verbs.placing import Draft, Placement
from webapp.web import services

routes = Routes()
ATTEMPT_REFUSALS = ("unknown_provider", "bad_reference", "reference_taken")
_SKU_AND_QUANTITY = itemgetter("sku", "quantity")


@routes.add(
    "POST /orders",
    ROLE_FOR["create"],
    "order_exists",
    "order_deleted",
    "out_of_stock",
    "too_long",
    *ATTEMPT_REFUSALS,
    statuses=(201, 200),
)
def create_order(caller: Caller, body: requests.NewOrder) -> tuple[answers.Order, int]:
    """Create an order and hold its stock.

    The same request again answers 200 and changes nothing, unless the order has been deleted for its age.
    """
    (placement,) = _intake().place(caller.actor, [_new_order(body)])
    if isinstance(placement, Refusal):
        raise placement
    if placement:
        return answers.order(placement), 201
    with services().database.read() as tx:
        return answers.order(listing.get(tx, body.number)), 200


@routes.add("POST /orders/batch", ROLE_FOR["create"], most_bytes=reading.MOST_BATCH_BYTES)
def create_orders(caller: Caller, body: requests.Batch) -> answers.BatchResults:
    """Create up to 1,000 orders.

    Results come in the order given, and one bad order fails alone.
    """
    parsed: list[Draft | Refusal] = []
    for given in map(Pace().keep, body.orders):
        try:
            parsed.append(_new_order(parse(requests.NewOrder, given)))
        except Refusal as refusal:
            parsed.append(refusal)
    placed = iter(_intake().place(caller.actor, [each for each in parsed if isinstance(each, Draft)]))
    placements = (each if isinstance(each, Refusal) else next(placed) for each in parsed)
    return {"results": [_result(*pair) for pair in zip(body.orders, placements, strict=True)]}


def new_attempt(payment: requests.NewPayment, number: str) -> NewAttempt:
    return services().account(payment.provider).new_attempt(payment.reference or number, payment.expires_at)


def _new_order(body: requests.NewOrder) -> Draft:
    new = Draft(body.number, body.amount, body.currency, deadline=body.deadline)
    new.customer, new.url = body.customer, body.url or None
    new.items, new.metadata = body.items or [], body.metadata
    if body.timeout_seconds is not None:
        new.timeout = seconds(body.timeout_seconds)
    if body.confirm_after_seconds is not None:
        new.confirm_after = seconds(body.confirm_after_seconds)
    if body.payment:
        new.payment = new_attempt(body.payment, body.number)
    new.fingerprint = _fingerprint(new)
    return new


def _fingerprint(new: Draft) -> str:
    """Stored with the order, so what goes into it must stay as it is."""
    payment = new.payment and (new.payment.account.name, new.payment.reference, new.payment.expires_at)
    items = sorted(map(_SKU_AND_QUANTITY, new.items))
    metadata = json.dumps(new.metadata, sort_keys=True) if new.metadata else None
    times = (new.timeout, new.deadline, new.confirm_after)
    facts = (new.amount, new.currency, times, new.customer, new.url, items, payment, metadata)
    return hashlib.blake2b(to_json(facts), digest_size=10).hexdigest()


def _result(given: Any, placement: Placement) -> answers.BatchResult:
    number = given.get("number") if isinstance(given, dict) else None
    if not isinstance(placement, Refusal):
        return {"number": number, "status_code": 201 if placement else 200}
    shown = number[:200].encode(errors="replace").decode() if isinstance(number, str) else None
    status = placement.status
    return {"number": shown, "status_code": status, "code": placement.code, "detail": str(placement)}


def _intake() -> Intake:
    intake: Intake = current_app.extensions["intake"]
    return intake
