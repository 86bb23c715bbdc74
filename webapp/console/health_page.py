"""For engineering: the triggers, how late orders close, and the calls to providers and the shop."""

from collections import Counter
from typing import Any

from flask import Blueprint, request

from webapp.access.roles import Role
from webapp.clock import HOUR, MINUTE
from webapp.console import charts, health
from webapp.console.guard import needs
from webapp.console.live.views import live
from webapp.orders import tallies
from webapp.queries import stats
from webapp.web import services
from webapp.webhooks import endpoints

blueprint = Blueprint("system", __name__)

RANGES = {"hour": (MINUTE, 60), "day": (HOUR, 24)}


@blueprint.get("/health")
@needs(Role.VIEWER)
@live("overview/health_page.html")
def health_page() -> dict[str, Any]:
    chosen = "day" if request.args.get("range") == "day" else "hour"
    period, count = RANGES[chosen]
    with services().database.read() as tx:
        buckets = charts.buckets(tallies.series(tx, period, tx.now - count * period), period, count, tx.now)
        lately: Counter[str] = Counter()
        for _, counts in buckets:
            lately.update(counts)
        asking = endpoints.asking(tx)
        return {
            "chosen_range": chosen,
            "buckets": buckets,
            "lately": lately,
            "charts": charts,
            "overdue": stats.overdue(tx),
            "totals": tallies.totals(tx),
            "redis": services().alarms.health(),
            "providers": health.providers(tx),
            "shop": asking and health.shop(tx, asking),
            "behind": health.behind(tx),
        }
