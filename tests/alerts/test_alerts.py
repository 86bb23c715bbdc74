import logging
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.actions import casework
from webapp.actions.webhooks import add_endpoint
from webapp.alerts import notices
from webapp.clock import MILLISECOND, SECOND
from webapp.orders import cases
from webapp.orders.model import Sum
from webapp.orders.reasons import Reason
from webapp.settings import BadSettings, load_settings
from webapp.store.tables.alerts import alert_channels
from webapp.webhooks import endpoints
from webapp.workers import alerter, closer


@pytest.fixture(autouse=True)
def quick_alerts(monkeypatch):
    monkeypatch.setattr(alerter, "LOOK_EVERY_SECONDS", 0.05)
    for name in ("RETRY_AFTER", "OVER_AFTER", "LULL"):
        monkeypatch.setattr(notices, name, 300 * MILLISECOND)


@pytest.fixture
def chat(receiver):
    receiver.answer = lambda request: 200
    return receiver


@pytest.fixture
def open_alerting(open_shop, chat):
    def open_one(*database_url, **options):
        shop = open_shop(*database_url, alert_urls=f"json://127.0.0.1:{chat.port}/t0ken", **options)
        eventually(lambda: channel(shop))
        return shop

    return open_one


def channel(shop):
    with shop.database.read() as tx:
        return tx.execute(alert_channels.select()).first()


def titles(chat):
    return [message["title"] for message in chat.accepted()]


def let_it_look(shop, times):
    looks, horizon = [], shop.services.feed.horizon
    shop.services.feed.horizon = lambda: looks.append(1) or horizon()
    eventually(lambda: len(looks) > times)


def underpay(shop, **fields):
    shop.act(shop.place(**fields), "pay", 202, reference=f"short-{shop.new_order()['number']}", amount=1)


def test_a_thousand_cases_make_one_digest_however_many_instances_run(
    open_alerting, postgres, chat, monkeypatch
):
    url = postgres.new_database()
    shop, other = open_alerting(url), open_alerting(url)
    numbers = shop.place_many([shop.new_order() for _ in range(1000)])
    monkeypatch.setattr(notices, "LULL", 60 * SECOND)

    for start in range(0, 1000, 250):
        shop.services.change(TESTER, partial(set_aside, numbers[start : start + 250]))
    let_it_look(shop, 1)
    let_it_look(other, 1)
    monkeypatch.setattr(notices, "LULL", 0)

    eventually(lambda: channel(shop).digest_at)
    assert titles(chat) == ["1000 cases opened"]
    assert "Processing error: 1000" in chat.accepted()[0]["message"]


def set_aside(numbers, book):
    for order in book.lock_numbers(numbers).values():
        cases.open_case(book, order, Reason.PROCESSING_ERROR, Sum(order.amount, order.currency), None)


def test_an_alert_is_retried_and_neither_its_token_nor_markup_gets_out(
    open_alerting, database_url, chat, caplog
):
    caplog.set_level(logging.DEBUG)
    chat.answer = lambda request: 200 if chat.requests[2:] else 500
    shop = open_alerting(database_url)

    underpay(shop, number="#7 <!channel> @everyone *[a](http://x.io)*")

    (message,) = eventually(chat.accepted)
    assert message["title"] == "1 case opened"
    assert "Orders: #7 ＜！channel＞ ＠everyone ＊［a］(http：//x．io)＊" in message["message"]
    assert caplog.text.count("could not be sent to json://") == 1
    assert "will be retried: it answered HTTP 500" in caplog.text
    assert "t0ken" not in caplog.text


def test_a_digest_has_only_what_is_still_open_and_repeats_until_it_has_an_owner(
    open_alerting, database_url, chat, monkeypatch
):
    monkeypatch.setattr(notices, "LULL", 60 * SECOND)
    shop = open_alerting(database_url, public_url="https://ow.example/console/")
    underpay(shop, number="ended")
    shop.act("ended", "accept")
    shop.act(shop.place(number="open", amount=500_000), "pay", 202, reference="part", amount=123_456)
    let_it_look(shop, 2)
    monkeypatch.setattr(notices, "LULL", 0)

    (digest,) = eventually(chat.accepted)
    assert digest["title"] == "1 case opened"
    assert digest["message"].splitlines() == [
        *("Wrong amount: 1", "At risk: 1,234.56 USD", "Orders: open", "See the Stuck page."),
        "Orderwatch https://ow.example/console/stuck",
    ]
    monkeypatch.setattr(notices, "REMIND_EVERY", 100 * MILLISECOND)
    eventually(lambda: titles(chat).count("1 case still has no owner") >= 2)
    casework.assign(shop.services, TESTER, shop.ok("GET", "/cases")["cases"][0]["id"], "Ada", None)
    let_it_look(shop, 2)
    told = len(titles(chat))
    let_it_look(shop, 6)
    assert len(titles(chat)) == told


