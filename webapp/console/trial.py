"""The trial's report, its export, and what every page says while Orderwatch only watches or follows."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from flask import Blueprint, Response, current_app
from flask_babel import gettext, lazy_gettext
from gevent.pool import Pool

from webapp.access.roles import Role
from webapp.clock import DAY
from webapp.console.csv_file import Rows
from webapp.console.exports import PAGE, download, time_cell
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.currencies import in_major_units
from webapp.orders.watching import shop_is_asked
from webapp.queries.trial import Kind, Trial
from webapp.runtime.services import CHANGED, Services
from webapp.shop import progress
from webapp.store.database import DatabaseUnavailable, Transaction
from webapp.web import services

blueprint = Blueprint("trial", __name__)

SHOWN = 20
QUICK_UP_TO_ORDERS = 2_000
REST_PER_SECOND_OF_WORK = 10


class Words(NamedTuple):
    title: str
    meaning: str
    tone: str


KINDS = {
    Kind.CANCELLED_THOUGH_PAID: Words(
        lazy_gettext("Cancelled though paid"),
        lazy_gettext("The provider has the buyer's money, and the shop has cancelled the order."),
        "bad",
    ),
    Kind.PAID_BUT_UNPAID: Words(
        lazy_gettext("Paid, but unpaid in the shop"),
        lazy_gettext("The provider has the money and the shop has not noticed, so its timer may cancel."),
        "bad",
    ),
    Kind.PAID_WITHOUT_MONEY: Words(
        lazy_gettext("Paid in the shop only"),
        lazy_gettext("The shop says paid, but its provider lacks this much. It may have come another way."),
        "warn",
    ),
    Kind.STILL_PAYABLE: Words(
        lazy_gettext("Cancelled but still payable"),
        lazy_gettext("The payment is still open at the provider, so the buyer can pay for nothing."),
        "warn",
    ),
    Kind.OVERDUE: Words(
        lazy_gettext("Overdue and still open"),
        lazy_gettext("The deadline has passed, and the shop has not cancelled the order."),
        "warn",
    ),
    Kind.LEFT_OUT: Words(
        lazy_gettext("No longer in the query"),
        lazy_gettext(
            "The query no longer gives these unpaid orders, so they stay open until they are 90 days old. "
            "Close any that should not."
        ),
        "plain",
    ),
}


def _trial(tx: Transaction, services: Services) -> Trial:
    return Trial(tx, round(services.settings.shop.look_back_days * DAY))


@blueprint.get("/trial")
@needs(Role.VIEWER)
@live("trial/page.html")
def report() -> dict[str, Any]:
    watch = services().watch
    with services().database.read() as tx:
        if not (watch.by_setting or watch.followed(tx)):
            return {"kinds": None}
        values = {
            "kinds": KINDS,
            "reading": progress.current(tx),
            "watching": watch.applies(tx),
            "by_setting": watch.by_setting,
            "shop_is_asked": shop_is_asked(tx),
        }
        is_quick = _trial(tx, services()).orders_read(QUICK_UP_TO_ORDERS + 1) <= QUICK_UP_TO_ORDERS
        if is_quick:
            return values | _work_out(tx, services())
    figures: Figures = current_app.extensions.setdefault("trial", Figures(services()))
    return values | figures.latest()


def _work_out(tx: Transaction, services: Services) -> dict[str, Any]:
    trial = _trial(tx, services)
    return {
        "found": {kind: trial.summary(kind, SHOWN) for kind in Kind},
        "would_close": trial.would_close(SHOWN),
        "lateness": trial.lateness(),
        "asking": trial.asking(),
        "orders_read": trial.orders_read(),
        "bad_rows": progress.some_problems(tx, SHOWN),
    }


class Figures:
    """They take reading every unpaid order. In a large shop they are worked out behind the page."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._kept: dict[str, Any] = {}
        self._good_until = 0.0
        self._working = Pool(1)

    def latest(self) -> dict[str, Any]:
        """Empty at first."""
        if time.monotonic() >= self._good_until and self._working.free_count():
            self._working.spawn(self._refresh)
        return self._kept

    def _refresh(self) -> None:
        began, is_first = time.monotonic(), not self._kept
        # The page's own reads tell of an outage.
        with suppress(DatabaseUnavailable), self._services.database.read() as tx:
            self._kept = _work_out(tx, self._services)
        self._good_until = began + (time.monotonic() - began) * REST_PER_SECOND_OF_WORK
        if is_first:
            self._services.broadcast.send(CHANGED)


@blueprint.get("/export/trial.csv")
@needs(Role.VIEWER)
def export() -> Response:
    headings = [
        *(gettext("Finding"), gettext("Order number"), gettext("Amount"), gettext("Currency")),
        *(gettext("Deadline"), gettext("Provider"), gettext("Reference"), gettext("Problem")),
    ]
    return download("trial", headings, _pages())


def _pages() -> Iterator[Rows]:
    for kind, words in KINDS.items():
        with services().database.read() as tx:
            lines = _trial(tx, services()).lines(kind)
        for start in range(0, len(lines), PAGE):
            some = lines[start : start + PAGE]
            with services().database.read() as tx:
                paying = _trial(tx, services()).attempts_of(some)
            yield [
                [
                    *(str(words.title), line.number, in_major_units(line.amount, line.currency)),
                    *(line.currency, time_cell(line.deadline)),
                    ", ".join(account for account, _ in paying[line.id]),
                    ", ".join(reference for _, reference in paying[line.id]),
                    None,
                ]
                for line in some
            ]
    with services().database.read() as tx:
        _, problems = progress.some_problems(tx, None)
    yield [[gettext("Rows that cannot be used"), name, *[None] * 5, text] for name, text in problems.items()]


@blueprint.app_template_global()
def only_watching() -> bool:
    return services().watch.last_seen


@blueprint.app_template_global()
def going_live_by_asking() -> int | None:
    """How many orders would close at once, if only an endpoint to ask is missing."""
    watch = services().watch
    with services().database.read() as tx:
        return (
            _trial(tx, services()).would_close().count if watch.applies(tx) and not watch.by_setting else None
        )
