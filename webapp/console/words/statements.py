"""Statements and their lines, in the viewer's language."""

from collections import Counter

from flask_babel import gettext, lazy_gettext

from webapp.statements.listing import MOST_COUNTED
from webapp.statements.model import Found, Outcome, Stage, Statement

FOUND: dict[str, str] = {
    Found.MATCHED: lazy_gettext("Matched"),
    Found.ONLY_THEIRS: lazy_gettext("Only theirs"),
    Found.ONLY_OURS: lazy_gettext("Only ours"),
    Found.DIFFERENT: lazy_gettext("Different"),
}
TABS = {"open": lazy_gettext("Unsettled"), "all": lazy_gettext("All"), **FOUND}
KINDS = {"payment": lazy_gettext("Payment in"), "refund": lazy_gettext("Money out")}
SUM_ROWS = {
    "payments": lazy_gettext("Received"),
    "refunds": lazy_gettext("Refunded"),
    "net": lazy_gettext("Net"),
}
SUM_COLUMNS = [
    lazy_gettext("On the statement"),
    lazy_gettext("In our books then"),
    lazy_gettext("Difference"),
    lazy_gettext("Still unsettled"),
]
# Stripe's other categories are shown under its own names.
PASSED_OVER = {
    "fee": lazy_gettext("Fees"),
    "payout": lazy_gettext("Payouts"),
    "never_paid": lazy_gettext("Payments that failed or were not completed"),
    "never_refunded": lazy_gettext("Refunds and disputes that moved no money"),
    "above_headings": lazy_gettext("Above the headings"),
    "other_file": lazy_gettext("In the archive's other files, such as a summary"),
    "unknown": lazy_gettext("Of no kind that can be read"),
}
# Each with its tone.
OUTCOMES = {
    Outcome.SHARED: (lazy_gettext("Another system's: the account is shared."), "plain"),
    Outcome.OTHER_APP: (lazy_gettext("It belongs to another app of this merchant."), "plain"),
    Outcome.BEFORE: (lazy_gettext("From before Orderwatch began."), "plain"),
    Outcome.DELETED: (lazy_gettext("Its order has been deleted."), "plain"),
    Outcome.PENDING: (lazy_gettext("Begun, and not yet paid."), "plain"),
    Outcome.ASKING: (lazy_gettext("We are asking the provider."), "warn"),
    Outcome.ASKED: (lazy_gettext("We are asking the provider."), "warn"),
    Outcome.WAITING: (lazy_gettext("It may be on the next day's statement."), "warn"),
    Outcome.CASE: (lazy_gettext("A case is open."), "bad"),
    Outcome.BOOKED: (lazy_gettext("The provider confirmed it, and it is now in our books."), "info"),
    Outcome.AGREED: (lazy_gettext("Another statement, or later news, explained it."), "info"),
    Outcome.DISMISSED: (lazy_gettext("Its case was dismissed."), "plain"),
    Outcome.REPLACED: (lazy_gettext("A later file replaced this one."), "plain"),
}


def verdict(statement: Statement, unsettled: Counter[str]) -> tuple[str, str]:
    """How it stands now, and the tone of that."""
    if statement.replaced_by:
        return gettext("Replaced"), "plain"
    if statement.stage != Stage.DONE:
        return gettext("Checking"), "info"
    if lines := unsettled[Outcome.CASE]:
        return gettext("Stuck: %(count)s", count=_count(lines)), "bad"
    if lines := unsettled[Outcome.ASKING]:
        return gettext("Asking the provider: %(count)s", count=_count(lines)), "warn"
    if lines := unsettled[Outcome.WAITING]:
        return gettext("Waiting for the next day: %(count)s", count=_count(lines)), "warn"
    if statement.only_theirs or statement.only_ours or statement.different:
        return gettext("All explained"), "good"
    return gettext("Agrees"), "good"


def _count(lines: int) -> str:
    return f"{lines:,}+" if lines >= MOST_COUNTED else str(lines)
