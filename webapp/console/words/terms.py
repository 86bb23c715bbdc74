"""The product's terms in support's words."""

from typing import NamedTuple

from flask_babel import gettext, lazy_gettext

from webapp.orders.model import OPEN, Actor, Case, Order, Reason, Status

STATUSES = {
    "pending": lazy_gettext("Pending"),
    "closing": lazy_gettext("Closing"),
    "paid": lazy_gettext("Paid"),
    "confirmed": lazy_gettext("Confirmed"),
    "closed": lazy_gettext("Closed"),
}
ROLES = {
    "viewer": lazy_gettext("Viewer"),
    "agent": lazy_gettext("Agent"),
    "shop": lazy_gettext("Shop"),
    "admin": lazy_gettext("Admin"),
}
ATTEMPT_STATES = {
    "unknown": lazy_gettext("No answer yet"),
    "open": lazy_gettext("Not paid"),
    "processing": lazy_gettext("Processing"),
    "paid": lazy_gettext("Paid"),
    "closed": lazy_gettext("Closed"),
    "not_found": lazy_gettext("Not found"),
}
REFUND_STATES = {
    "pending": lazy_gettext("In progress"),
    "succeeded": lazy_gettext("Refunded"),
    "failed": lazy_gettext("Refused"),
}
TRIGGERS = {
    "expiry_event": lazy_gettext("Redis expiry events"),
    "delay_queue": lazy_gettext("Delay queue"),
    "sweep": lazy_gettext("Database sweep"),
}
REDIS_PROBLEMS = {
    "unreachable": lazy_gettext("Redis cannot be reached."),
    "not_subscribed": lazy_gettext("Orderwatch cannot subscribe to Redis's events."),
    "refused": lazy_gettext("Redis refuses Orderwatch's commands."),
    "no_events": lazy_gettext("Redis does not announce expired keys."),
}


class CaseWords(NamedTuple):
    title: str
    next_step: str


REASONS = {
    "provider_unreachable": CaseWords(
        lazy_gettext("Provider not answering"),
        lazy_gettext("We cannot tell whether the buyer paid, so the order stays open. We keep asking."),
    ),
    "shop_unreachable": CaseWords(
        lazy_gettext("Shop not answering"),
        lazy_gettext(
            "The shop may have been paid, so the order stays open. We keep asking, or you can extend it."
        ),
    ),
    "unsettled": CaseWords(
        lazy_gettext("Payment not settled"),
        lazy_gettext(
            "The provider has neither taken nor cancelled the payment. Give it time, or force the close."
        ),
    ),
    "paid_after_close": CaseWords(
        lazy_gettext("Paid after closing"),
        lazy_gettext(
            "The order is closed but holds money. Reopen it if there is stock, or refund the buyer."
        ),
    ),
    "amount_mismatch": CaseWords(
        lazy_gettext("Wrong amount"),
        lazy_gettext(
            "The money is short or in another currency. Wait for the rest, accept it, or refund it."
        ),
    ),
    "overpaid": CaseWords(
        lazy_gettext("Overpaid"),
        lazy_gettext("The buyer paid more than is due. Refund the surplus, or accept it."),
    ),
    "unmatched_payment": CaseWords(
        lazy_gettext("Money without an order"),
        lazy_gettext("This payment matches no order. Attach it to one, or dismiss it."),
    ),
    "refund_failed": CaseWords(
        lazy_gettext("Refund failed"),
        lazy_gettext(
            "The provider refused the refund or has not answered. Retry, or return the money another way."
        ),
    ),
    "on_hold": CaseWords(
        lazy_gettext("On hold"),
        lazy_gettext("The order will not be confirmed until someone releases it."),
    ),
    "processing_error": CaseWords(
        lazy_gettext("Processing error"),
        lazy_gettext(
            "Orderwatch keeps failing on this order. Re-query it, and call engineering if that fails."
        ),
    ),
}


def next_step(case: Case, order: Order | None) -> str:
    if order and case.reason == Reason.SHOP_UNREACHABLE:
        if order.status == Status.CLOSING:
            return str(
                gettext(
                    "The shop may have cancelled the order already, so it cannot be extended. We keep asking."
                )
            )
        if order.status not in OPEN:
            return str(
                gettext(
                    "The order was paid before the shop had answered, and the shop may have cancelled it. "
                    "Look it up there: release it if it stands, else force it closed."
                )
            )
    return str(REASONS[case.reason].next_step)


def who(name: str) -> str:
    actor = Actor(name)
    if actor.kind == "user":
        return actor.name
    if actor.kind == "key":
        return str(gettext("API key “%(name)s”", name=actor.name))
    if actor.kind == "provider":
        return str(gettext("provider %(name)s", name=actor.name))
    if actor.kind == "shop":
        return str(gettext("the shop"))
    return str(gettext("the timer")) if actor.kind == "timer" else "Orderwatch"
