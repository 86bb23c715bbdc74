"""The start of a shift: what needs a person, and whether to call engineering."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from flask import Blueprint, request
from flask_babel import gettext

from webapp.access.roles import Role
from webapp.clock import HOUR, MINUTE, SECOND, Duration
from webapp.console import charts, checklist, health, layout
from webapp.console.formats import span
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.orders import tallies
from webapp.orders.model import Status
from webapp.orders.reasons import Reason
from webapp.queries import history, listing, queue, stats
from webapp.queries.listing import Filter
from webapp.runtime import backlogs
from webapp.store.database import Transaction
from webapp.timers.health import Health, Problem
from webapp.web import services
from webapp.webhooks import endpoints

blueprint = Blueprint("overview", __name__)

RANGES = {"hour": (MINUTE, 60), "day": (HOUR, 24)}
ROWS = 6
BEHIND = 10 * SECOND


@blueprint.get("/")
@needs(Role.VIEWER)
@live("overview/page.html")
def overview() -> dict[str, Any]:
    chosen = "day" if request.args.get("range") == "day" else "hour"
    redis = services().alarms.health()
    with services().database.read() as tx:
        risks, providers = queue.at_risk(tx), health.providers(tx)
        behind, asking = _behind(tx), endpoints.asking(tx)
        unclaimed = queue.open_count(tx, queue.Filter(Reason.PROCESSING_ERROR, unowned=True))
        return {
            **_activity(tx, chosen),
            **_needs_a_person(risks),
            "overdue": stats.overdue(tx),
            "totals": tallies.totals(tx),
            "upcoming": listing.page(tx, Filter([Status.PENDING], since=tx.now), ROWS).orders,
            "feed": history.latest(tx, ROWS + 2),
            "redis": redis,
            "providers": providers,
            "shop": asking and health.shop(tx, asking),
            "shop_outage": health.shop_outage(tx),
            "checklist": checklist.unfinished(tx, asking) if services().may_call_out else None,
            "behind": behind,
            "backlogs": list(backlogs.current(services(), tx)),
            "faults": list(
                _faults(behind, redis, providers, unclaimed, layout.stale_reading(tx) is not None)
            ),
        }


def _activity(tx: Transaction, chosen: str) -> dict[str, Any]:
    period, count = RANGES[chosen]
    buckets = charts.buckets(tallies.series(tx, period, tx.now - count * period), period, count, tx.now)
    lately: Counter[str] = Counter()
    for _, counts in buckets:
        lately.update(counts)
    return {"chosen_range": chosen, "buckets": buckets, "lately": lately, "charts": charts}


def _needs_a_person(risks: Sequence[queue.Risk]) -> dict[str, Any]:
    by_reason: Counter[str] = Counter()
    at_risk: Counter[str] = Counter()
    for risk in risks:
        by_reason[risk.reason] += risk.cases
        at_risk[risk.currency] += risk.amount
    return {"risks": risks, "by_reason": by_reason, "at_risk": at_risk}


def _behind(tx: Transaction) -> Duration | None:
    """How long an order has been due with no instance taking it up, if that is too long."""
    lag = stats.closing_lag(tx)
    return lag if lag > BEHIND else None


def _faults(
    behind: Duration | None,
    redis: Health,
    providers: Sequence[health.CallHealth],
    unclaimed_errors: int,
    table_is_stale: bool,
) -> Iterator[str]:
    """What support cannot mend. Whoever claims a processing error takes on telling engineering of it."""
    if behind:
        yield gettext("Closing is %(span)s behind.", span=span(behind))
    if redis.configured and (redis.problem == Problem.UNREACHABLE or not redis.reachable):
        yield gettext("Redis cannot be reached. Orders still close, up to a second late.")
    elif redis.problem:
        yield gettext("Redis is not announcing deadlines. Orders still close, by the other triggers.")
    if down := [provider.name for provider in providers if provider.down]:
        yield gettext("No answer from %(providers)s.", providers=", ".join(down))
    if table_is_stale:
        yield gettext("The shop's table is not being read.")
    if unclaimed_errors:
        yield gettext("Some orders were set aside after a processing error.")
