import re
import time
from contextlib import suppress

import gevent
import pytest
from gevent.server import StreamServer
from gevent.socket import create_connection

from tests.support.programs import free_port
from tests.support.redis_servers import CONFIG_REFUSED, Certificate, RedisServer
from tests.support.time_limits import shipped_time_limits
from tests.support.waiting import eventually
from webapp.orders.timers import Alarm, Timer, Trigger
from webapp.redis import subscription
from webapp.redis.broadcast import Broadcast
from webapp.redis.link import RETRY_SECONDS
from webapp.redis.rate_limit import RateLimit
from webapp.timers import expiry
from webapp.timers.expiry import diagnose
from webapp.timers.health import Health, NodeHealth, Problem

EVENT, QUEUE = Trigger.EXPIRY_EVENT, Trigger.DELAY_QUEUE
FLAGS = "notify-keyspace-events"
MARKER = b"orderwatch:armed:0"


class Firewall(StreamServer):
    """Passes connections on to a server, and can forget those that are open, without a word to either end."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", free_port()), spawn=100)
        self.target = ("127.0.0.1", server.port)
        self.url = f"redis://127.0.0.1:{self.server_port}"
        self.subscriptions = set()
        self.stop_timeout = 0

    def handle(self, client, _):
        with create_connection(self.target) as server:
            answering = gevent.spawn(self._pass, server, client)
            try:
                self._pass(client, server)
            finally:
                answering.kill()

    def _pass(self, source, sink):
        subscribed = False
        with suppress(OSError):
            while data := source.recv(65536):
                if b"\r\nsubscribe\r\n" in data:
                    subscribed = True
                    self.subscriptions.add(source)
                if not subscribed or source in self.subscriptions:
                    sink.sendall(data)


@pytest.mark.parametrize(("before", "after"), [("", "Ex"), ("Kg", "KgEx"), ("KEA", "KEA")])
def test_events_are_switched_on_without_losing_other_programs_flags(redis_server, instance, before, after):
    redis_server.client.config_set(FLAGS, before)

    instance(redis_server.url).hearing()

    assert set(redis_server.client.config_get(FLAGS)[FLAGS]) == set(after)


def test_events_that_someone_switches_off_are_switched_on_again(redis_server, instance):
    shop = instance(redis_server.url).hearing()

    redis_server.client.config_set(FLAGS, "")

    eventually(lambda: redis_server.client.config_get(FLAGS)[FLAGS])
    assert shop.hearing().triggers_of(5)[EVENT]


def test_a_managed_server_with_events_on_needs_no_config_command(stack, instance):
    server = stack.enter_context(RedisServer(CONFIG_REFUSED, f"{FLAGS} Ex"))
    shop = instance(server.url).hearing()

    assert shop.triggers_of(5)[EVENT]
    assert shop.health().nodes == (NodeHealth(server.address, True, True, True, "noeviction"),)


def test_a_managed_server_with_events_off_runs_on_the_queue_and_says_so(stack, instance):
    shop = instance(stack.enter_context(RedisServer(CONFIG_REFUSED)).url)

    eventually(lambda: shop.health().problem is Problem.NO_EVENTS)

    assert FLAGS in shop.health().detail
    assert shop.triggers_of(3) == {QUEUE: 3}


@pytest.mark.parametrize("noticed_by", ["canary", "ping"])
def test_a_subscription_that_dies_silently_is_replaced(
    redis_server, stack, instance, monkeypatch, noticed_by
):
    if noticed_by == "canary":
        monkeypatch.setattr(subscription, "QUIET_SECONDS", 600)
    else:
        monkeypatch.setattr(expiry, "CANARY_EVERY_SECONDS", 600)
    firewall = stack.enter_context(Firewall(redis_server))
    firewall.start()
    shop = instance(firewall.url, [EVENT]).hearing()

    firewall.subscriptions.clear()

    if noticed_by == "canary":
        eventually(lambda: shop.health().problem is Problem.NO_EVENTS, every=0.001)
    eventually(lambda: firewall.subscriptions)
    assert shop.hearing().triggers_of(1) == {EVENT: 1}


@shipped_time_limits
def test_a_frozen_server_is_reported_and_then_heard_again(redis_server, instance):
    shop = instance(redis_server.url).hearing()

    redis_server.freeze()
    eventually(lambda: shop.health().problem is Problem.UNREACHABLE)
    assert not shop.health().events_arrive

    redis_server.thaw()
    assert shop.hearing().triggers_of(5)[EVENT]


def test_the_documented_acl_is_all_that_is_needed(redis_server, stack, instance, documented_acl):
    url = redis_server.add_user("orderwatch", "secret", documented_acl).removesuffix("0") + "3"
    shop, broadcast = instance(url).hearing(), Broadcast(instance(url).link)
    stack.callback(broadcast.stop)
    broadcast.start()

    broadcast.send("orders")
    shop.alarms.set([Alarm(Timer.PAY, "1", None)])
    assert RateLimit(shop.link, "gateway", 1, lambda: 1).take(1) == 1
    assert shop.triggers_of(5)[EVENT]

    eventually(lambda: shop.link.run(MARKER, ("EXISTS", MARKER)) == [1])
    assert redis_server.client.execute_command("ACL", "LOG") == []


def test_a_user_without_channels_is_told_so_and_runs_on_the_queue(redis_server, instance):
    shop = instance(redis_server.add_user("deaf", "secret", "~* +@all resetchannels"))

    eventually(lambda: shop.health().problem is Problem.NOT_SUBSCRIBED)

    assert shop.triggers_of(2) == {QUEUE: 2}


def test_tls_needs_a_certificate_that_it_can_trust(stack, tmp_path, instance, connect):
    server = stack.enter_context(RedisServer(tls=Certificate(tmp_path), password="secret"))

    assert instance(server.url).hearing().triggers_of(5)[EVENT]

    untrusting = diagnose(connect(re.sub("ssl_ca_certs=[^&]*&", "", server.url)))
    assert not untrusting.reachable
    assert "certificate verify failed" in untrusting.detail


def test_the_doctor_finds_a_healthy_server_healthy(redis_server, connect):
    node = NodeHealth(redis_server.address, True, True, True, "noeviction")
    assert diagnose(connect(redis_server.url)) == Health(True, True, (node,))
    assert diagnose(connect(None)) == Health(False, False)


@pytest.mark.parametrize(
    ("setting", "url", "problem", "cause"),
    [
        ("requirepass other", "redis://:hunter2@{}", Problem.UNREACHABLE, "password"),
        ('rename-command AUTH ""', "redis://:hunter2@{}", Problem.UNREACHABLE, "unknown command"),
        ("databases 2", "redis://{}/7", Problem.UNREACHABLE, "out of range"),
        ("maxmemory 1", "redis://{}", Problem.REFUSED, "maxmemory"),
        ("", "redis+cluster://{}", Problem.UNREACHABLE, "cluster support disabled"),
        ("", "redis+sentinel://{}/0/shop", Problem.UNREACHABLE, "no sentinel"),
    ],
)
def test_the_doctor_names_the_cause_and_no_password(stack, connect, caplog, setting, url, problem, cause):
    server = stack.enter_context(RedisServer(setting, password="other" if "pass " in setting else None))

    health = diagnose(connect(url.format(server.address)))

    assert health.problem is problem
    assert cause in health.detail
    assert "hunter2" not in repr(health) + caplog.text


def test_a_subscription_that_is_back_before_the_rest_holds_up_nothing(redis_server, instance, monkeypatch):
    shop = instance(redis_server.url).hearing()
    [node] = shop.link.nodes()
    monkeypatch.setattr(node, "probe", lambda: None)
    monkeypatch.setattr(node, "failure", "not probed yet")

    redis_server.client.client_kill_filter(_type="pubsub")

    eventually(lambda: redis_server.client.pubsub_numsub("__keyevent@0__:expired")[0][1])
    time.sleep(2 * RETRY_SECONDS)  # returns only if the listener lets other greenlets run
    assert shop.health().problem is Problem.UNREACHABLE
