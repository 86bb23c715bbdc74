import base64
import itertools
from collections import Counter, defaultdict

import gevent
import pytest
from gevent.event import Event
from sqlalchemy import func, select, update
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.actions import webhooks
from webapp.clock import DAY, HOUR, MILLISECOND
from webapp.refusals import Refusal
from webapp.store.tables.webhooks import webhook_deliveries, webhook_endpoints
from webapp.webhooks import client, endpoints, log, pacing
from webapp.webhooks.outbox import State


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    for name in ("FIRST_RETRY", "SHORTEST_PROBE_GAP", "SHORTEST_QUIET"):
        monkeypatch.setattr(pacing, name, 100 * MILLISECOND)


def deliveries(shop, receiver, *states):
    with shop.database.read() as tx:
        return log.of_endpoint(tx, receiver.id, states or list(State), 10_000)[::-1]


def backlog(shop):
    with shop.database.read() as tx:
        return log.backlogs(tx)[0]


def alter(shop, table, **values):
    webhooks.change(shop.services, lambda tx: tx.execute(update(table).values(values)))


def place(shop, count, **fields):
    return shop.place_many([shop.new_order(**fields) for _ in range(count)])


def types(events):
    return [event["type"] for event in events]


def test_an_endpoint_gets_the_later_events_that_it_asked_for_as_the_feed_shows_them(shop, new_receiver):
    shop.place()
    everything, closes = (
        new_receiver().subscribe(shop),
        new_receiver().subscribe(shop, "Order.Closed, stock.*"),
    )

    number = shop.place(number="订单/1 #é", timeout_seconds=0.01)
    shop.until(number, status="closed")
    shop.set_stock("tea", 3)

    by_id = sorted(everything.until(3), key=lambda event: event["id"])
    assert by_id == shop.ok("GET", "/events")["events"][1:]
    assert sorted(types(closes.until(2))) == ["order.closed", "stock.counted"]
    assert len({request.headers["webhook-id"] for request in everything.requests + closes.requests}) == 5


def test_each_order_is_delivered_in_order_and_once_though_the_receiver_stumbles(shop, receiver):
    turns = itertools.count()
    receiver.subscribe(shop).answer = lambda request: 500 if next(turns) % 7 == 0 else 200

    place(shop, 300, timeout_seconds=0.01)

    by_order = defaultdict(list)
    for event in receiver.until(600):
        by_order[event["data"]["number"]].append(event["type"])
    assert list(by_order.values()) == [["order.created", "order.closed"]] * 300
    assert len({(each.json["id"], each.headers["webhook-id"]) for each in receiver.requests}) == 600


def test_orders_are_delivered_side_by_side(open_shop, receiver):
    shop, release = open_shop(), Event()
    receiver.subscribe(shop).answer = lambda request: release.wait() and 200

    place(shop, 40)

    eventually(lambda: len(receiver.requests) == client.AT_ONCE)
    release.set()
    assert len(receiver.until(40)) == 40


def test_a_rejected_event_holds_back_its_own_order_until_its_retries_run_out(shop, receiver):
    def is_poison(request):
        return (request.json["type"], request.json["data"]["number"]) == ("order.created", "bad")

    receiver.subscribe(shop).answer = lambda request: 500 if is_poison(request) else 200
    for number in ("bad", "good"):
        shop.act(shop.place(number=number), "close")
    assert {event["data"]["number"] for event in receiver.until(2)} == {"good"}

    def run_out():  # again and again, since a try that is on its way writes the old time back
        alter(shop, webhook_deliveries, first_tried_at=shop.services.now() - 3 * DAY)
        return backlog(shop).exhausted

    eventually(run_out, every=0.2)
    assert types(receiver.until(3)[2:]) == ["order.closed"]
    assert [(each.status, each.error) for each in deliveries(shop, receiver, State.EXHAUSTED)] == [
        (500, "HTTP 500")
    ]

    receiver.answer = lambda request: 200
    assert webhooks.resend_exhausted(shop.services, TESTER, receiver.id) == 1
    assert types(receiver.until(4)[3:]) == ["order.created"]
    eventually(lambda: backlog(shop)[1:] == (0, 0, False))


def test_resend_repeats_a_delivery_under_the_same_id(shop, receiver):
    receiver.subscribe(shop)
    shop.place()
    (delivery,) = eventually(lambda: deliveries(shop, receiver, State.DELIVERED))

    webhooks.change(shop.services, lambda tx: log.resend(tx, TESTER, delivery.id))

    receiver.until(2)
    assert len({(each.headers["webhook-id"], each.body) for each in receiver.requests}) == 1


def test_a_dead_endpoint_is_only_probed_and_its_backlog_drains_when_it_returns(shop, receiver):
    receiver.subscribe(shop).answer = lambda request: 503
    place(shop, 600)

    eventually(lambda: max(Counter(each.body for each in receiver.requests).values(), default=0) > 1)
    eventually(lambda: backlog(shop).pending == 600)
    assert len(receiver.requests) < 150
    assert backlog(shop).endpoint.last_error == "HTTP 503"

    tried = webhook_deliveries.c.tries > 0
    long_back_off = update(webhook_deliveries).where(tried).values(due_at=shop.services.now() + HOUR)
    shop.database.write(lambda tx: tx.execute(long_back_off))
    receiver.answer = lambda request: 200
    assert len({event["id"] for event in receiver.until(600)}) == 600