def test_a_provider_is_announced_as_down_and_then_as_back(open_alerting, chat):
    shop = open_alerting()
    shop.gateway.fault = "down"
    for _ in range(12):
        shop.place_with_attempt(timeout_seconds=0.01)
    eventually(lambda: "Payment provider gw is down" in titles(chat))

    shop.gateway.fault = None

    eventually(lambda: "Payment provider gw is back" in titles(chat))
    assert len([title for title in titles(chat) if "provider" in title]) == 2


def test_a_silent_shop_makes_one_alert_and_one_all_clear(open_alerting, chat, new_receiver, monkeypatch):
    shop, asked = open_alerting(), new_receiver()
    monkeypatch.setattr(notices, "LULL", 600 * SECOND)
    asked.answer = lambda request: 503
    endpoint = add_endpoint(shop.services, TESTER, asked.url, [], ask=True)
    shop.place_many([shop.new_order(timeout_seconds=0.01) for _ in range(12)])
    (alert,) = eventually(chat.accepted)
    assert alert["title"] == "Shop not answering"
    assert "HTTP 503" in alert["message"]

    def is_failing():
        with shop.database.read() as tx:
            return endpoints.get(tx, endpoint.id).is_failing(tx.now)

    with monkeypatch.context() as a_minute_later:
        a_minute_later.setattr(endpoints, "FAILING_AFTER", 1)
        eventually(is_failing)
        let_it_look(shop, 3)
    asked.answer = lambda request: (200, {}, [b'{"state": "closed"}'])

    eventually(lambda: "The shop is answering again" in titles(chat))
    assert [title for title in titles(chat) if "opened" not in title] == [
        "Shop not answering",
        "The shop is answering again",
    ]


def test_closing_that_falls_behind_is_announced_but_a_pause_is_not(open_alerting, chat, monkeypatch):
    shop, now = open_alerting(), datetime.now(UTC)
    shop.ok("PUT", "/pause", {"until": (now + timedelta(hours=1)).isoformat()})
    with monkeypatch.context() as stalled:
        stalled.setattr(closer, "settle_batch", lambda *_: False)
        shop.place(deadline=(now - timedelta(minutes=5)).isoformat())
        let_it_look(shop, 3)
        assert titles(chat) == []

        shop.ok("DELETE", "/pause")
        eventually(lambda: titles(chat))

    eventually(lambda: titles(chat) == ["Closing is falling behind", "Closing is no longer behind"])


def test_a_failing_endpoint_is_announced_without_its_credentials(open_alerting, chat, new_receiver):
    shop, gone = open_alerting(), new_receiver()
    gone.subscribe(shop, url=gone.url.replace("//", "//me:hunter2@")).answer = lambda request: 410

    shop.place()

    (message,) = eventually(chat.accepted)
    assert message["title"] == "Webhook endpoint 1 is disabled"
    assert f"Events for http://127.0.0.1:{gone.port} are" in message["message"]


def test_urls_are_read_as_people_list_them(tmp_path):
    typed = " json://127.0.0.1/a?+x=1,2, json://127.0.0.1/b,json://127.0.0.1/c\njson://127.0.0.1/c"

    urls = load_settings({"ORDERWATCH_ALERT_URLS": typed}, tmp_path / "none").alert_urls

    assert urls == ("json://127.0.0.1/a?+x=1,2", "json://127.0.0.1/b", "json://127.0.0.1/c")


def test_a_bad_url_stops_start_up_without_being_repeated(tmp_path, caplog):
    with pytest.raises(BadSettings, match=r"ORDERWATCH_ALERT_URLS.*URL 2 of 2") as refusal:
        load_settings({"ORDERWATCH_ALERT_URLS": "json://127.0.0.1 slak://t0ken"}, tmp_path / "none")

    assert "t0ken" not in str(refusal.value) + caplog.text


def test_apprise_is_not_imported_unless_alerts_are_set_up():
    check = "import sys, webapp.settings as s; s.Settings(); sys.exit('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
