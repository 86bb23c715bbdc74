import re

import pytest

from tests.api.test_metrics import scrape
from tests.console import scenes
from tests.console.desks import Desk
from tests.support.asked_shop import AskedShop
from tests.support.shops import account_for, new_gateway
from tests.support.waiting import eventually
from webapp.alerts import notices
from webapp.alerts.wording import Wording
from webapp.clock import MILLISECOND, SECOND
from webapp.queries.backlog import Backlog
from webapp.runtime import backlogs
from webapp.workers import alerter


def fall_due(shop, count):
    orders = [shop.new_order(payment={"provider": "gw"}, timeout_seconds=0.01) for _ in range(count)]
    for order in orders:
        shop.gateway.open(order["number"], order["amount"], order["currency"])
    return shop.place_many(orders)


def test_a_backlog_is_shown_measured_and_announced_until_it_is_gone(
    open_shop, database_url, receiver, monkeypatch
):
    monkeypatch.setattr(alerter, "LOOK_EVERY_SECONDS", 0.05)
    monkeypatch.setattr(notices, "OVER_AFTER", 300 * MILLISECOND)
    scenes.as_if_set_up(monkeypatch)
    receiver.answer = lambda request: 200
    gateway = new_gateway()
    providers = {"gw": account_for(gateway, check_after_seconds=[3600], rate=0.1)}
    chat = f"json://127.0.0.1:{receiver.port}/t0ken"
    shop = open_shop(database_url, gateway=gateway, providers=providers, alert_urls=chat)
    desk = Desk(shop, role="agent")
    eventually(lambda: "Everything is running" in desk.read("/"))

    numbers = fall_due(shop, 60)

    (alert,) = eventually(receiver.accepted)
    assert alert["title"] == "Orders are queueing for gw"
    assert "providers.gw.rate allows 0.1 calls a second" in alert["message"]
    overview, metrics = desk.read("/"), scrape(shop)
    assert "Everything is running" not in overview and "providers.gw.rate" in overview
    assert 50 < int(re.search(r"their turn at gw: (\d+)", overview)[1]) <= 60
    assert 50 < metrics["backlog_orders gw rate"] <= 60
    # None has been seen open, so each takes two calls, ten seconds apart.
    assert metrics["backlog_remaining_seconds gw rate"] == pytest.approx(
        20 * metrics["backlog_orders gw rate"], abs=25
    )
    assert desk.read("/orders").count("waiting its turn") > 40
    assert "It waits its turn" in desk.read(f"/orders/{numbers[30]}") + desk.read(f"/orders/{numbers[50]}")

    monkeypatch.setattr(shop.services.accounts["gw"].rate_limit, "take", lambda wanted: wanted)

    eventually(lambda: shop.stats()["orders"]["closed"] == 60 and len(receiver.accepted()) > 1)
    assert [each["title"] for each in receiver.accepted()][1:] == ["Orders no longer queue for gw"]
    assert scrape(shop)["backlog_orders gw rate"] == 0
    eventually(lambda: "Everything is running" in desk.read("/"))


def test_slow_answers_are_put_down_to_the_pool(open_shop):
    gateway = new_gateway()
    providers = {"gw": account_for(gateway, check_after_seconds=[3600], rate=5000, pool=1)}
    shop = open_shop(gateway=gateway, providers=providers)
    gateway.latency = 0.2
    fall_due(shop, 200)

    def read():
        with shop.database.read() as tx:
            return list(backlogs.current(shop.services, tx))

    (found,) = eventually(read)

    assert (found.setting, found.value) == ("providers.gw.pool", 1)
    assert found.remaining >= (2 * found.orders - 3) * 0.2 * SECOND


def test_the_shop_has_a_backlog_of_its_own(open_shop, receiver):
    shop = open_shop(shop={"rate": 0.1})
    AskedShop(receiver, shop)
    shop.place_many([shop.new_order(timeout_seconds=0.01) for _ in range(30)])

    eventually(lambda: scrape(shop)["shop_backlog_orders rate"] > 20)

    assert "The setting shop.rate allows 0.1 calls a second" in Desk(shop).read("/")


def test_the_alert_in_chinese_names_the_setting():
    trouble = Wording("zh_Hans").backlog(Backlog(None, 3000, "pool", 16, SECOND, 150 * SECOND))

    assert all(part in trouble.body for part in ("shop.pool", "3,000", "3 分钟"))
