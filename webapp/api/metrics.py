"""/metrics for Prometheus. Counts come from the database, so every worker and instance gives the same."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, product

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from webapp.access.roles import Role
from webapp.api.callers import authorize
from webapp.clock import SECOND
from webapp.orders import tallies
from webapp.orders.reasons import Reason
from webapp.queries import queue, stats
from webapp.runtime import backlogs
from webapp.runtime.turns import let_others_run
from webapp.store.database import Transaction
from webapp.timers.health import Health
from webapp.web import services
from webapp.webhooks import endpoints
from webapp.webhooks import log as deliveries
from webapp.webhooks.value_kinds import CLOSERS

blueprint = Blueprint("metrics", __name__)

MOST_DELIVERIES_COUNTED = 50_000


@dataclass
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


@blueprint.get("/metrics")
def metrics() -> Response:
    authorize(Role.VIEWER)
    with services().database.read() as tx:
        now = stats.read(tx)
        found = [*_orders(tx, now), *_closes(now.totals), _calls(now.totals), *_backlogs(tx), *_webhooks(tx)]
    found += _redis(services().alarms.health())
    return Response(generate_latest(_Scrape(found)), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def _orders(tx: Transaction, now: stats.Stats) -> Iterator[Metric]:
    overdue, oldest = stats.overdue(tx)
    cases: dict[str, int] = {**dict.fromkeys(Reason, 0), **queue.open_by_reason(tx)}
    yield _gauges("orders", "Orders in each status.", "status", now.orders)
    yield _gauges("open_cases", "Cases that wait for a person or a provider.", "reason", cases)
    yield _gauge("overdue_orders", "Open orders past their deadline, whatever they wait for.", overdue)
    yield _gauge(
        "oldest_overdue_seconds", "How far past it the oldest is.", (tx.now - (oldest or tx.now)) / SECOND
    )
    yield _gauge("closing_lag_seconds", "How far behind the closing step is.", stats.closing_lag(tx) / SECOND)
    yield _gauge("closing_paused", "1 during a pause, or the grace after an outage.", bool(now.pause))
    for name in ("created", "paid", "confirmed"):
        yield CounterMetricFamily(f"orderwatch_orders_{name}", f"Orders {name}.", now.totals[name])
    rescued = "Orders found paid by the check before closing."
    yield CounterMetricFamily("orderwatch_orders_rescued", rescued, now.totals["rescued"])


def _closes(totals: Counter[str]) -> Iterator[Metric]:
    closes = CounterMetricFamily("orderwatch_closes", "Orders closed, by what began it.", labels=["trigger"])
    for source in CLOSERS:
        closes.add_metric([source], totals[f"closed_by:{source}"])
    yield closes
    bounds = [*(str(bound / 1000) for bound in tallies.LATENESS_BOUNDS_MS), "+Inf"]
    counts = accumulate(totals[name] for name in tallies.LATENESS_NAMES)
    yield HistogramMetricFamily(
        "orderwatch_close_lateness_seconds",
        "From an order's deadline to its close by a timer.",
        buckets=list(zip(bounds, counts, strict=True)),
        sum_value=totals["late_micros"] / SECOND,
    )


def _calls(totals: Counter[str]) -> Metric:
    calls = CounterMetricFamily("orderwatch_provider_calls", "Calls made.", labels=["account", "outcome"])
    for account in services().accounts:
        for outcome in ("answered", "failed"):
            calls.add_metric([account, outcome], totals[f"calls:{account}:{outcome}"])
    return calls


def _backlogs(tx: Transaction) -> Iterator[Metric]:
    found = {(each.account, str(each.limit)): each for each in backlogs.current(services(), tx)}
    for name, meaning, field, unit in (
        ("orders", "Orders that wait their turn, by the setting that holds them back.", "orders", 1),
        ("remaining_seconds", "How long until they should all be done.", "remaining", SECOND),
    ):
        accounts = GaugeMetricFamily(f"orderwatch_backlog_{name}", meaning, labels=["account", "limit"])
        shop = GaugeMetricFamily(f"orderwatch_shop_backlog_{name}", meaning, labels=["limit"])
        for account, limit in product(services().callees, ("rate", "pool")):
            value = getattr(found[account, limit], field) / unit if (account, limit) in found else 0
            if account:
                accounts.add_metric([account, limit], value)
            else:
                shop.add_metric([limit], value)
        yield from (accounts, shop)


def _webhooks(tx: Transaction) -> Iterator[Metric]:
    queues = {}
    for endpoint in endpoints.in_use(tx):  # by id, since a URL may hold a secret
        queues[str(endpoint.id)] = found = deliveries.backlog(tx, endpoint, MOST_DELIVERIES_COUNTED)
        if found.pending + found.exhausted > deliveries.MOST_COUNTED:
            let_others_run()
    for name, meaning, field in (
        ("backlog", "Deliveries that wait.", "pending"),
        ("exhausted", "Deliveries that ran out of retries.", "exhausted"),
        ("failing", "1 while the endpoint keeps failing.", "failing"),
    ):
        values = {id: getattr(backlog, field) for id, backlog in queues.items()}
        yield _gauges(f"webhook_{name}", meaning, "endpoint", values)


def _redis(health: Health) -> Iterator[Metric]:
    """As this instance sees it."""
    yield _gauge("redis_up", "1 if every primary answers.", health.reachable)
    yield _gauge("redis_expiry_events", "1 if events arrive from every primary.", health.events_arrive)
    nodes = {node.address: node.reachable for node in health.nodes}
    yield _gauges("redis_node_up", "1 if the node answers.", "node", nodes)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"orderwatch_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"orderwatch_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
