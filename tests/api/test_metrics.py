import re

from prometheus_client.parser import text_string_to_metric_families
from urllib3 import request

from tests.support.programs import free_port
from tests.support.running import ROOT
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.runtime.services import WEBHOOKS_CHANGED
from webapp.webhooks import endpoints


def scrape(shop):
    text = request(
        "GET", f"{shop.url}/metrics", headers={"Authorization": f"Bearer {shop.add_key('viewer')}"}
    ).data
    samples = (each for family in text_string_to_metric_families(text.decode()) for each in family.samples)
    return {" ".join([s.name.removeprefix("orderwatch_"), *s.labels.values()]): s.value for s in samples}


def test_metrics_need_a_key(open_shop):
    assert request("GET", f"{open_shop().url}/metrics").status == 401


def test_metrics_tell_what_happened(shop):
    nobody = f"http://127.0.0.1:{free_port()}/secret-token"
    endpoint = shop.database.write(lambda tx: endpoints.add(tx, TESTER, nobody, ["order.closed"]))
    shop.services.broadcast.send(WEBHOOKS_CHANGED)
    shop.act(shop.place_with_attempt(), "close")
    closed = shop.until(shop.place(timeout_seconds=0.05), status="closed")
    short = shop.place(timeout_seconds=600)
    shop.act(short, "pay", 202, reference="cash", amount=1)
    shop.gateway.fault = "down"
    shop.until(shop.place_with_attempt(timeout_seconds=0.01), stuck=["provider_unreachable"])
    eventually(
        lambda: (now := scrape(shop))[f"webhook_backlog {endpoint.id}"] == 2 and now["redis_expiry_events"]
    )

    metrics = scrape(shop)

    wanted = {"orders pending": 2, "orders closed": 2, "orders_created_total": 4, "overdue_orders": 1}
    wanted |= {"closes_total api": 1, f"closes_total {closed['closed_by']}": 1, "closes_total staff": 0}
    wanted |= {
        "open_cases amount_mismatch": 1,
        "open_cases provider_unreachable": 1,
        "open_cases overpaid": 0,
    }
    wanted |= {"close_lateness_seconds_count": 1, "close_lateness_seconds_bucket 60.0": 1, "redis_up": 1}
    wanted |= {"provider_calls_total gw answered": 2, "closing_paused": 0}
    assert {name: metrics[name] for name in wanted} == wanted
    assert metrics["provider_calls_total gw failed"] >= 3
    assert metrics["oldest_overdue_seconds"] > 0
    assert "secret-token" not in str(metrics)
    for page in ("deploy/alerts.yml", "docs/monitoring.md"):
        named = set(re.findall(r"orderwatch_(\w+)", (ROOT / page).read_text()))
        assert named <= {name.split()[0] for name in metrics} | {"close_lateness_seconds"}


def test_metrics_tell_that_redis_is_down(open_shop):
    shop = open_shop(redis_url=f"redis://127.0.0.1:{free_port()}")
    eventually(lambda: any(not node.reachable for node in shop.services.alarms.health().nodes))

    metrics = scrape(shop)

    assert (metrics["redis_up"], metrics["redis_expiry_events"]) == (0, 0)
