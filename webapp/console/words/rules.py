"""The rules in an admin's words."""

from typing import Any

from flask_babel import gettext, lazy_gettext

from webapp.clock import SECOND
from webapp.console.formats import money, span
from webapp.console.words.terms import RULES as RULES
from webapp.orders.rules import MORE_TIME, REFUND, REOPEN

EFFECTS = {
    REOPEN: lazy_gettext(
        "An order that timed out is reopened when late money covers it, while its stock lasts. "
        "One that the shop or a person cancelled is never reopened. One with an untracked SKU stays stuck."
    ),
    REFUND: lazy_gettext(
        "Late money that does not reopen its order goes back through its provider, up to a sum for each "
        "currency. Larger sums stay stuck."
    ),
    MORE_TIME: lazy_gettext(
        "An order that fell due while its provider or the shop did not answer is extended, "
        "so that the buyer can still pay. It holds its stock meanwhile."
    ),
}


def setting(rule: str, value: Any) -> str:
    if not value:
        return str(gettext("Off"))
    if rule == REFUND:
        return ", ".join(money(most, currency) for currency, most in value.items())
    return span(value * SECOND) if rule == MORE_TIME else str(gettext("On"))


def now_set(rule: str, value: Any) -> str:
    return str(gettext("Set the rule “%(rule)s”: %(value)s.", rule=RULES[rule], value=setting(rule, value)))
