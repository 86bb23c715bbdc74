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
    ASK_AGAIN = "refund", N_("Ask the provider again")
    REFUND_ARRIVED = "refund_arrived", N_("The provider paid it")
    RETURNED = "returned", N_("Returned another way")
    NEVER_CAME = "never_came", N_("Recorded by mistake")
    ACCEPT = "accept", N_("Keep as full payment")
    KEEP = "keep", N_("Keep and close")
    KEEP_CLOSED = "keep", N_("Keep it")
    REST_PAID = "mark_paid", N_("The rest came another way")
    MOVE = "move", N_("Move to another order")
    SAME = "same_payment", N_("The same payment")
    ANOTHER = "another_payment", N_("Another payment")
    MARK_PAID = "mark_paid", N_("Mark paid")
    FORCE_CLOSE = "force_close", N_("Force close")
    ATTACH = "attach", N_("Attach")
    DISMISS = "dismiss", N_("Dismiss")
    SETTLE = "settle", N_("Returned another way")

    def __init__(self, action: str, label: str) -> None:
        self.action, self.label = action, label


_GIVING_BACK = Button.REFUND, Button.RETURNED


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
        (Button.REOPEN, *_GIVING_BACK, Button.KEEP_CLOSED, Button.MOVE, Button.NEVER_CAME),
        money=True,
    )
    AMOUNT_MISMATCH = About(
        "amount_mismatch",
        N_("Wrong amount"),
        N_("The money is short or in another currency. Wait for the rest, keep it, or give it back."),
        (
            Button.ACCEPT,
            *_GIVING_BACK,
            Button.REST_PAID,
            Button.KEEP,
            Button.MOVE,
            Button.NEVER_CAME,
            Button.REOPEN,
        ),
        money=True,
    )
    OVERPAID = About(
        "overpaid",
        N_("Overpaid"),
        N_("The buyer paid more than is due. Give the surplus back, keep it, or move it."),
        (*_GIVING_BACK, Button.ACCEPT, Button.MOVE, Button.NEVER_CAME),
        money=True,
    )
    UNCLEAR_PAYMENT = About(
        "unclear_payment",
        N_("One payment or two?"),
        N_("The shop's report may be a provider's payment, or another. Check with the shop, and say which."),
        (Button.SAME, Button.ANOTHER),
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
        N_("Refund not completed"),
        N_("The refund was refused, or its outcome is unknown. See which before anyone pays it again."),
        (
            Button.ASK_AGAIN,
            Button.REFUND_ARRIVED,
            Button.RETRY,
            Button.RETURNED,
            Button.ACCEPT,
            Button.KEEP,
            Button.KEEP_CLOSED,
            Button.MOVE,
        ),
        money=True,
    )
    MONEY_WENT_BACK = About(
        "money_went_back",
        N_("Money went back"),
        N_("Stop the goods if you can, and look in the provider's dashboard. Then acknowledge it."),
        (Button.ACKNOWLEDGE,),
    )
    ONLY_ON_STATEMENT = About(
        "only_on_statement",
        N_("Only on the statement"),
        N_("The provider, when asked, did not confirm this line. Look it up there, then dismiss the case."),
        (Button.DISMISS,),
        alerts=False,  # its statement does, as for the next two
    )
    NOT_ON_STATEMENT = About(
        "not_on_statement",
        N_("Not on the statement"),
        N_("Neither that day's statement nor the next has it. Ask the provider, then dismiss the case."),
        (Button.DISMISS,),
        alerts=False,
    )
    STATEMENT_DIFFERS = About(
        "statement_differs",
        N_("Statement has another amount"),
        N_("The statement's amount is not ours. Look it up at the provider, then dismiss the case."),
        (Button.DISMISS,),
        alerts=False,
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
STATEMENT_CASES = {Reason.ONLY_ON_STATEMENT, Reason.NOT_ON_STATEMENT, Reason.STATEMENT_DIFFERS}
OUTAGE_CASES = {Reason.PROVIDER_UNREACHABLE, Reason.SHOP_UNREACHABLE}  # they end when the answers come back
MONEY_CASES = {reason for reason in Reason if reason.about.money}
