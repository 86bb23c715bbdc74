"""How a case ended, and what stock its order could have, in support's words."""

from flask_babel import lazy_gettext

OUTCOMES = {
    "order.reopened": lazy_gettext("Reopened"),
    "order.accepted": lazy_gettext("Kept as full payment"),
    "order.money_kept": lazy_gettext("Money kept"),
    "payment.struck_out": lazy_gettext("Recorded by mistake"),
    "order.settled_elsewhere": lazy_gettext("Settled another way"),
    "payment.settled_elsewhere": lazy_gettext("Returned another way"),
    "payment.dismissed": lazy_gettext("Set aside"),
    "payment.moved": lazy_gettext("Money moved"),
    "payment.clarified": lazy_gettext("Payment clarified"),
    "payment.refund_requested": lazy_gettext("Refund requested"),
    "payment.refunded": lazy_gettext("Refunded"),
    "order.extended": lazy_gettext("Given more time"),
    "order.closed": lazy_gettext("Closed"),
    "order.confirmed": lazy_gettext("Confirmed"),
    "order.paid": lazy_gettext("Paid"),
    "payment.received": lazy_gettext("Money booked"),
    "order.stuck": lazy_gettext("Became another case"),
}
SUPPLIES = {
    "enough": (lazy_gettext("In stock"), "good"),
    "short": (lazy_gettext("Out of stock"), "bad"),
    "untracked": (lazy_gettext("Stock not tracked"), "warn"),
}
