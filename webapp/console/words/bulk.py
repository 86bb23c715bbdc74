"""Bulk jobs in support's words."""

from typing import NamedTuple

from flask_babel import lazy_gettext, ngettext

from webapp.bulk.jobs import Action, Job
from webapp.console.formats import count


class ActionWords(NamedTuple):
    title: str
    effect: str


class OutcomeWords(NamedTuple):
    title: str
    tone: str
    meaning: str = ""  # where no refusal says more


ACTIONS = {
    "extend": ActionWords(lazy_gettext("Bulk extend"), lazy_gettext("Give the buyers more time.")),
    "requery": ActionWords(
        lazy_gettext("Bulk re-query"),
        lazy_gettext("Ask the providers about each payment, and the shop where an order waits for it."),
    ),
    "close": ActionWords(
        lazy_gettext("Bulk close"), lazy_gettext("Close the unpaid ones and release their stock.")
    ),
    "reopen": ActionWords(
        lazy_gettext("Bulk reopen"), lazy_gettext("Reopen closed ones, while stock allows.")
    ),
}
OUTCOMES = {
    "failed": OutcomeWords(lazy_gettext("Failed"), "bad"),
    "unreadable": OutcomeWords(
        lazy_gettext("Unreadable"), "bad", lazy_gettext("A spreadsheet has rounded this number.")
    ),
    "missing": OutcomeWords(lazy_gettext("Not found"), "warn", lazy_gettext("No order has this number.")),
    "ineligible": OutcomeWords(lazy_gettext("Ineligible"), "plain"),
    "waiting": OutcomeWords(
        lazy_gettext("Waiting for provider"),
        "warn",
        lazy_gettext("The provider had not settled it. Orderwatch keeps trying."),
    ),
    "waiting_for_shop": OutcomeWords(
        lazy_gettext("Waiting for the shop"),
        "warn",
        lazy_gettext("The shop had not answered. Orderwatch keeps asking."),
    ),
    "cancelled": OutcomeWords(lazy_gettext("Cancelled"), "plain"),
    "asked": OutcomeWords(lazy_gettext("Asking"), "info"),
    "done": OutcomeWords(lazy_gettext("Done"), "good"),
    "queued": OutcomeWords(lazy_gettext("To do"), "info"),
}


def start_label(job: Job) -> str:
    n, shown = job.eligible, count(job.eligible)
    labels = {
        Action.CLOSE: ngettext("Close %(count)s order", "Close %(count)s orders", n, count=shown),
        Action.EXTEND: ngettext("Extend %(count)s order", "Extend %(count)s orders", n, count=shown),
        Action.REQUERY: ngettext("Re-query %(count)s order", "Re-query %(count)s orders", n, count=shown),
        Action.REOPEN: ngettext("Reopen %(count)s order", "Reopen %(count)s orders", n, count=shown),
    }
    return str(labels[Action(job.action)])
