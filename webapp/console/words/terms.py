"""The product's terms in support's words."""

from flask_babel import gettext, lazy_gettext

from webapp.orders.cases import stalled_refunds
from webapp.orders.model import OPEN, Actor, Case, Order, Status
from webapp.orders.reasons import REASONS, Reason
from webapp.orders.reasons import STATEMENT_CASES as STATEMENT_CASES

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
    "lead": lazy_gettext("Lead"),
    "shop": lazy_gettext("Shop"),
    "admin": lazy_gettext("Admin"),
}
RULES = {
    "reopen_late_payments": lazy_gettext("Reopen late payments"),
    "refund_late_up_to": lazy_gettext("Refund late payments"),
    "seconds_after_outage": lazy_gettext("More time after an outage"),
}
ATTEMPT_STATES = {
    "unknown": lazy_gettext("No answer yet"),
    "open": lazy_gettext("Not paid"),
    "processing": lazy_gettext("Processing"),
    "paid": lazy_gettext("Paid"),
    "closed": lazy_gettext("Closed"),
    "not_found": lazy_gettext("Not found"),
}
DISPUTE_STATES = {
    "pending": lazy_gettext("Disputed"),
    "succeeded": lazy_gettext("Dispute lost"),
    "failed": lazy_gettext("Dispute won"),
}
REFUND_STATES = {
    "pending": lazy_gettext("In progress"),
    "succeeded": lazy_gettext("Refunded"),
    "failed": lazy_gettext("Refused"),
}
SHOP_MAY_CANCEL = lazy_gettext(
    "The shop was asked to cancel it and has not answered. "
    "If it has cancelled, the order closes, and its money opens a case."
)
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


def title(reason: str, order: Order | None = None) -> str:
    if order and reason == Reason.REFUND_FAILED:
        return str(gettext("Refund outcome unknown") if stalled_refunds(order) else gettext("Refund refused"))
    return str(gettext(REASONS[reason].title))


def paid_but_in_doubt(order: Order) -> bool:
    return order.status == Status.PAID and order.shop_may_have_cancelled


def next_step(case: Case, order: Order | None) -> str:
    if order and case.reason == Reason.REFUND_FAILED:
        if stalled_refunds(order):
            return str(
                gettext("The provider may have paid this refund. Do not pay it again. We keep asking.")
            )
        return str(gettext("The provider refused the refund. Retry, or return the money another way."))
    if order and case.reason == Reason.AMOUNT_MISMATCH and order.status not in OPEN:
        return str(
            gettext(
                "The order has less money than it should. "
                "Get the rest, or write it off by keeping what there is."
            )
        )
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
    return str(gettext(REASONS[case.reason].next_step))


def who(name: str) -> str:
    actor = Actor(name)
    if actor.kind == "user":
        return actor.name
    if actor.kind == "key":
        return str(gettext("API key “%(name)s”", name=actor.name))
    if actor.kind == "provider":
        return str(gettext("provider %(name)s", name=actor.name))
    if actor.kind == "rule":
        return str(gettext("the rule “%(name)s”", name=RULES[actor.name]))
    if actor.kind == "shop":
        return str(gettext("the shop"))
    return str(gettext("the timer")) if actor.kind == "timer" else "Orderwatch"
