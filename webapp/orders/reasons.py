"""Why a case opens, and all that is said and offered for it. The rules that open one are in cases.py."""

from enum import Enum, StrEnum
from typing import Any, NamedTuple, Self


def N_(text: str) -> str:
    """Marks a text for the catalog. It is translated where it is shown."""
    return text


class Button(Enum):
    CONFIRM = "confirm", N_("Confirm")
    CONFIRM_UNPAID = "confirm_unpaid", N_("Confirm unpaid")
    FORCE_CONFIRM = "force_confirm", N_("Force confirm")
    ACKNOWLEDGE = "acknowledge", N_("Acknowledge")
    HOLD = "hold", N_("Hold")
    RELEASE = "release", N_("Release")
    REOPEN = "reopen", N_("Reopen")
    REFUND = "refund", N_("Refund")
    RETRY = "refund", N_("Retry refund")
    ACCEPT = "accept", N_("Accept")
    MARK_PAID = "mark_paid", N_("Mark paid")
    FORCE_CLOSE = "force_close", N_("Force close")
    ATTACH = "attach", N_("Attach")
    DISMISS = "dismiss", N_("Dismiss")
    SETTLE = "settle", N_("Settled elsewhere")

    def __init__(self, action: str, label: str) -> None:
        self.action, self.label = action, label


class About(NamedTuple):
    code: str
    title: str  # on pages and in alerts
    next_step: str
    buttons: tuple[Button, ...] = ()  # the usual one first; every order has Close, Extend and Re-query too
    money: bool = False  # an order's money is wrong: /pay answers 202, and it can be settled elsewhere
    alerts: bool = True


class Reason(StrEnum):
    about: About

    def __new__(cls, *about: Any) -> Self:
        reason = str.__new__(cls, about[0])
        reason._value_, reason.about = about[0], About(*about)
        return reason

    PROVIDER_UNREACHABLE = About(
        "provider_unreachable",
        N_("Provider not answering"),
        N_("We cannot tell whether the buyer's money is there, so the order waits. We keep asking."),
        (Button.FORCE_CONFIRM, Button.FORCE_CLOSE),
    )
    SHOP_UNREACHABLE = About(
        "shop_unreachable",
        N_("Shop not answering"),
        N_("The shop may have been paid, so the order stays open. We keep asking, or you can extend it."),
        (Button.RELEASE, Button.FORCE_CLOSE),
    )
    UNSETTLED = About(
        "unsettled",
        N_("Payment not settled"),
        N_("The provider has neither taken nor cancelled the payment. Give it time, or force the close."),
        (Button.FORCE_CLOSE,),
    )
    PAID_AFTER_CLOSE = About(
        "paid_after_close",
        N_("Paid after closing"),
        N_("The order is closed but holds money. Reopen it if there is stock, or refund the buyer."),
        (Button.REOPEN, Button.REFUND, Button.SETTLE),
        money=True,
    )
    AMOUNT_MISMATCH = About(
        "amount_mismatch",
        N_("Wrong amount"),
        N_("The money is short or in another currency. Wait for the rest, accept it, or refund it."),
        (Button.ACCEPT, Button.REFUND, Button.SETTLE),
        money=True,
    )
    OVERPAID = About(
        "overpaid",
        N_("Overpaid"),
        N_("The buyer paid more than is due. Refund the surplus, or accept it."),
        (Button.REFUND, Button.ACCEPT, Button.SETTLE),
        money=True,
    )
    UNMATCHED_PAYMENT = About(
        "unmatched_payment",
        N_("Money without an order"),
        N_("This payment matches no order. Attach it to one, or dismiss it."),
        (Button.ATTACH, Button.DISMISS, Button.SETTLE),
    )
    REFUND_FAILED = About(
        "refund_failed",
        N_("Refund failed"),
        N_("The provider refused the refund or has not answered. Retry, or return the money another way."),
        (Button.RETRY, Button.ACCEPT, Button.SETTLE),
        money=True,
    )
    MONEY_WENT_BACK = About(
        "money_went_back",
        N_("Money went back"),
        N_("Stop the goods if you can, and look in the provider's dashboard. Then acknowledge it."),
        (Button.ACKNOWLEDGE,),
    )
    ON_HOLD = About(
        "on_hold",
        N_("On hold"),
        N_("The order will not be confirmed until someone releases it."),
        (Button.RELEASE,),
        alerts=False,
    )
    PROCESSING_ERROR = About(
        "processing_error",
        N_("Processing error"),
        N_("Orderwatch keeps failing on this order. Re-query it, and call engineering if that fails."),
    )


REASONS: dict[str, About] = {reason.value: reason.about for reason in Reason}
MONEY_CASES = {reason for reason in Reason if reason.about.money}
