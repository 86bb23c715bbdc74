"""Holds an order, as the API shows it, against what its buyer really paid and got back.

The chaos run and the state machine share it. It imports nothing of Orderwatch, so it can judge any release.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

# A hold or a silent provider sends nobody to look at the sums.
ABOUT_MONEY = {
    "amount_mismatch",
    "overpaid",
    "paid_after_close",
    "unclear_payment",
    "refund_failed",
    "money_went_back",
}


@dataclass(slots=True)
class Truth:
    """One order's money in one currency, by whatever route. Those who moved it write it down."""

    price: int = 0  # the order's amount, or less if a person agreed to that
    paid: int = 0
    given_back: int = 0  # by Orderwatch, or by hand because it said so
    returned: int = 0  # of the shop's own accord: by hand, or in the provider's dashboard
    charged_back: int = 0  # disputes that the buyer won
    disputed: int = 0  # in disputes that are still open
    kept: int = 0  # what a person chose to keep, beyond the price or of a closed order

    @property
    def got_back(self) -> int:
        return self.given_back + self.returned + self.charged_back

    @property
    def held(self) -> int:
        return self.paid - self.got_back - self.disputed


class Shown(NamedTuple):
    status: str
    received: int
    refunded: int
    stuck: tuple[str, ...]


def shown(order: dict[str, Any], currency: str) -> Shown:
    received, refunded = order["received"], order["refunded"]
    if currency != order["currency"]:
        received = sum(each["amount"] for each in order["transactions"] if each["currency"] == currency)
        done = (each for each in order["refunds"] if each["state"] == "succeeded")
        refunded = sum(each["amount"] for each in done if each["currency"] == currency)
    return Shown(order["status"], received, refunded, tuple(order["stuck"]))


def judge(truth: Truth, order: Shown) -> Iterator[str]:
    """What is wrong with an order at rest. No case excuses paying a buyer twice."""
    has_goods = order.status in ("paid", "confirmed")
    if truth.given_back + truth.returned > truth.paid:
        yield f"the buyer was paid twice: {truth.given_back + truth.returned} back, of {truth.paid}"
    elif has_goods and truth.given_back and truth.paid - truth.given_back < truth.price:
        yield f"the buyer was paid twice: the goods, and {truth.given_back} back of {truth.paid}"
    if ABOUT_MONEY.intersection(order.stuck):
        return
    if (order.received, order.refunded) != (truth.paid, truth.got_back):
        yield (
            f"it shows {order.received} in and {order.refunded} out, "
            f"not {truth.paid} and {truth.got_back}, and has no case"
        )
    elif has_goods and truth.paid - truth.given_back < truth.price:
        yield f"it is {order.status} for {truth.paid - truth.given_back} of {truth.price}, and has no case"
    elif not has_goods and truth.held > truth.kept:
        yield f"it is {order.status}, the buyer is {truth.held} out of pocket, and it has no case"
    elif truth.held > truth.price + truth.kept:
        yield f"the buyer is {truth.held} out of pocket for {truth.price}, and it has no case"