def test_a_hanging_endpoint_delays_no_other(open_shop, new_receiver):
    shop = open_shop()
    hanging, healthy = new_receiver().subscribe(shop), new_receiver().subscribe(shop)
    hanging.answer = lambda request: Event().wait()

    place(shop, 100)

    healthy.until(100)
    assert not any(each.tries for each in deliveries(shop, hanging))
    assert len(hanging.requests) <= client.AT_ONCE


def test_410_disables_an_endpoint_which_loses_nothing(shop, receiver):
    receiver.subscribe(shop).answer = lambda request: 410
    number = shop.place()
    eventually(lambda: backlog(shop).failing)
    receiver.answer = lambda request: 200
    shop.act(number, "close")
    eventually(lambda: backlog(shop).pending == 2)
    assert len(receiver.requests) == 1

    webhooks.change(shop.services, lambda tx: endpoints.enable(tx, TESTER, receiver.id))

    assert types(receiver.until(2)) == ["order.created", "order.closed"]


def test_retry_after_quiets_the_whole_endpoint(open_shop, receiver):
    shop = open_shop()
    receiver.subscribe(shop).answer = lambda request: (
        200 if receiver.requests[1:] else (429, {"Retry-After": "1"})
    )
    shop.place()
    eventually(lambda: backlog(shop).endpoint.quiet_until)

    shop.place()

    receiver.until(2)
    assert receiver.requests[1].at - receiver.requests[0].at >= 1


def trickle():
    while True:
        yield b" "
        gevent.sleep(0.01)


def test_redirects_long_replies_and_slow_replies_are_bounded(open_shop, new_receiver, monkeypatch):
    shop = open_shop()
    receiver, elsewhere = new_receiver().subscribe(shop), new_receiver()

    def result_of(*answer):
        receiver.answer = lambda request: answer
        return client.send_test(shop.database, TESTER, receiver.id)

    assert result_of(307, {"Location": elsewhere.url}).error == "HTTP 307 (redirects are not followed)"
    assert elsewhere.requests == []
    assert result_of(200, {}, itertools.repeat(b"x" * 4096)) == (200, None, None)
    assert result_of(503, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}).retry_after > DAY
    assert result_of(503, {"Retry-After": "soon"}).retry_after is None
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.2)
    assert result_of(200, {}, trickle()).error == "no answer within 0.2 s"
    receiver.verify_all()


def test_credentials_in_the_url_are_sent_and_stay_out_of_the_audit_log(open_shop, receiver):
    shop = open_shop()
    receiver.subscribe(shop, url=f" {receiver.url.replace('//', '//me:p%40ss@')}?token=t0p#part\n")

    shop.place()

    receiver.until(1)
    assert receiver.requests[0].target == "/hook?token=t0p"
    assert receiver.requests[0].headers["authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    with shop.database.read() as tx:
        audit = str(tx.connection.exec_driver_sql("SELECT * FROM audit_log").all())
    assert "webhook.added" in audit
    assert not any(secret in audit for secret in ("p%40ss", "t0p", receiver.secret))


def test_both_secrets_verify_until_the_overlap_ends(open_shop, receiver):
    shop = open_shop()
    old = receiver.subscribe(shop).secret
    receiver.secret = webhooks.change(shop.services, lambda tx: endpoints.rotate(tx, TESTER, receiver.id))
    shop.place()
    receiver.until(1)
    alter(shop, webhook_endpoints, old_secret_until=shop.services.now())
    shop.place()
    receiver.until(2)

    during, after = receiver.requests
    assert Webhook(old).verify(during.body, during.headers)
    with pytest.raises(WebhookVerificationError):
        Webhook(old).verify(after.body, after.headers)


def test_pruning_keeps_recent_and_undelivered_rows_and_clears_a_removed_endpoint(shop, receiver):
    receiver.subscribe(shop).answer = lambda request: 500 if request.json["data"]["number"] == "bad" else 200
    shop.place(number="bad")
    shop.place(number="old")
    eventually(lambda: deliveries(shop, receiver, State.DELIVERED))
    alter(shop, webhook_deliveries, tried_at=shop.services.now() - log.KEEP_DELIVERED)
    shop.place(number="new")
    eventually(lambda: len(deliveries(shop, receiver, State.DELIVERED)) == 2)

    webhooks.prune_log(shop.services)
    assert [each.event.number for each in deliveries(shop, receiver)] == ["bad", "new"]

    webhooks.change(shop.services, lambda tx: endpoints.remove(tx, TESTER, receiver.id))
    webhooks.prune_log(shop.services)
    with shop.database.read() as tx:
        for table in (webhook_deliveries, webhook_endpoints):
            assert tx.execute(select(func.count()).select_from(table)).scalar() == 0


def test_adding_endpoints_can_be_switched_off(open_shop, receiver):
    shop = open_shop()
    shop.services.may_call_out = False

    with pytest.raises(Refusal, match="switched off"):
        webhooks.add_endpoint(shop.services, TESTER, receiver.url, [])


def test_two_instances_share_an_endpoint_without_doubling(open_shop, postgres, receiver):
    url = postgres.new_database()
    first, second = open_shop(url), open_shop(url)
    receiver.subscribe(first)

    for shop in (first, second) * 3:
        place(shop, 50, timeout_seconds=0.01)

    receiver.until(600)
    eventually(lambda: backlog(first).pending == 0)
    assert len(receiver.requests) == len({each.headers["webhook-id"] for each in receiver.requests}) == 600
